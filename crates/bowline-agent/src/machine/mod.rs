//! The loop as a state machine without I/O, for those who write a driver of their own, such as on a workflow engine.
//!
//! A driver repeats four things: ask for the [`next`](Machine::next) step, store the
//! [records](Machine::take_records), have an [`Executor`] perform the step, and [`feed`](Machine::feed) back the
//! answer. Time and randomness are arguments, so the same answers always give the same steps.

mod flow;
mod images;
mod request;
mod rules;
mod step;
mod suspects;
mod tools;

use std::borrow::BorrowMut;
use std::sync::Arc;
use std::time::Duration;

use bowline_context::{Meter, Target};
use bowline_core::{Error, Message};
use bowline_pricing::Ledger;
use serde::{Deserialize, Serialize};

pub use crate::executor::{Executor, Reporter};
use crate::{AgentEvent, CallState, Conversation, Outcome, Record, Status};
pub(crate) use flow::unheard;
pub(crate) use images::image_bytes;
use request::Attempts;
pub(crate) use rules::ModelRules;
pub use rules::Rules;
pub(crate) use step::RunView;
pub use step::{Answer, Hook, ModelCall, Queue, Start, Step, ToolJob};

/// One run of the loop, over a conversation that it owns or borrows. It can be serialized between any two steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Machine<C = Conversation> {
    conversation: C,
    rules: Rules,
    phase: Phase,
    /// Messages that were handed in and that the hooks have yet to see.
    inbox: Vec<Message>,
    attempts: Attempts,
    /// What is known of each fallback's window.
    fallback_meters: Vec<Meter>,
    /// Replies in a row whose calls were cut off or were not JSON.
    botched: u32,
    /// Where the task is only to compact: what that has cost.
    compact_only: Option<Ledger>,
    random: u64,
    elapsed: Duration,
    /// The part of that time that went to attempts which stalled and calls which timed out.
    #[serde(default)]
    stalled: Duration,
    /// The sum of those in the current step, where they may have overlapped.
    #[serde(default)]
    stalled_in_step: Duration,
    records: Vec<Record>,
    #[serde(skip)]
    events: Vec<AgentEvent>,
}

/// Where the run stands. `flow.rs` leads from one to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Phase {
    /// The inbox, from the prompt or from a queue, enters the conversation.
    Admit(Option<Queue>),
    Turn,
    Delay(Duration),
    BeforeTurn,
    Fit,
    Compact(Target),
    Backoff(Duration),
    Request,
    Tools,
    AfterTurn,
    Judge,
    Stop,
    Poll(Queue),
    Failing(Error),
    Done(Arc<Outcome>),
}

impl<C: BorrowMut<Conversation>> Machine<C> {
    /// Begins a run. `seed` is any random number; it names the run and jitters its retries.
    pub fn new(conversation: C, rules: Rules, start: Start, seed: u64) -> Self {
        let mut machine = Self {
            conversation,
            fallback_meters: vec![Meter::default(); rules.fallbacks.len()],
            rules,
            phase: Phase::Turn,
            inbox: Vec::new(),
            attempts: Attempts::default(),
            botched: 0,
            compact_only: matches!(start, Start::Compact).then(Ledger::default),
            random: seed,
            elapsed: Duration::ZERO,
            stalled: Duration::ZERO,
            stalled_in_step: Duration::ZERO,
            records: Vec::new(),
            events: Vec::new(),
        };
        machine.phase = machine.begin(start);
        machine
    }

    /// The next step. `elapsed` is the time since [`new`](Self::new). Store the records before performing it.
    pub fn next(&mut self, elapsed: Duration) -> Step {
        self.set_clock(elapsed);
        loop {
            match self.advance() {
                std::ops::ControlFlow::Break(step) => return step,
                std::ops::ControlFlow::Continue(phase) => self.phase = phase,
            }
        }
    }

    /// Takes in what came of the last step. An answer that does not belong to that step is ignored.
    pub fn feed(&mut self, answer: Answer) {
        if let Some(phase) = self.absorb(answer) {
            self.phase = phase;
        }
    }

