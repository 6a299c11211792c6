//! What a run tells whoever watches it.

use std::sync::Arc;

use bowline_context::CompactionReason;
use bowline_core::{Error, Message, Recovery, ToolCall, ToolResult};
use bowline_pricing::LedgerEntry;
use serde::{Deserialize, Serialize};

use crate::{Halt, Outcome};

/// One thing that happened in a run. The last event of every run is one [`End`](Self::End).
///
/// In JSON the variant is the field `type`, in snake case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentEvent {
    /// A turn begins: one reply, and the calls in it.
    TurnStart {
        /// Which turn of the run this is, from 1.
        turn: usize,
    },
    /// More of the reply's text.
    Text {
        /// The next piece.
        delta: String,
    },
    /// More of the reply's readable reasoning.
    Reasoning {
        /// The next piece.
        delta: String,
    },
    /// The model began to write a call.
    ToolCallStart {
        /// Which of the reply's calls this is, from 0.
        index: usize,
        /// The tool's name.
        name: String,
    },
    /// More of a call's arguments.
    ToolCallDelta {
        /// Which of the reply's calls this is, from 0.
        index: usize,
        /// The next piece of JSON text.
        delta: String,
    },
    /// An attempt failed and another follows. Discard the deltas since the last `TurnStart` or `Discard`.
    Discard {
        /// The id of the model that failed.
        model: String,
        /// Why.
        error: Error,
        /// What happens next.
        recovery: Recovery,
    },
    /// A request entered the ledger.
    Billed {
        /// Its model, tokens and cost.
        entry: Box<LedgerEntry>,
    },
    /// A message entered the conversation.
    Message {
        /// The whole message.
        message: Message,
    },
    /// A tool began to run.
    ToolStart {
        /// The call, with the arguments that the tool is given.
        call: Box<ToolCall>,
    },
    /// A running tool reported progress. When the reader lags far behind, a call's newest update replaces its last.
    ToolProgress {
        /// The id of the call.
        call_id: String,
        /// What the tool said.
        update: String,
    },
    /// A call has its result, whether or not its tool ran.
    ToolEnd {
        /// The tool's name.
        name: String,
        /// What the model will be told.
        result: Box<ToolResult>,
    },
    /// The history was compacted.
    #[non_exhaustive]
    Compacted {
        /// Why.
        reason: CompactionReason,
        /// The estimated size of the prompt before, in tokens.
        before: usize,
        /// The same afterwards.
        after: usize,
        /// Why the chosen strategy failed, if the default one had to stand in.
        fallback: Option<Error>,
    },
    /// How full the context is, after each reply.
    Context(ContextUse),
    /// A hook rejected a steering or follow-up message, or failed where the run can go on without it.
    HookRefused(Halt),
    /// Something happened in a sub-agent.
    SubAgent {
        /// The id of the call that runs the sub-agent.
        call_id: String,
        /// What happened.
        event: Box<AgentEvent>,
    },
    /// The run is over.
    End {
        /// How it ended.
        outcome: Arc<Outcome>,
    },
}

/// How full the context is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ContextUse {
    /// The estimated size of the next prompt, in tokens.
    pub used: usize,
    /// The size at which the history is compacted.
    pub budget: usize,
}

impl ContextUse {
    /// The tokens left before compaction.
    pub fn room(&self) -> usize {
        self.budget.saturating_sub(self.used)
    }
}
