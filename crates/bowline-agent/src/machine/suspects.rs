//! Which images to leave out, and in which order, to find those that a model refuses.

use bowline_core::{Message, Role};
use serde::{Deserialize, Serialize};

use crate::Conversation;

/// Sets of messages, by fingerprint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Suspects {
    /// Those that were left out before this turn.
    known: Vec<u64>,
    /// The sets that are still to be tried, the next one last.
    untried: Vec<Vec<u64>>,
}

impl Suspects {
    /// First the images that came since the last reply, then the older ones, then both.
    pub fn of(conversation: &Conversation) -> Self {
        let sent = |messages: &[Message]| -> Vec<u64> {
            let sent = messages.iter().filter(|it| it.has_images() && !conversation.has_refused_images(it));
            sent.map(Message::fingerprint).collect()
        };
        let messages = conversation.messages();
        let (older, newest) =
            messages.split_at(messages.iter().rposition(|it| it.role() == Role::Assistant).unwrap_or(0));
        let mut untried = vec![sent(messages), sent(older), sent(newest)];
        untried.retain(|set| !set.is_empty());
        untried.dedup();
        Self { known: conversation.refused_images().to_vec(), untried }
    }

    /// All that is to be left out from now on, and whether that is worth another request.
    pub fn next(&mut self) -> (Vec<u64>, bool) {
        let set = self.untried.pop();
        (self.known.iter().chain(set.iter().flatten()).copied().collect(), set.is_some())
    }
}