    /// Ends the run from outside, as on a cancel, unless it has ended. Calls without a result get one that says so.
    pub fn abort(&mut self, status: Status, elapsed: Duration) -> Arc<Outcome> {
        if let Phase::Done(outcome) = &self.phase {
            return outcome.clone();
        }
        self.set_clock(elapsed);
        let outcome = self.conclude(status);
        self.phase = Phase::Done(outcome.clone());
        outcome
    }

    /// The messages that were taken from a queue and have not entered the conversation. Put them back before an
    /// [`abort`](Self::abort).
    pub fn take_unsent(&mut self) -> Option<(Queue, Vec<Message>)> {
        if let Phase::Admit(Some(queue)) = self.phase { Some((queue, std::mem::take(&mut self.inbox))) } else { None }
    }

    /// Applies a record that comes from outside the loop, such as [`Executor::join_budget`]'s.
    pub fn record(&mut self, record: Record) {
        self.commit(record);
    }

    /// Goes on under other settings, as when a step was performed by a newer version of the agent.
    pub fn set_rules(&mut self, rules: Rules) {
        self.fallback_meters = vec![Meter::default(); rules.fallbacks.len()];
        self.rules = rules;
        self.configure();
    }

    /// The conversation as it stands.
    pub fn conversation(&self) -> &Conversation {
        self.conversation.borrow()
    }

    /// The changes to the conversation since this was last called.
    pub fn take_records(&mut self) -> std::vec::Drain<'_, Record> {
        self.records.drain(..)
    }

    /// The events since this was last called.
    pub fn take_events(&mut self) -> std::vec::Drain<'_, AgentEvent> {
        self.events.drain(..)
    }

    /// Changes the conversation, and tells the store and the watchers.
    fn commit(&mut self, record: Record) {
        if let Err(error) = self.conversation.borrow_mut().apply(&record) {
            return tracing::error!(%error, "an answer was ignored");
        }
        if let (Record::Billed(entry), Some(ledger)) = (&record, &mut self.compact_only) {
            ledger.record(entry);
        }
        let event = self.event_of(&record);
        self.events.extend(event);
        self.records.push(record);
    }

    fn event_of(&self, record: &Record) -> Option<AgentEvent> {
        Some(match record {
            Record::Message(_) | Record::BatchClosed => {
                AgentEvent::Message { message: self.conversation().messages().last()?.clone() }
            }
            Record::Call { index, state: CallState::Done(result), .. } => {
                let name = self.conversation().batch().get(*index)?.call.name.clone();
                AgentEvent::ToolEnd { name, result: Box::new(result.clone()) }
            }
            Record::Billed(entry) => AgentEvent::Billed { entry: Box::new(entry.clone()) },
            Record::Retried { model, error, recovery } => {
                AgentEvent::Discard { model: model.clone(), error: error.clone(), recovery: *recovery }
            }
            _ => return None,
        })
    }

    fn set_clock(&mut self, elapsed: Duration) {
        let step = elapsed.saturating_sub(std::mem::replace(&mut self.elapsed, elapsed));
        self.stalled = self.stalled.saturating_add(std::mem::take(&mut self.stalled_in_step).min(step));
    }

    /// The run's time, given that before its latest pause. A stall or a timeout is left out: its own limit is as long
    /// as the run's, so no run would survive one.
    fn time_taken(&self, earlier: Duration) -> Duration {
        earlier.saturating_add(self.elapsed.saturating_sub(self.stalled))
    }

    fn end(&mut self, status: Status) -> Phase {
        Phase::Done(self.conclude(status))
    }

    fn conclude(&mut self, status: Status) -> Arc<Outcome> {
        if let Some(ledger) = &self.compact_only {
            return Arc::new(Outcome { stats: ledger.stats(), ..Outcome::bare(status) });
        }
        let run = self.conversation().run().cloned().unwrap_or_default();
        let reply = self.conversation().last_reply().filter(|_| run.turns > 0 || status == Status::Complete);
        let text = reply.map(Message::text).unwrap_or_default();
        if !matches!(status, Status::Paused(_)) {
            self.abandon_batch();
        }
        self.commit(Record::RunEnded { status: status.clone(), elapsed: self.time_taken(run.elapsed) });
        Arc::new(Outcome { status, text, model: run.answered, turns: run.turns, stats: run.ledger.stats() })
    }

    fn random(&mut self) -> u64 {
        self.random = xxhash_rust::xxh3::xxh3_64(&self.random.to_le_bytes());
        self.random
    }
}
