//! HTTP/2 connections, each shared by as many requests as its server allows.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use h2::client::{Builder, SendRequest};
use h2::{Reason, RecvStream};
use http::{Request, Response, header};

use crate::body::{Body, Unsent};
use crate::socket::Socket;

/// What a server may send on one stream ahead of its reader.
const STREAM_WINDOW: u32 = 1 << 20;
/// The largest there is, so that readers who pause never hold up the others. Each stream's window bounds memory.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const MAX_HEAD: u32 = 128 * 1024;

/// A handle to a connection. The pool holds one and each request another, which is how streams are counted.
#[derive(Clone)]
pub(crate) struct Connection(Arc<Shared>);

struct Shared {
    sender: SendRequest<Unsent>,
    retired: AtomicBool,
}

impl Connection {
    /// Starts the connection's task, once the server has said how many streams it allows.
    pub async fn open(socket: Socket) -> Result<Self, h2::Error> {
        let (sender, mut connection) = Builder::new()
            .initial_max_send_streams(0)
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(MAX_HEAD)
            .enable_push(false)
            .handshake(socket)
            .await?;
        poll_fn(|cx| match Pin::new(&mut connection).poll(cx) {
            Poll::Ready(end) => Poll::Ready(end.and(Err(Reason::REFUSED_STREAM.into()))),
            Poll::Pending if sender.current_max_send_streams() > 0 => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
        })
        .await?;
        // It ends when the last handle and stream are gone. A failure reaches the streams.
        tokio::spawn(connection);
        Ok(Self(Arc::new(Shared { sender, retired: AtomicBool::new(false) })))
    }

    pub fn max_streams(&self) -> usize {
        self.0.sender.current_max_send_streams()
    }

    /// The requests that hold a handle, given that this one is the pool's.
    pub fn streams(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Whether it takes new requests: it has not failed, stalled or been told to go away.
    pub fn is_usable(&self) -> bool {
        let ready = self.0.sender.clone().poll_ready(&mut Context::from_waker(std::task::Waker::noop()));
        !self.0.retired.load(Ordering::Relaxed) && matches!(ready, Poll::Ready(Ok(())))
    }

    /// Keeps new requests away. Those under way go on.
    pub fn retire(&self) {
        self.0.retired.store(true, Ordering::Relaxed);
    }

    /// Sends `request`, and waits for the head of the response.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Exchange>, Failure> {
        let (mut head, body) = request.into_parts();
        for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::UPGRADE] {
            head.headers.remove(name);
        }
        head.version = http::Version::HTTP_2;
        let opened = self.0.sender.clone().send_request(Request::from_parts(head, ()), body.is_empty());
        let (response, mut upload) = opened.map_err(|error| Failure { error, untouched: true })?;
        if !body.is_empty() {
            // This queues the shared chunks, and fails only on a stream that has ended, which `response` reports.
            let _ = upload.send_data(body.into(), true);
        }
        let response = response.await.map_err(|error| {
            // A stream gets the server's GOAWAY as its error only when it lies past the last one that was taken up.
            let untouched = error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM));
            Failure { error, untouched }
        })?;
        Ok(response.map(|body| Exchange { body, connection: self.clone() }))
    }
}

/// Why a request got no response.
pub(crate) struct Failure {
    pub error: h2::Error,
    /// The server certainly did not act on it.
    pub untouched: bool,
}

/// An exchange whose response has begun.
pub(crate) struct Exchange {
    body: RecvStream,
    pub connection: Connection,
}

impl Exchange {
    /// Lends the next content to `read`, or gives `false` at the end of the body.
    pub fn poll_read(&mut self, cx: &mut Context<'_>, read: &mut dyn FnMut(&[u8])) -> Poll<Result<bool, h2::Error>> {
        let Some(chunk) = ready!(self.body.poll_data(cx)?) else { return Poll::Ready(Ok(false)) };
        self.body.flow_control().release_capacity(chunk.len())?;
        read(&chunk);
        Poll::Ready(Ok(true))
    }
}
