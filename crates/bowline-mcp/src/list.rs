//! A server's list of tools, page by page.

use std::collections::HashSet;

use bowline_core::{Error, ErrorKind};
use bowline_http::JsonShape;
use rmcp::model::{PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient, ServiceError};

use crate::failure::from_request;
use crate::size::{LARGEST_MESSAGE, over_limit, weigh};

const MOST_PAGES: usize = 1_000;

/// The pages together may be as large as one message.
pub(crate) async fn tools(peer: &Peer<RoleClient>) -> Result<Vec<Tool>, Error> {
    let (mut tools, mut cursor, mut size) = (Vec::new(), None, 0);
    let (mut names, mut cursors) = (HashSet::new(), HashSet::new());
    for _ in 0..MOST_PAGES {
        let page = match peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await {
            // Some servers have tools without saying so, so every server is asked.
            Err(ServiceError::McpError(_))
                if peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) =>
            {
                return Ok(Vec::new());
            }
            page => page.map_err(from_request)?,
        };
        size += weigh(&mut JsonShape::default(), &serde_json::to_vec(&page).unwrap_or_default());
        if size > LARGEST_MESSAGE {
            return Err(over_limit("a list of tools"));
        }
        // Some servers name an empty cursor, or an earlier one again, where they mean none.
        tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
        cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(Error::new(ErrorKind::Malformed, format!("its list of tools has over {MOST_PAGES} pages")))
}
