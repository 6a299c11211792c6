//! What the machine asks of a driver, and what it is told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bowline_context::Target;
use bowline_core::{Arguments, Error, Message, ToolCall, ToolResult};
use bowline_pricing::LedgerEntry;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::suspects::Suspects;
use crate::{CallState, Conversation, Halt, Outcome, Piece};

/// How a run begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Start {
    /// With new messages. Calls left open by an earlier run are closed without running.
    Prompt(Vec<Message>),
    /// Where the conversation stands, after a pause, a crash, a limit or a failure.
    Resume,
    /// Only compact the history.
    Compact,
}

/// The next thing for a driver to do. No step carries the history, so each is small enough to send elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Ask the extensions, with [`Executor::hook`](super::Executor::hook).
    Hook(Hook),
    /// Compact the history, with [`Executor::compact`](super::Executor::compact).
    Compact(Target),
    /// Make one attempt at a reply, with [`Executor::call_model`](super::Executor::call_model).
    CallModel(ModelCall),
    /// Run these at the same time, each with [`Executor::run_tool`](super::Executor::run_tool). Feed each answer as
    /// it comes. A job that has no answer when the next step is asked for counts as lost, with its outcome unknown.
    RunTools(Vec<ToolJob>),
    /// Answer [`Answer::Polled`] with the messages that wait in this queue.
    Poll(Queue),
    /// Wait, then answer [`Answer::Proceed`].
    Sleep(Duration),
    /// The run has ended or paused.
    Done(Arc<Outcome>),
}

/// A question for the extensions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Hook {
    /// May these messages enter?
    Input(Vec<Message>),
    /// May a turn begin?
    BeforeTurn,
    /// May these calls of the open batch run?
    Gate(Vec<usize>),
    /// A turn has ended.
    AfterTurn,
    /// May the model stop?
    Stop,
    /// The run has failed.
    Error(Error),
}

/// The two queues of messages from outside a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Queue {
    /// Delivered after the current batch of tools.
    Steering,
    /// Delivered when the model would stop.
    FollowUp,
}

/// One attempt at a reply.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModelCall {
    /// 0 for the primary model, 1 for the first fallback, and so on.
    pub(crate) route: usize,
    /// The output cap, where the window forces one below the usual.
    pub(crate) output_cap: Option<u32>,
    /// The size to fit a copy of the history to, for a fallback with a smaller window.
    pub(crate) fit_to: Option<Target>,
    /// The images that are left out on trial.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) suspects: Option<Suspects>,
    /// The model has refused an image in this turn, so none is sent.
    #[serde(default)]
    pub(crate) without_images: bool,
}

impl ModelCall {
    /// Which model is asked: 0 for the primary, 1 for the first fallback, and so on.
    pub fn route(&self) -> usize {
        self.route
    }
}

/// One call to run. It holds all that is needed, so the history need not be at hand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolJob {
    pub(crate) index: usize,
    pub(crate) call: ToolCall,
    /// The context budget in tokens, which the cap on the output follows.
    pub(crate) budget: usize,
    pub(crate) run: RunView,
    /// The extensions were asked about the call.
    pub(crate) gated: bool,
    /// The conversation of a sub-agent that paused.
    pub(crate) child: Option<Box<Conversation>>,
}

impl ToolJob {
    /// The call, with the arguments that its tool is given.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }
}

/// What hooks may know of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunView {
    pub label: Option<String>,
    pub turns: usize,
    pub extensions: Arc<BTreeMap<String, Value>>,
}

impl RunView {
    pub fn of(conversation: &Conversation) -> Self {
        let view = |run: &crate::state::RunState| Self {
            label: run.label.clone(),
            turns: run.turns,
            extensions: Arc::clone(&run.extensions),
        };
        conversation.run().map(view).unwrap_or_default()
    }
}

/// What came of a [`Step`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Answer {
    /// The wait is over, or the hooks have no objection.
    Proceed,
    /// A hook ends the run.
    Halted(Halt),
    /// Each input message, rewritten or rejected.
    Screened(Vec<Result<Message, Halt>>),
    /// For each call at the gate: its index, any new arguments, and its new state.
    Gated(Vec<(usize, Option<Arguments>, CallState)>),
    /// An extension refuses the answer, and tells the model this.
    Refused(String),
    /// The messages that were waiting.
    Polled(Vec<Message>),
    /// The compacted history, and why the chosen strategy failed if it did.
    Compacted(Vec<Piece>, Option<Error>),
    /// The model's whole reply.
    Replied(Message),
    /// The attempt or the compaction failed.
    Failed(Error),
    /// A fallback refused its fitted copy of the history, of this many tokens, as too long.
    CopyTooLong(Error, usize),
    /// The budget cannot pay for the attempt.
    OverBudget,
    /// The call at this index did not run: the executor has hooks that the machine did not know of.
    Ungated(usize),
    /// The call at this index has its result.
    ToolDone(usize, ToolResult),
    /// The sub-agent of the call at this index paused.
    ToolSuspended(usize, Box<Conversation>),
    /// A request was billed. This may come at any time, and does not end the step.
    Billed(LedgerEntry),
    /// An attempt stalled or a call timed out after this time, here or in a sub-agent. This does not end the step.
    Stalled(Duration),
    /// The state of the named extension changed. This does not end the step either.
    ExtensionState(String, Value),
}
