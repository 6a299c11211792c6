//! The SDK's errors as ours, with the server's name and without its secrets.

use bowline_core::{Error, ErrorKind};
use rmcp::model::ErrorData;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;

use crate::http::Failure;
use crate::secrets::Secrets;
use crate::size::too_large;
use crate::stdio::Log;

/// How much is kept of a server's own words: the start of a message, and the end of its error stream.
const QUOTED_BYTES: usize = 2_000;

/// Turns what went wrong with one server into an error that is fit to show.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub server: String,
    pub secrets: Secrets,
    pub log: Log,
}

impl Reporter {
    pub(crate) async fn report(&self, error: Error) -> Error {
        // Secrets are hidden before anything is cut, so that no half of one is left.
        let mut message = self.secrets.hide(error.message());
        message.truncate(message.floor_char_boundary(QUOTED_BYTES));
        if matches!(error.kind(), ErrorKind::Transport | ErrorKind::Stall) {
            let log = self.secrets.hide(&self.log.text().await);
            if !log.is_empty() {
                message += ". It last wrote:\n";
                message += &log[log.ceil_char_boundary(log.len().saturating_sub(QUOTED_BYTES))..];
            }
        }
        named(&self.server, error.map_message(|_| message))
    }
}

pub(crate) fn named(server: &str, error: Error) -> Error {
    error.map_message(|cause| format!("MCP server `{server}`: {cause}"))
}

pub(crate) fn from_handshake(error: ClientInitializeError) -> Error {
    match error {
        ClientInitializeError::TransportError { error, .. } => from_transport(error),
        ClientInitializeError::ConnectionClosed(_) => closed(),
        ClientInitializeError::JsonRpcError(error) => from_server(&error),
        ClientInitializeError::ResponseTooLarge { .. } => too_large(),
        other => Error::new(ErrorKind::Malformed, other.to_string()),
    }
}

pub(crate) fn from_request(error: ServiceError) -> Error {
    match error {
        ServiceError::TransportSend(error) => from_transport(error),
        ServiceError::TransportClosed => closed(),
        ServiceError::McpError(error) => from_server(&error),
        ServiceError::ResponseTooLarge { .. } => too_large(),
        other => Error::new(ErrorKind::Malformed, other.to_string()),
    }
}

fn from_transport(error: DynamicTransportError) -> Error {
    match error.error.downcast_ref() {
        Some(Failure::Client(error)) => error.clone(),
        _ => Error::new(ErrorKind::Transport, error.error.to_string()),
    }
}

fn from_server(error: &ErrorData) -> Error {
    let data = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
    Error::new(ErrorKind::InvalidRequest, format!("{} (code {}){data}", error.message, error.code.0))
}

fn closed() -> Error {
    Error::new(ErrorKind::Transport, "it has ended or closed the connection")
}
