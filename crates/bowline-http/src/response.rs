//! Response bodies.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bowline_core::{Error, ErrorKind};
use bytes::Bytes;
use futures_core::Stream;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};

use crate::failure::transport;
use crate::pool::Host;
use crate::{Alarm, http1, http2};

/// How long, and through how many bytes, [`ResponseBody::release`] looks for the end.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const DRAIN_BYTES: usize = 64 * 1024;

pub(crate) enum Exchange {
    Http1(http1::Exchange),
    Http2(http2::Exchange),
}

/// The body of a response, as a stream of chunks. It is read only as it is polled, and ends after an error.
///
/// At its end the connection returns to the pool. Dropping it earlier cancels the request.
pub struct ResponseBody {
    /// `None` after the end.
    exchange: Option<Exchange>,
    host: Arc<Host>,
    silence: Silence,
}

impl ResponseBody {
    pub(crate) fn new(exchange: Exchange, host: Arc<Host>, idle: Duration) -> Self {
        Self { exchange: Some(exchange), host, silence: Silence { limit: idle, since: None, alarm: Alarm::default() } }
    }

    /// Lends the next chunk to `read`, and gives `true`; or gives `false` at the end. Unlike the [`Stream`], this copies
    /// nothing. A chunk is what one read or one HTTP/2 frame brought, which is at most 16 KiB.
    ///
    /// # Errors
    /// When the connection breaks, or is silent for the idle limit.
    pub fn poll_read(&mut self, cx: &mut Context<'_>, read: &mut dyn FnMut(&[u8])) -> Poll<Result<bool, Error>> {
        let polled = self.poll_exchange(cx, read);
        if polled.is_ready() {
            self.silence.since = None;
            return polled;
        }
        self.silence.poll_too_long(cx).map(|()| Err(self.stall()))
    }

    /// At most `limit` bytes of the body, and whether they are the whole of it.
    ///
    /// # Errors
    /// When the connection breaks, or is silent for the idle limit.
    pub async fn read_up_to(mut self, limit: usize) -> Result<(Vec<u8>, bool), Error> {
        let mut bytes = Vec::new();
        while poll_fn(|cx| self.poll_read(cx, &mut |chunk| bytes.extend_from_slice(chunk))).await? {
            if bytes.len() > limit {
                bytes.truncate(limit);
                return Ok((bytes, false));
            }
        }
        Ok((bytes, true))
    }

    /// Says that the caller has all it wants. If the end of the body is near, the connection is kept for another
    /// request. This never waits.
    pub fn release(mut self) {
        let mut allowance = DRAIN_BYTES;
        if self.poll_drain(&mut Context::from_waker(Waker::noop()), &mut allowance).is_pending()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(timeout(DRAIN_TIME, poll_fn(move |cx| self.poll_drain(cx, &mut allowance))));
        }
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>, allowance: &mut usize) -> Poll<()> {
        while *allowance > 0 {
            let mut spend = |chunk: &[u8]| *allowance = allowance.saturating_sub(chunk.len().max(1));
            let Ok(true) = ready!(self.poll_exchange(cx, &mut spend)) else { break };
        }
        Poll::Ready(())
    }

    fn poll_exchange(&mut self, cx: &mut Context<'_>, read: &mut dyn FnMut(&[u8])) -> Poll<Result<bool, Error>> {
        let broke = |error: &(dyn std::error::Error + 'static)| {
            transport(format_args!("the response from {} broke off", self.host.origin), error)
        };
        let has_read = ready!(match &mut self.exchange {
            Some(Exchange::Http1(exchange)) => exchange.poll_read(cx, read).map_err(|error| broke(&error)),
            Some(Exchange::Http2(exchange)) => exchange.poll_read(cx, read).map_err(|error| broke(&error)),
            None => Poll::Ready(Ok(false)),
        });
        if !matches!(has_read, Ok(true)) {
            self.end(has_read.is_ok());
        }
        Poll::Ready(has_read)
    }

    #[cold]
    fn end(&mut self, whole: bool) {
        if let (Some(Exchange::Http1(exchange)), true) = (self.exchange.take(), whole)
            && let Some(socket) = exchange.into_socket()
        {
            self.host.keep(socket);
        }
    }

    #[cold]
    fn stall(&mut self) -> Error {
        // The whole connection may be dead, so a retry must not share it.
        if let Some(Exchange::Http2(exchange)) = self.exchange.take() {
            exchange.connection.retire();
        }
        Error::new(ErrorKind::Stall, format!("{} sent nothing for {:?}", self.host.origin, self.silence.limit))
    }
}

impl Stream for ResponseBody {
    type Item = Result<Bytes, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut chunk = None;
        ready!(self.poll_read(cx, &mut |bytes| chunk = Some(Bytes::copy_from_slice(bytes))))?;
        Poll::Ready(chunk.map(Ok))
    }
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

/// The idle limit.
struct Silence {
    limit: Duration,
    /// When the reader began to wait for the next chunk.
    since: Option<Instant>,
    alarm: Alarm,
}

impl Silence {
    fn poll_too_long(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let now = Instant::now();
        self.alarm.poll_until(cx, *self.since.get_or_insert(now) + self.limit, now)
    }
}
