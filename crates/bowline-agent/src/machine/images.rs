//! Bounding the bytes of the images that tools return. An image is few tokens, so compaction does not bound them.

use std::borrow::BorrowMut;

use bowline_core::{Content, Message, ToolResult};

use super::Machine;
use crate::{Conversation, Piece, Record};

/// The most base64 text that one batch brings. No protocol takes as much in one request.
const MOST_IN_BATCH: usize = 64_000_000;
/// Past this, the history sheds down to half, so that the prompt cache is seldom broken.
const MOST_IN_HISTORY: usize = 2 * MOST_IN_BATCH;

const TOO_MANY: &str =
    "[An image was left out: the images of this turn are too large together. Ask for fewer at a time.]";
const TOO_OLD: &str = "[An image was removed here, to make room for newer ones.]";

pub(crate) fn image_bytes<'a>(results: impl IntoIterator<Item = &'a ToolResult>) -> usize {
    results.into_iter().flat_map(|result| &result.content).map(size).sum()
}

fn size(part: &Content) -> usize {
    if let Content::Image(image) = part { image.base64().len() } else { 0 }
}

impl<C: BorrowMut<Conversation>> Machine<C> {
    /// Puts a note in place of each image of `result` that the open batch has no room for.
    pub(super) fn admit_images(&self, result: &mut ToolResult) {
        let earlier = || image_bytes(self.conversation().batch().iter().filter_map(|pending| pending.result()));
        let mut taken = None;
        for part in result.content.iter_mut().filter(|part| size(part) > 0) {
            let taken = taken.get_or_insert_with(earlier);
            if *taken + size(part) <= MOST_IN_BATCH {
                *taken += size(part);
            } else {
                *part = Content::Text(TOO_MANY.into());
            }
        }
    }

    /// Takes the oldest images out of the results in the live history, if it holds too many.
    pub(super) fn shed_images(&mut self) {
        let mut held = self.conversation().result_image_bytes();
        if held <= MOST_IN_HISTORY {
            return;
        }
        let lighten = |message: &Message| match image_bytes(message.results()) {
            bytes if bytes > 0 && held > MOST_IN_BATCH && !message.is_pinned() => {
                held -= bytes;
                message.with_note_for_images(TOO_OLD)
            }
            _ => message.clone(),
        };
        let messages = self.conversation().messages();
        let pieces = Piece::between(messages, messages.iter().map(lighten).collect());
        self.commit(Record::Compacted { reason: None, pieces });
    }
}
