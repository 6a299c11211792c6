//! Which images to leave out, and in which order, to find those that a model refuses.

use bowline_core::{ErrorKind, Message, Role};
use serde::{Deserialize, Serialize};

use crate::Conversation;

/// Images that are left out of a request on trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Suspects {
    /// Those that came since the last reply.
    Newest,
    Older,
    All,
}

impl Suspects {
    /// The trials to make after an error of this kind, the first one last.
    pub fn trials(kind: ErrorKind, conversation: &Conversation) -> Vec<Self> {
        let has = |suspects: Self| !suspects.among(conversation).is_empty();
        match (has(Self::Newest), has(Self::Older)) {
            (true, true) if kind == ErrorKind::ImageRefused => vec![Self::All, Self::Older, Self::Newest],
            // The cause may be their number or their size together, and then the old ones are the smaller loss.
            (true, true) => vec![Self::All, Self::Newest, Self::Older],
            (false, false) => Vec::new(),
            _ => vec![Self::All],
        }
    }

    /// The fingerprints of the messages that hold them, without those that are left out already.
    pub fn among(self, conversation: &Conversation) -> Vec<u64> {
        let all = conversation.messages();
        let (older, newest) = all.split_at(all.iter().rposition(|it| it.role() == Role::Assistant).unwrap_or(0));
        let messages = match self {
            Self::Newest => newest,
            Self::Older => older,
            Self::All => all,
        };
        let sent = messages.iter().filter(|it| it.has_images() && !conversation.has_refused_images(it));
        sent.map(Message::fingerprint).collect()
    }
}
