//! The one driver: it sends a request, and pulls the response through a decoder in the caller's task.

mod attempt;
mod progress;

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bowline_core::{Error, StreamEvent};
use bowline_http::ResponseBody;
use futures_util::Stream;
use futures_util::future::BoxFuture;

pub(crate) use attempt::Attempt;
use progress::Progress;

use crate::adapter::AnyDecoder;
use crate::decode::Assembler;
use crate::failure::Secrets;

/// What a delta touches is held in place where it can be: with many streams open, each pointer is a cache miss.
pub(crate) struct Driver {
    state: State,
    decoder: AnyDecoder,
    reply: Assembler,
    progress: Progress,
    secrets: Secrets,
}

enum State {
    /// The future owns the request, so its body is freed once the response begins.
    Sending(BoxFuture<'static, Result<(ResponseBody, Secrets), Error>>),
    Reading(ResponseBody),
    /// With the last item, until that is taken.
    Over(Option<Result<StreamEvent, Error>>),
}

impl Driver {
    pub fn new(attempt: Attempt, decoder: AnyDecoder, reply: Assembler) -> Self {
        let progress = Progress::new(attempt.timeouts.finite().no_progress);
        let state = State::Sending(Box::pin(attempt.send()));
        Self { state, decoder, reply, progress, secrets: Secrets::default() }
    }

    /// Decodes some more of the body. `Ok(true)` means that reading is over.
    #[inline]
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool, Error>> {
        let State::Reading(body) = &mut self.state else { return Poll::Ready(Ok(true)) };
        let (before, mut fed) = (self.reply.progress(), Ok(()));
        match body.poll_read(cx, &mut |chunk| fed = self.decoder.get().feed(chunk, &mut self.reply))? {
            Poll::Ready(true) => fed?,
            Poll::Ready(false) => return Poll::Ready(self.decoder.get().finish(&mut self.reply).map(|()| true)),
            Poll::Pending => return self.progress.poll_stalled(cx, &self.reply).map(Err),
        }
        // The time that the caller takes over events is not the server's.
        if self.reply.progress() == before && !self.reply.has_events() && !self.reply.has_ended() {
            self.progress.check(&self.reply)?;
        }
        Poll::Ready(Ok(self.reply.has_ended()))
    }

    #[cold]
    fn conclude(&mut self, failure: Option<Error>) {
        let last = self.reply.finish(failure).map(StreamEvent::Done).map_err(|error| self.secrets.scrub(error));
        let ended = self.reply.has_ended();
        if let (State::Reading(body), true) = (std::mem::replace(&mut self.state, State::Over(Some(last))), ended) {
            body.release();
        }
    }
}

impl Stream for Driver {
    type Item = Result<StreamEvent, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            if let Some(event) = this.reply.next_event() {
                return Poll::Ready(Some(Ok(event)));
            }
            match &mut this.state {
                State::Reading(_) => match ready!(this.poll_read(cx)) {
                    Ok(false) => {}
                    over => this.conclude(over.err()),
                },
                State::Sending(sending) => match ready!(sending.as_mut().poll(cx)) {
                    Ok((body, secrets)) => (this.state, this.secrets) = (State::Reading(body), secrets),
                    Err(error) => this.state = State::Over(Some(Err(error))),
                },
                State::Over(last) => return Poll::Ready(last.take()),
            }
        }
    }
}
