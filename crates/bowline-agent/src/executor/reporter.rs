//! Carries events to the reader of a run, and bills to its machine, without a channel or a task.

use std::collections::VecDeque;
use std::fmt;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use bowline_pricing::{LedgerEntry, Purpose};

use super::reader::{Brought, Lent, Reader};
use crate::machine::Answer;
use crate::{AgentEvent, lock};

/// A sub-agent stops making events when this many are unread.
const BATCH: usize = 64;
/// Tools cannot be made to wait, so past this many unread events a call's progress replaces its last.
const PROGRESS_BACKLOG: usize = 1024;

/// Collects what an [`Executor`](super::Executor) has to say while it performs a step. Clones share it.
#[derive(Clone, Default)]
pub struct Reporter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    mailbox: Mutex<Mailbox>,
    /// The reporter of the run that called this sub-agent, which is billed too.
    parent: Option<Reporter>,
}

#[derive(Default)]
struct Mailbox {
    events: VecDeque<AgentEvent>,
    answers: Vec<Answer>,
    reader: Option<Waker>,
    on_offer: Option<Lent>,
    returned: Option<(Lent, Brought)>,
    lender: Option<Waker>,
}

impl Reporter {
    /// Awaits a step, and hands each of its events to `on_event`. Every step must be awaited through this.
    pub async fn watch<T>(&self, step: impl Future<Output = T>, mut on_event: impl FnMut(AgentEvent)) -> T {
        let (mut step, mut reader) = (pin!(step), Reader::new(self.clone()));
        std::future::poll_fn(|context| {
            let polled = step.as_mut().poll(context);
            reader.collect(context.waker());
            if polled.is_ready() {
                reader.finish(None);
            }
            while let Poll::Ready(Some(event)) = reader.poll_event(context) {
                on_event(event);
            }
            polled
        })
        .await
    }

    /// The bills, stalls and extension states since this was last called. Feed them before the step's own answer, and also
    /// when the step was dropped.
    pub fn take_answers(&self) -> Vec<Answer> {
        std::mem::take(&mut lock(&self.0.mailbox).answers)
    }

    pub(crate) fn under(parent: Option<Self>) -> Self {
        Self(Arc::new(Shared { mailbox: Mutex::default(), parent }))
    }

    /// Moves the unread events into `empty`, takes any reply that is on offer, and notes whom to wake for progress.
    pub(super) fn collect(&self, empty: &mut VecDeque<AgentEvent>, reader: &Waker) -> Option<Lent> {
        let mut mailbox = lock(&self.0.mailbox);
        std::mem::swap(&mut mailbox.events, empty);
        if !mailbox.reader.as_ref().is_some_and(|known| known.will_wake(reader)) {
            mailbox.reader = Some(reader.clone());
        }
        mailbox.on_offer.take()
    }

    /// Has the reader take a reply's deltas straight from its stream. Returns it with the first thing that is no delta.
    pub(super) async fn lend(&self, reply: Lent) -> (Lent, Brought) {
        lock(&self.0.mailbox).on_offer = Some(reply);
        std::future::poll_fn(|context| {
            let mut mailbox = lock(&self.0.mailbox);
            let returned = mailbox.returned.take();
            mailbox.lender = returned.is_none().then(|| context.waker().clone());
            returned.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Drops a reply that came back to a step which was dropped first, and gives what it had brought.
    pub(super) fn take_returned(&self) -> Brought {
        let returned = lock(&self.0.mailbox).returned.take();
        returned.and_then(|(_, brought)| brought)
    }

    #[cold]
    pub(super) fn give_back(&self, reply: Option<Lent>, brought: Brought) {
        let mut mailbox = lock(&self.0.mailbox);
        mailbox.returned = reply.map(|reply| (reply, brought));
        let lender = mailbox.lender.take();
        drop(mailbox);
        lender.into_iter().for_each(Waker::wake);
    }

    /// Adds events, and says how many are unread.
    pub(crate) fn push(&self, events: impl IntoIterator<Item = AgentEvent>) -> usize {
        let unread = &mut lock(&self.0.mailbox).events;
        unread.extend(events);
        unread.len()
    }

    /// Adds an event, and waits for the reader if it has fallen behind.
    pub(crate) async fn emit(&self, event: AgentEvent) {
        if self.push([event]) >= BATCH {
            yield_to_reader().await;
        }
    }

    /// Lets the reader see all that has happened before anything more does.
    pub(crate) async fn let_reader_catch_up(&self) {
        if self.push([]) > 0 {
            yield_to_reader().await;
        }
    }

    pub(crate) fn progress(&self, call_id: &str, update: String) {
        let mut mailbox = lock(&self.0.mailbox);
        let is_own =
            |event: &AgentEvent| matches!(event, AgentEvent::ToolProgress { call_id: id, .. } if id == call_id);
        if mailbox.events.len() >= PROGRESS_BACKLOG
            && let Some(last) = mailbox.events.iter().rposition(is_own)
        {
            mailbox.events.remove(last);
        }
        mailbox.events.push_back(AgentEvent::ToolProgress { call_id: call_id.into(), update });
        let reader = mailbox.reader.take();
        drop(mailbox);
        reader.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn answer(&self, answer: Answer) {
        lock(&self.0.mailbox).answers.push(answer);
    }

    pub(crate) fn has_answers(&self) -> bool {
        !lock(&self.0.mailbox).answers.is_empty()
    }

    pub(crate) fn stalled(&self, time: Duration) {
        self.0.parent.iter().for_each(|parent| parent.stalled(time));
        self.answer(Answer::Stalled(time));
    }

    pub(crate) fn bill(&self, entry: LedgerEntry) {
        if let Some(parent) = &self.0.parent {
            let mut entry = entry.clone();
            entry.purpose = Purpose::SubAgent;
            parent.bill(entry);
        }
        self.answer(Answer::Billed(entry));
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}

/// Returns to whoever polls the step, which polls again only when it has handed out the unread events.
async fn yield_to_reader() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
