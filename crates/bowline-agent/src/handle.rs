//! Steering and cancelling a run from another task.

use std::fmt;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use bowline_core::{Error, ErrorKind, Message};

use crate::lock;
use crate::machine::Queue;

/// Steers, queues and cancels an agent's runs from anywhere. Clones share one agent.
///
/// A message that is accepted is never lost: it enters the conversation once, or stays queued for the next run.
#[derive(Clone, Default)]
pub struct AgentHandle(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// Steering, then follow-ups.
    queues: Mutex<[Vec<Message>; 2]>,
    cancelled: AtomicBool,
    /// The task that polls the current run.
    waker: Mutex<Option<Waker>>,
}

impl AgentHandle {
    /// The most messages that wait in each queue.
    pub const MAX_QUEUED: usize = 1024;

    /// Queues a message for the model to see after the current batch of tools.
    ///
    /// # Errors
    /// [`ErrorKind::Busy`] when the queue is full.
    pub fn steer(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.push(Queue::Steering, message.into())
    }

    /// Queues a message for when the model would stop.
    ///
    /// # Errors
    /// [`ErrorKind::Busy`] when the queue is full.
    pub fn follow_up(&self, message: impl Into<Message>) -> Result<(), Error> {
        self.push(Queue::FollowUp, message.into())
    }

    /// Cancels the current run, with its request, tools and sub-agents. Runs that start later are not affected.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Release);
        let waker = lock(&self.0.waker).clone();
        waker.into_iter().for_each(Waker::wake);
    }

    /// Takes back the messages that are still queued: steering first, then follow-ups.
    pub fn take_queued(&self) -> Vec<Message> {
        std::mem::take(&mut *lock(&self.0.queues)).concat()
    }

    fn push(&self, queue: Queue, message: Message) -> Result<(), Error> {
        let waiting = &mut lock(&self.0.queues)[queue as usize];
        if waiting.len() >= Self::MAX_QUEUED {
            return Err(Error::new(ErrorKind::Busy, format!("{} messages are already queued", waiting.len())));
        }
        waiting.push(message);
        Ok(())
    }

    pub(crate) fn take(&self, queue: Queue) -> Vec<Message> {
        std::mem::take(&mut lock(&self.0.queues)[queue as usize])
    }

    /// Puts messages that were taken and never delivered at the front of their queue.
    pub(crate) fn put_back(&self, queue: Queue, messages: Vec<Message>) {
        lock(&self.0.queues)[queue as usize].splice(..0, messages);
    }

    pub(crate) fn begin_run(&self) {
        self.0.cancelled.store(false, Ordering::Release);
    }

    /// Has every cancel from now on wake `waker`.
    pub(crate) fn wake_on_cancel(&self, waker: &Waker) {
        *lock(&self.0.waker) = Some(waker.clone());
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Acquire)
    }

    /// Awaits `work`, or drops it and gives `None` once the run is cancelled. The [`Run`](crate::Run) sees to the wake-up.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            if self.is_cancelled() { Poll::Ready(None) } else { work.as_mut().poll(context).map(Some) }
        })
        .await
    }
}

impl fmt::Debug for AgentHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentHandle").finish_non_exhaustive()
    }
}
