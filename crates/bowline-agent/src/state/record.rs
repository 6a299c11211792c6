//! The facts that a conversation is made of. Sessions store these, so their serialized form is a promise.

use std::ops::Not;
use std::time::Duration;

use bowline_context::{CompactionReason, Meter};
use bowline_core::{Arguments, Error, Message, Recovery};
use bowline_pricing::LedgerEntry;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CallState;
use crate::Status;

/// One change to a [`Conversation`](crate::Conversation). Applying a session's records in order rebuilds it.
///
/// A record states what happened, never what to decide, so later versions read it the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Record {
    /// A run began, with fresh counters.
    #[non_exhaustive]
    RunStarted {
        /// A random number that names the run in traces.
        id: u64,
        /// Its [label](crate::AgentLoopConfig::run_label).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        /// It brought no prompt, and so took over the extension state of the run before.
        #[serde(default, skip_serializing_if = "Not::not")]
        resumed: bool,
    },
    /// The model, the system prompt or the tools are not those of the run before.
    #[non_exhaustive]
    Configured {
        /// The model id.
        model: String,
        /// Its window in tokens, where known.
        window: Option<usize>,
        /// A fingerprint of the system prompt and the tools.
        preamble: u64,
    },
    /// A message was appended. A reply with calls opens a batch.
    Message(Message),
    /// One call of the open batch moved on.
    Call {
        /// Its place in the reply's calls.
        index: usize,
        /// Arguments that replace the model's.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        arguments: Option<Arguments>,
        /// Its new state.
        state: CallState,
    },
    /// The results of the open batch were appended, as one message.
    BatchClosed,
    /// A request entered the ledger.
    Billed(LedgerEntry),
    /// An attempt failed, and another followed.
    Retried {
        /// The id of the model that failed.
        model: String,
        /// Why.
        error: Error,
        /// What followed.
        recovery: Recovery,
    },
    /// The live history was replaced. The records of the messages that left it stay in the session.
    Compacted {
        /// Why, or `None` where compactions that did not help were undone, refused reasoning was unbound, or old
        /// images were shed.
        reason: Option<CompactionReason>,
        /// The new history.
        pieces: Vec<Piece>,
    },
    /// What is known about the size of the context changed.
    Measured(Meter),
    /// The model refused the images in the messages with these [fingerprints](Message::fingerprint).
    ImagesRefused(Vec<u64>),
    /// An extension's state changed.
    ExtensionState {
        /// The extension's name.
        name: String,
        /// Its state.
        state: Value,
    },
    /// Text was cut from the context, and can be fetched under this key.
    Stashed {
        /// The key that the model was told.
        key: String,
        /// The whole text.
        text: String,
    },
    /// What the conversation had cost was charged to the budget with this id.
    BudgetJoined(u64),
    /// A run ended or paused.
    RunEnded {
        /// Why.
        status: Status,
        /// How long it has run in all.
        elapsed: Duration,
    },
}

/// One stretch of a compacted history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// The messages from the first index up to the second, of the history before.
    Kept(usize, usize),
    /// A message that the history before did not hold.
    New(Message),
}

impl Piece {
    /// Describes `after` in terms of `before`, so that what stays is not stored again.
    pub(crate) fn between(before: &[Message], after: Vec<Message>) -> Vec<Self> {
        let (mut pieces, mut from) = (Vec::new(), 0);
        for message in after {
            let Some(skipped) = before[from..].iter().position(|old| old.is_same(&message)) else {
                pieces.push(Self::New(message));
                continue;
            };
            let at = from + skipped;
            from = at + 1;
            match pieces.last_mut() {
                Some(Self::Kept(_, end)) if *end == at => *end = from,
                _ => pieces.push(Self::Kept(at, from)),
            }
        }
        pieces
    }

    /// The history that `pieces` describe, or `None` if they do not belong to `before`.
    pub(crate) fn join(before: &[Message], pieces: &[Self]) -> Option<Vec<Message>> {
        let (mut after, mut from) = (Vec::new(), 0);
        for piece in pieces {
            match *piece {
                Self::Kept(start, end) if start >= from => {
                    after.extend_from_slice(before.get(start..end)?);
                    from = end;
                }
                Self::Kept(..) => return None,
                Self::New(ref message) => after.push(message.clone()),
            }
        }
        Some(after)
    }
}
