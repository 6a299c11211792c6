//! Taking the calls of one reply to their results: which are refused, which wait, and which run together.

use std::borrow::BorrowMut;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use bowline_core::{Content, Message, StopReason, ToolCall, ToolResult};

use super::{Answer, Hook, Machine, Phase, RunView, Step, ToolJob};
use crate::{CallState, Conversation, Record, Status};

/// The most calls that run at the same time.
const MAX_WAVE: usize = 128;
/// How often a call that is safe to repeat is started before its loss stands.
const MAX_STARTS: u32 = 5;

const CUT_OFF: &str = "Your reply was cut off at the output limit, so none of its calls ran. \
    Make the call again with less in it, in several steps if need be.";
const NOT_RUN: &str = "The run was interrupted before this call started. It did not run.";
const UNKNOWN: &str = "The run was interrupted while this call was running. Its outcome is unknown: \
    it may or may not have taken effect. Check before you repeat it.";

impl<C: BorrowMut<Conversation>> Machine<C> {
    pub(super) fn advance_tools(&mut self) -> ControlFlow<Step, Phase> {
        if self.conversation().batch().is_empty() {
            return Continue(Phase::AfterTurn);
        }
        let Some(wave) = self.wave() else {
            self.count_botched();
            self.commit(Record::BatchClosed);
            self.shed_images();
            return Continue(Phase::AfterTurn);
        };
        if wave.clone().filter(|&index| self.settle_without_running(index)).count() > 0 {
            return Continue(Phase::Tools);
        }
        let batch = self.conversation().batch();
        let unchecked = |index: &usize| matches!(batch[*index].state, CallState::Waiting | CallState::Edited);
        if self.rules.has_hooks && wave.clone().any(|index| unchecked(&index)) {
            return Break(Step::Hook(Hook::Gate(wave.filter(unchecked).collect())));
        }
        let jobs: Vec<_> = wave.filter_map(|index| self.job(index)).collect();
        if jobs.is_empty() {
            return Continue(self.end(Status::Paused(self.conversation().approvals())));
        }
        for job in &jobs {
            self.set(job.index, CallState::Running);
        }
        Break(Step::RunTools(jobs))
    }

    /// The first call without a result, and the calls after it that may overlap with it.
    fn wave(&self) -> Option<Range<usize>> {
        let batch = self.conversation().batch();
        let first = batch.iter().position(|pending| pending.result().is_none())?;
        let together = batch[first..].iter().take(MAX_WAVE);
        let length =
            together.take_while(|each| each.result().is_some() || self.rules.overlaps(&each.call.name)).count();
        Some(first..first + length.max(1))
    }

    /// Moves on a call that must not run, or that was started and lost. Says whether it did.
    fn settle_without_running(&mut self, index: usize) -> bool {
        let pending = &self.conversation().batch()[index];
        let repeatable = || self.rules.tools.get(&*pending.call.name).is_some_and(|traits| traits.safe_to_repeat);
        let refusal = match pending.state {
            CallState::Running if pending.starts < MAX_STARTS && repeatable() => {
                self.set(index, CallState::Cleared);
                return true;
            }
            CallState::Running => Some(UNKNOWN.into()),
            CallState::Waiting => self.refusal(&pending.call),
            _ => None,
        };
        refusal.map(|reason| self.refuse(index, &reason)).is_some()
    }

    /// Why the call cannot run at all, in words for the model.
    fn refusal(&self, call: &ToolCall) -> Option<String> {
        match self.stop_reason() {
            Some(StopReason::MaxTokens | StopReason::WindowFull) => return Some(CUT_OFF.into()),
            Some(StopReason::Refusal(_) | StopReason::Other(_)) => return Some(NOT_RUN.into()),
            _ => {}
        }
        if !self.rules.tools.contains_key(&*call.name) {
            let known: Vec<_> = self.rules.tools.keys().map(|name| &**name).collect();
            return Some(format!("There is no tool named {:?}. The tools are: {}.", call.name, known.join(", ")));
        }
        (!call.arguments.is_object()).then(|| {
            let parsed = serde_json::from_str::<serde_json::Map<_, _>>(call.arguments.as_str());
            let cause = parsed.err().map(|error| error.to_string()).unwrap_or_default();
            format!("The call did not run: its arguments were cut off or are not a JSON object ({cause}).")
        })
    }

    fn stop_reason(&self) -> Option<&StopReason> {
        self.conversation().last_reply().and_then(Message::reply).map(|reply| &reply.stop)
    }

    fn count_botched(&mut self) {
        let cut = matches!(self.stop_reason(), Some(StopReason::MaxTokens | StopReason::WindowFull));
        let broken = self.conversation().batch().iter().all(|pending| !pending.call.arguments.is_object());
        self.botched = if cut || broken { self.botched + 1 } else { 0 };
    }

    fn job(&self, index: usize) -> Option<ToolJob> {
        let conversation = self.conversation();
        let pending = &conversation.batch()[index];
        let child = match &pending.state {
            CallState::Waiting | CallState::Edited | CallState::Cleared => None,
            CallState::Suspended(child) if child.approvals().is_empty() => Some(child.clone()),
            _ => return None,
        };
        let budget = conversation.meter().budget(&self.rules.frame(0));
        let gated = self.rules.has_hooks || child.is_some();
        Some(ToolJob { index, call: pending.call.clone(), budget, run: RunView::of(conversation), gated, child })
    }

    pub(super) fn absorb_calls(&mut self, answer: Answer) {
        let running = |index: usize| self.conversation().batch().get(index).filter(|p| p.state == CallState::Running);
        match answer {
            Answer::Gated(calls) => {
                for (index, arguments, state) in calls {
                    self.commit(Record::Call { index, arguments, state });
                }
            }
            Answer::ToolDone(index, mut result) => {
                let Some(pending) = running(index) else { return };
                if pending.edited {
                    let told = format!("The user changed the arguments to {}", pending.call.arguments.as_str());
                    result.content.insert(0, Content::Text(told.into()));
                }
                self.admit_images(&mut result);
                self.set(index, CallState::Done(result));
            }
            Answer::Ungated(index) if running(index).is_some() => {
                self.rules.has_hooks = true;
                self.set(index, CallState::Waiting);
            }
            Answer::ToolSuspended(index, child) if running(index).is_some() => {
                self.set(index, CallState::Suspended(child));
            }
            _ => {}
        }
    }

    /// Gives every call without a result one that says what became of it, so that the history can be sent.
    pub(super) fn abandon_batch(&mut self) {
        let calls = self.conversation().batch().len();
        for index in 0..calls {
            match self.conversation().batch()[index].state {
                CallState::Done(_) => {}
                CallState::Running | CallState::Suspended(_) => self.refuse(index, UNKNOWN),
                _ => self.refuse(index, NOT_RUN),
            }
        }
        if calls > 0 {
            self.commit(Record::BatchClosed);
        }
    }

    fn refuse(&mut self, index: usize, reason: &str) {
        let result = ToolResult::error(&self.conversation().batch()[index].call.id, reason);
        self.set(index, CallState::Done(result));
    }

    fn set(&mut self, index: usize, state: CallState) {
        self.commit(Record::Call { index, arguments: None, state });
    }
}
