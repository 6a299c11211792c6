//! One HTTP/1 exchange, in the caller's task.
//!
//! hyper sends the request and parses the head of the response. The body is then read straight from the socket: through
//! hyper, each chunk would cross a channel and a buffer of the connection's own, which with many streams open costs more
//! than decoding it.

mod framing;
mod gate;

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use http::{HeaderMap, HeaderName, Request, Response, Version, header};
use hyper::body::Body as _;
use hyper::client::conn::http1::Builder;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, ReadBuf};

use crate::body::{Body, OneFrame};
use crate::socket::Socket;
use framing::Framing;
use gate::Gate;

/// The limit on a response's head.
const MAX_HEAD: usize = 128 * 1024;
/// The most that one read takes. The buffer is on the stack, so an open stream holds none.
const READ: usize = 16 * 1024;

/// Sends `request`, and waits for the head of the response.
pub(crate) async fn send(socket: Socket, request: Request<Body>) -> io::Result<Response<Exchange>> {
    let mut wants_close = has_token(request.headers(), header::CONNECTION, "close");
    let (response, gate) = exchange_heads(socket, request).await.map_err(io::Error::other)?;
    let (head, body) = response.into_parts();
    let last_coding = tokens(&head.headers, header::TRANSFER_ENCODING).last();
    let framing = match body.size_hint().exact() {
        Some(length) => Framing::of_length(length),
        None if last_coding.is_some_and(|coding| coding.eq_ignore_ascii_case("chunked")) => Framing::chunked(),
        None => Framing::until_close(),
    };
    wants_close |= head.version != Version::HTTP_11
        || head.status.is_informational()
        || has_token(&head.headers, header::CONNECTION, "close");
    let (socket, early, is_sent) = gate.ok_or(io::ErrorKind::UnexpectedEof)?.open();
    Ok(Response::from_parts(head, Exchange { socket, early, framing, reusable: is_sent && !wants_close }))
}

async fn exchange_heads(
    socket: Socket,
    request: Request<Body>,
) -> hyper::Result<(Response<hyper::body::Incoming>, Option<Gate>)> {
    let gate = TokioIo::new(Gate::new(socket, request.body().len()));
    let (mut sender, connection) = Builder::new().max_buf_size(MAX_HEAD).handshake(gate).await?;
    let (mut connection, mut response) = (Some(connection), pin!(sender.send_request(request.map(OneFrame::from))));
    let response = poll_fn(|cx| {
        let ended = connection.as_mut().map(|connection| connection.poll_without_shutdown(cx));
        match (response.as_mut().poll(cx), ended) {
            (Poll::Pending, Some(Poll::Ready(ended))) => {
                // Dropping a connection that has ended fails the request that it did not answer.
                connection = None;
                ended?;
                response.as_mut().poll(cx)
            }
            (polled, _) => polled,
        }
    });
    let response = response.await?;
    Ok((response, connection.map(|connection| connection.into_parts().io.into_inner())))
}

fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

fn has_token(headers: &HeaderMap, name: HeaderName, wanted: &str) -> bool {
    tokens(headers, name).any(|token| token.eq_ignore_ascii_case(wanted))
}

/// An exchange whose response has begun.
pub(crate) struct Exchange {
    socket: Socket,
    framing: Framing,
    /// What arrived together with the head.
    early: Vec<u8>,
    reusable: bool,
}

impl Exchange {
    /// Lends the next content to `read`, or gives `false` at the end of the body.
    pub fn poll_read(&mut self, cx: &mut Context<'_>, read: &mut dyn FnMut(&[u8])) -> Poll<io::Result<bool>> {
        let mut lend = |content: &[u8]| (!content.is_empty()).then(|| read(content)).is_some();
        let mut has_read = lend(self.framing.read(&mut std::mem::take(&mut self.early)));
        while !has_read {
            if let Some(end) = self.framing.end() {
                return Poll::Ready(end.map(|()| false));
            }
            let mut buffer = [MaybeUninit::uninit(); READ];
            let mut buffer = ReadBuf::uninit(&mut buffer);
            ready!(Pin::new(&mut self.socket).poll_read(cx, &mut buffer))?;
            match buffer.filled_mut() {
                [] => self.framing.close(),
                bytes => has_read = lend(self.framing.read(bytes)),
            }
        }
        Poll::Ready(Ok(true))
    }

    /// The socket, if both messages are complete and it may carry another exchange.
    pub fn into_socket(self) -> Option<Socket> {
        (self.reusable && self.framing.ended_cleanly()).then_some(self.socket)
    }
}
