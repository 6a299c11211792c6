//! A run as its caller sees it: a stream of events that can also be awaited.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bowline_core::{Error, Message};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};

use crate::driver::drive;
use crate::executor::Reader;
use crate::machine::{Reporter, Start};
use crate::{AgentContext, AgentEvent, AgentHandle, AgentLoopConfig, Outcome, Status};

/// Runs the loop on new messages. [`Agent::prompt`](crate::Agent::prompt) is the convenient form of this.
///
/// ```
/// # use std::sync::Arc;
/// # use bowline_agent::*;
/// # use bowline_core::Message;
/// # use bowline_testkit::{ScriptedProvider, ScriptedReply};
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), bowline_core::Error> {
/// # let provider = Arc::new(ScriptedProvider::new([ScriptedReply::text("Hello.")]));
/// let mut config = AgentLoopConfig::new(provider, "scripted");
/// config.max_tokens = Some(200);
/// let mut context = AgentContext::default();
/// let outcome = agent_loop(&config, &mut context, [Message::user("Hi")]).await?;
/// assert_eq!((outcome.answer()?, context.conversation().messages().len()), ("Hello.", 2));
/// # Ok(()) }
/// ```
pub fn agent_loop<'a>(
    config: &'a AgentLoopConfig,
    context: &'a mut AgentContext,
    messages: impl IntoIterator<Item = Message>,
) -> Run<'a> {
    Run::start(config, context, Start::Prompt(messages.into_iter().collect()))
}

/// Runs the loop from where the conversation stands, as [`Agent::resume`](crate::Agent::resume) does.
pub fn agent_loop_continue<'a>(config: &'a AgentLoopConfig, context: &'a mut AgentContext) -> Run<'a> {
    Run::start(config, context, Start::Resume)
}

/// A run that has yet to be driven. Await it for its [`Outcome`], or read it as a [`Stream`] of [`AgentEvent`]s.
///
/// All its work happens in the task that polls it. A slow reader slows the run, so no event is lost and none piles
/// up. Dropping it cancels the run, and leaves the conversation whole and billed.
///
/// Awaiting gives `Err` for [`Status::Failed`] and `Ok` for every other end; [`outcome`](Self::outcome) gives both alike.
#[must_use = "a run does nothing until it is awaited or read"]
pub struct Run<'a> {
    reader: Reader,
    handle: AgentHandle,
    /// Whom a cancel wakes. This copy spares each delta a lock.
    waker: Waker,
    state: State<'a>,
}

enum State<'a> {
    Running(BoxFuture<'a, Arc<Outcome>>),
    Ended(Arc<Outcome>),
}

impl<'a> Run<'a> {
    pub(crate) fn start(config: &'a AgentLoopConfig, context: &'a mut AgentContext, start: Start) -> Self {
        Self::new(Self::prepare(context, &start), |reporter| drive(config, context, start, reporter))
    }

    /// Readies a context for a run, and gives its handle and the reporter of that run.
    pub(crate) fn prepare(context: &mut AgentContext, start: &Start) -> (AgentHandle, Reporter) {
        context.lost_prompt |= matches!(start, Start::Prompt(_));
        context.equipment.handle.begin_run();
        (context.handle(), Reporter::under(context.equipment.inheritance.as_ref().map(|above| above.reporter.clone())))
    }

    pub(crate) fn new<F>((handle, reporter): (AgentHandle, Reporter), work: impl FnOnce(Reporter) -> F) -> Self
    where
        F: Future<Output = Arc<Outcome>> + Send + 'a,
    {
        let reader = Reader::new(reporter.clone());
        Self { reader, handle, waker: Waker::noop().clone(), state: State::Running(work(reporter).boxed()) }
    }

    /// The next event, or `None` after [`AgentEvent::End`].
    pub async fn next(&mut self) -> Option<AgentEvent> {
        std::future::poll_fn(|context| self.poll_event(context)).await
    }

    /// Drives the run to its end, whatever that is. It may have been read in part or in full before.
    pub async fn outcome(mut self) -> Outcome {
        loop {
            if let State::Ended(outcome) = self.state {
                drop(self.reader);
                return Arc::unwrap_or_clone(outcome);
            }
            self.next().await;
        }
    }

    #[inline]
    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Option<AgentEvent>> {
        if !self.waker.will_wake(context.waker()) {
            self.waker.clone_from(context.waker());
            self.handle.wake_on_cancel(&self.waker);
        }
        loop {
            self.reader.hang_up_if(|| self.handle.is_cancelled());
            if let Some(event) = ready!(self.reader.poll_event(context)) {
                return Poll::Ready(Some(event));
            }
            let State::Running(work) = &mut self.state else { return Poll::Ready(None) };
            let polled = work.as_mut().poll(context);
            let has_more = self.reader.collect(context.waker());
            match polled {
                Poll::Ready(outcome) => {
                    self.reader.finish(Some(AgentEvent::End { outcome: outcome.clone() }));
                    self.state = State::Ended(outcome);
                }
                Poll::Pending if has_more => {}
                Poll::Pending => return Poll::Pending,
            }
        }
    }
}

impl Stream for Run<'_> {
    type Item = AgentEvent;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<AgentEvent>> {
        self.get_mut().poll_event(context)
    }
}

impl<'a> IntoFuture for Run<'a> {
    type Output = Result<Outcome, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.outcome().map(|outcome| match outcome.status {
            Status::Failed(error) => Err(error),
            _ => Ok(outcome),
        }))
    }
}

impl fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("ended", &matches!(self.state, State::Ended(_))).finish_non_exhaustive()
    }
}
