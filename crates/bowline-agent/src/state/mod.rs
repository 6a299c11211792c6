//! The state of a conversation, and the records that are the only way to change it.

mod approval;
mod batch;
mod conversation;
mod record;
mod repetition;

pub use approval::{Approval, Decision};
pub use batch::CallState;
pub(crate) use batch::PendingCall;
pub use conversation::Conversation;
pub(crate) use conversation::{RunState, Standing};
pub use record::{Piece, Record};

/// The label of the note that warns a model of a loop.
pub(crate) const REPETITION_NOTE: &str = "repetition";
/// The label of the note with which an extension refuses an answer.
pub(crate) const REFUSAL_NOTE: &str = "stop_refused";
