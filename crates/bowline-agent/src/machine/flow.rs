//! The loop itself: which phase follows which.

use std::borrow::BorrowMut;
use std::ops::ControlFlow::{self, Break, Continue};

use bowline_core::{Error, ErrorKind, Message, Role, StopReason};

use super::{Answer, Attempts, Hook, Machine, Phase, Queue, Start, Step};
use crate::state::{REFUSAL_NOTE, REPETITION_NOTE, Standing};
use crate::{AgentEvent, Conversation, Halt, Limit, Record, Status};

/// Replies in a row with calls that are cut off or not JSON, after which the run ends.
const MAX_BOTCHED: u32 = 4;

const UNFIT: &str = "[There is no answer to this: it did not fit the context window.]";
const UNHEARD: &str = "the latest prompt was refused or interrupted before it entered the conversation; send it again";
const REPEATING: &str = "You have made the same tool calls several times and got the same results each time. \
    Try something else, or answer with what you have. If you repeat them again, the run stops.";

/// Why a run cannot be resumed: whatever came of going on would be the answer to an earlier prompt.
pub(crate) fn unheard() -> Error {
    Error::new(ErrorKind::NoAnswer, UNHEARD)
}

impl<C: BorrowMut<Conversation>> Machine<C> {
    /// Hands out the step of this phase, or moves to the next phase where there is nothing to wait for.
    pub(super) fn advance(&mut self) -> ControlFlow<Step, Phase> {
        let hooks = self.rules.has_hooks;
        match &self.phase {
            Phase::Admit(_) if hooks => Break(Step::Hook(Hook::Input(self.inbox.clone()))),
            Phase::Admit(source) => Continue(self.admit(*source, self.inbox.iter().cloned().map(Ok).collect())),
            Phase::Turn => Continue(self.start_turn()),
            Phase::Delay(wait) | Phase::Backoff(wait) => Break(Step::Sleep(*wait)),
            Phase::BeforeTurn if hooks => Break(Step::Hook(Hook::BeforeTurn)),
            Phase::BeforeTurn => Continue(Phase::Fit),
            Phase::Fit => Continue(self.fit()),
            Phase::Compact(target) => Break(Step::Compact(*target)),
            Phase::Request => match self.limit_reached() {
                Some(limit) => Continue(self.end(Status::Limit(limit))),
                None => Break(Step::CallModel(self.model_call())),
            },
            Phase::Tools => self.advance_tools(),
            Phase::AfterTurn if hooks => Break(Step::Hook(Hook::AfterTurn)),
            Phase::AfterTurn => Continue(Phase::Judge),
            Phase::Judge => Continue(self.judge_turn()),
            Phase::Stop if hooks => Break(Step::Hook(Hook::Stop)),
            Phase::Stop => Continue(Phase::Poll(Queue::Steering)),
            Phase::Poll(queue) => Break(Step::Poll(*queue)),
            Phase::Failing(error) if hooks => Break(Step::Hook(Hook::Error(error.clone()))),
            Phase::Failing(error) => Continue(self.end(Status::Failed(error.clone()))),
            Phase::Done(outcome) => Break(Step::Done(outcome.clone())),
        }
    }

