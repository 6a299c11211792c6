//! All that a workflow knows. It is the input of each execution, so it is also what continue-as-new carries over.

use std::time::Duration;

use bowline_agent::machine::{Answer, Machine, Queue, Start, Step};
use bowline_agent::{AgentEvent, AgentHandle, Conversation, Decision, Halt, Outcome, Record, Status};
use bowline_core::{Error, ErrorKind, Message};
use serde::{Deserialize, Serialize};

use crate::live::Attempt;
use crate::order::{Order, Profile, Report, Work};
use crate::trail::Trail;
use crate::{Finished, Progress};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunState {
    machine: Machine,
    pub profile: Profile,
    trail: Trail,
    /// Steering, then follow-ups.
    queues: [Vec<Message>; 2],
    #[serde(default)]
    refusals: Vec<Halt>,
    /// The time that the machine's steps took. Waiting for a worker does not count, so an outage ends no run.
    elapsed: Duration,
    /// Where the next attempt at a reply publishes its deltas.
    attempt: Option<Attempt>,
    #[serde(skip)]
    ended: Option<Status>,
}

impl RunState {
    pub fn new(profile: Profile, conversation: Conversation, start: Start, feed: Option<String>, seed: u64) -> Self {
        Self {
            trail: Trail::whole(conversation.clone()),
            machine: Machine::new(conversation, profile.rules.clone(), start, seed),
            profile,
            queues: Default::default(),
            refusals: Vec::new(),
            elapsed: Duration::ZERO,
            attempt: feed.map(|feed| Attempt { feed, number: 0 }),
            ended: None,
        }
    }

    pub fn next(&mut self) -> Step {
        let step = self.machine.next(self.elapsed);
        self.collect();
        step
    }

    pub fn feed(&mut self, answers: impl IntoIterator<Item = Answer>) {
        answers.into_iter().for_each(|answer| self.machine.feed(answer));
    }

    pub fn spend(&mut self, time: Duration) {
        self.elapsed = self.elapsed.saturating_add(time);
    }

    pub fn next_attempt(&mut self) -> Option<Attempt> {
        let attempt = self.attempt.clone();
        self.attempt.iter_mut().for_each(|next| next.number += 1);
        attempt
    }

    pub fn order(&self, work: Work) -> Order {
        let trail = work.needs_conversation().then(|| self.trail.clone());
        Order { work, trail, version: self.profile.version }
    }

    /// Takes in the report of an order whose trail held `records` records, and gives its answers.
    pub fn absorb(&mut self, report: Report, records: usize) -> Vec<Answer> {
        if let Some(segment) = report.segment {
            self.trail.stored(segment, records);
        }
        // Before the answers, so that a newer agent's guards see the calls in its own replies.
        if let Some(profile) = report.profile {
            self.profile = *profile;
            self.machine.set_rules(self.profile.rules.clone());
        }
        report.answers
    }

    pub fn check_room(&self, queue: Queue) -> Result<(), Error> {
        match self.queues[queue as usize].len() {
            ..AgentHandle::MAX_QUEUED => Ok(()),
            full => Err(Error::new(ErrorKind::Busy, format!("{full} messages are already queued"))),
        }
    }

    pub fn queue(&mut self, queue: Queue) -> &mut Vec<Message> {
        &mut self.queues[queue as usize]
    }

    /// The record that `decision` would make.
    pub fn consider(&self, approval: &str, decision: Decision) -> Result<Record, Error> {
        self.conversation().clone().decide(approval, decision)
    }

    pub fn record(&mut self, record: Record) {
        self.machine.record(record);
    }

    pub fn conversation(&self) -> &Conversation {
        self.machine.conversation()
    }

    /// Goes on after a pause.
    pub fn resume(&mut self, seed: u64) {
        self.collect();
        self.machine = Machine::new(self.conversation().clone(), self.profile.rules.clone(), Start::Resume, seed);
        self.elapsed = Duration::ZERO;
    }

    /// Ends the run with `status`, unless it has ended by itself. A pause is no end here.
    pub fn abort(&mut self, status: Status) -> Finished {
        if let Some((queue, messages)) = self.machine.take_unsent() {
            self.queue(queue).splice(..0, messages);
        }
        let mut outcome = self.machine.abort(status.clone(), self.elapsed);
        if let Status::Paused(_) = outcome.status {
            // No retry follows, so the seed is never used.
            self.resume(0);
            outcome = self.machine.abort(status, self.elapsed);
        }
        self.finish(&outcome)
    }

    pub fn finish(&mut self, outcome: &Outcome) -> Finished {
        self.ended = Some(outcome.status.clone());
        let (unsent, refusals) = (self.queues.concat(), self.refusals.clone());
        Finished { outcome: outcome.clone(), conversation: self.conversation().clone(), unsent, refusals }
    }

    pub fn progress(&self) -> Progress {
        let conversation = self.conversation();
        let (turns, stats, approvals) = (conversation.turns(), conversation.ledger().stats(), conversation.approvals());
        Progress { turns, stats, approvals, ended: self.ended.clone() }
    }

    fn collect(&mut self) {
        self.trail.records.extend(self.machine.take_records());
        let refusal = |event| if let AgentEvent::HookRefused(halt) = event { Some(halt) } else { None };
        self.refusals.extend(self.machine.take_events().filter_map(refusal));
        self.refusals.truncate(AgentHandle::MAX_QUEUED);
    }
}