    /// Takes in an answer, and gives the phase that follows if the answer ends this one.
    pub(super) fn absorb(&mut self, answer: Answer) -> Option<Phase> {
        let phase = match (&self.phase, answer) {
            (_, Answer::Billed(entry)) => return self.note(Record::Billed(entry)),
            (_, Answer::ExtensionState(name, state)) => return self.note(Record::ExtensionState { name, state }),
            (_, Answer::Stalled(time)) => {
                self.stalled_in_step = self.stalled_in_step.saturating_add(time);
                return None;
            }
            (Phase::Admit(source), Answer::Screened(messages)) => self.admit(*source, messages),
            (Phase::Delay(_), Answer::Proceed) => Phase::BeforeTurn,
            (Phase::BeforeTurn, Answer::Proceed) => Phase::Fit,
            (Phase::Compact(target), Answer::Compacted(pieces, fallback)) => self.compacted(*target, pieces, fallback),
            (Phase::Compact(_), Answer::Failed(error)) => self.cannot_fit(error),
            (Phase::Backoff(_), Answer::Proceed) => Phase::Request,
            (Phase::Request, Answer::Replied(reply)) => self.replied(reply),
            (Phase::Request, Answer::Failed(error)) => self.attempt_failed(error, None),
            (Phase::Request, Answer::CopyTooLong(error, tokens)) => self.attempt_failed(error, Some(tokens)),
            (Phase::Request, Answer::OverBudget) => self.end(Status::Limit(Limit::Budget)),
            (
                Phase::Tools,
                answer @ (Answer::Gated(_) | Answer::Ungated(_) | Answer::ToolDone(..) | Answer::ToolSuspended(..)),
            ) => {
                self.absorb_calls(answer);
                Phase::Tools
            }
            (Phase::AfterTurn, Answer::Proceed) => Phase::Judge,
            (Phase::Stop, Answer::Proceed) => Phase::Poll(Queue::Steering),
            (Phase::Stop, Answer::Refused(note)) => self.refuse_stop(&note),
            (Phase::Poll(queue), Answer::Polled(messages)) => self.polled(*queue, messages),
            (Phase::Failing(error), Answer::Proceed) => self.end(Status::Failed(error.clone())),
            (Phase::Done(_), _) => return None,
            (_, Answer::Halted(halt)) => self.end(Status::Halted(halt)),
            _ => return None,
        };
        Some(phase)
    }

    fn note(&mut self, record: Record) -> Option<Phase> {
        self.commit(record);
        None
    }

    pub(super) fn configure(&mut self) {
        let (model, window, preamble) = (&self.rules.primary.id, self.rules.primary.window, self.rules.preamble);
        if !self.conversation().is_configured(model, window, preamble) {
            self.commit(Record::Configured { model: model.clone(), window, preamble });
        }
    }

    pub(super) fn begin(&mut self, start: Start) -> Phase {
        self.configure();
        match start {
            Start::Compact => self.compact_now(),
            Start::Resume if self.conversation().standing() == Standing::Unheard => Phase::Failing(unheard()),
            Start::Resume if self.conversation().has_open_run() => self.pick_up(),
            Start::Resume => {
                self.start_run(true);
                if self.model_spoke_last() && !self.is_answered() && self.conversation().batch().is_empty() {
                    self.commit(Record::Message(Message::note("continue", "Go on from where you stopped.")));
                }
                self.pick_up()
            }
            Start::Prompt(messages) => {
                self.abandon_batch();
                self.start_run(false);
                if !self.rules.has_hooks {
                    // At once, so that not even a cancel before the first step loses them.
                    return self.admit(None, messages.into_iter().map(Ok).collect());
                }
                self.inbox = messages;
                Phase::Admit(None)
            }
        }
    }

    fn start_run(&mut self, resumed: bool) {
        let id = self.random();
        self.commit(Record::RunStarted { id, label: self.rules.label.clone(), resumed });
    }

    /// Finds the phase from the conversation alone.
    fn pick_up(&mut self) -> Phase {
        match self.conversation().last_sent().map(Message::role) {
            _ if !self.conversation().batch().is_empty() => Phase::Tools,
            _ if self.conversation().standing() == Standing::Accepted => Phase::Poll(Queue::Steering),
            Some(Role::Assistant | Role::Tool) => Phase::Judge,
            _ => Phase::Turn,
        }
    }

    fn model_spoke_last(&self) -> bool {
        self.conversation().last_sent().is_some_and(|last| last.role() == Role::Assistant)
    }

    fn is_answered(&self) -> bool {
        self.conversation().last_sent().is_some_and(Message::is_answer)
    }

    fn admit(&mut self, source: Option<Queue>, screened: Vec<Result<Message, Halt>>) -> Phase {
        self.inbox.clear();
        if let (None, Some(Err(halt))) = (source, screened.iter().find(|message| message.is_err())) {
            return self.end(Status::Halted(halt.clone()));
        }
        if source.is_none() && self.conversation().overflowed() && !self.model_spoke_last() {
            // Compaction keeps an open task whole, so one that cannot fit would fail every later prompt too.
            self.commit(Record::Message(Message::assistant(UNFIT)));
        }
        for message in screened {
            match message {
                Ok(message) => {
                    self.abandon_batch();
                    self.commit(Record::Message(message));
                }
                Err(halt) => self.events.push(AgentEvent::HookRefused(halt)),
            }
        }
        self.abandon_batch();
        match source {
            Some(queue) if self.model_spoke_last() => self.polled(queue, Vec::new()),
            _ => Phase::Turn,
        }
    }

    fn start_turn(&mut self) -> Phase {
        if self.conversation().last_sent().is_none() {
            return Phase::Failing(Error::config("there is nothing to send: the conversation has no message"));
        }
        if let Some(limit) = self.limit_reached() {
            return self.end(Status::Limit(limit));
        }
        let turns = self.conversation().run().map_or(0, |run| run.turns);
        self.attempts = Attempts::default();
        self.events.push(AgentEvent::TurnStart { turn: turns + 1 });
        self.rules.turn_delay.filter(|_| turns > 0).map_or(Phase::BeforeTurn, Phase::Delay)
    }

    fn limit_reached(&self) -> Option<Limit> {
        let run = self.conversation().run()?;
        self.rules.limits.reached(run.turns, run.ledger.usage().new_tokens(), self.time_taken(run.elapsed))
    }

    /// Decides what a finished turn means: more work, an answer, or an end without one.
    fn judge_turn(&mut self) -> Phase {
        let had_calls = !self.model_spoke_last();
        let stop = self.conversation().last_reply().and_then(Message::reply).map(|reply| reply.stop.clone());
        let is_this_run = self.conversation().run().is_some_and(|run| run.turns > 0);
        let status = match stop.unwrap_or(StopReason::EndTurn) {
            _ if had_calls && !is_this_run => return Phase::Poll(Queue::Steering),
            StopReason::Refusal(reason) => Status::Refused(reason),
            StopReason::Other(reason) => Status::Stopped(reason),
            _ if had_calls && self.botched >= MAX_BOTCHED => Status::Truncated,
            _ if had_calls => return self.check_repetition(),
            StopReason::EndTurn => return Phase::Stop,
            StopReason::Paused => return Phase::Turn,
            StopReason::MaxTokens | StopReason::WindowFull => Status::Truncated,
            _ => Status::Stopped("it asked for tools and named none".into()),
        };
        self.end(status)
    }

    fn check_repetition(&mut self) -> Phase {
        let times = self.rules.limits.max_consecutive_identical_tool_calls;
        let repeating = self.conversation().run().filter(|run| times.is_some_and(|n| run.repetition.reached(n)));
        match repeating.map(|run| run.repetition.warned) {
            Some(true) => return self.end(Status::Limit(Limit::Repetition)),
            Some(false) => self.commit(Record::Message(Message::note(REPETITION_NOTE, REPEATING))),
            None => {}
        }
        Phase::Poll(Queue::Steering)
    }

    fn refuse_stop(&mut self, note: &str) -> Phase {
        if self.conversation().run().is_none_or(|run| run.stop_continues >= self.rules.max_stop_continues) {
            return self.end(Status::Limit(Limit::StopContinues));
        }
        let note = if note.trim().is_empty() { "That is not finished yet. Go on." } else { note };
        self.commit(Record::Message(Message::note(REFUSAL_NOTE, note)));
        Phase::Poll(Queue::Steering)
    }

    fn polled(&mut self, queue: Queue, messages: Vec<Message>) -> Phase {
        self.inbox = messages;
        match queue {
            _ if !self.inbox.is_empty() => Phase::Admit(Some(queue)),
            _ if !self.model_spoke_last() => Phase::Turn,
            Queue::Steering => Phase::Poll(Queue::FollowUp),
            Queue::FollowUp if self.is_answered() => self.end(Status::Complete),
            Queue::FollowUp => self.end(Status::Empty),
        }
    }
}
