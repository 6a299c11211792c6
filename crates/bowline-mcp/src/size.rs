//! The limit on one message from a server.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bowline_core::{Error, ErrorKind};
use bowline_http::JsonShape;
use tokio::io::{AsyncRead, ReadBuf};

use crate::stdio::Log;

pub(crate) const LARGEST_MESSAGE: usize = 32 << 20;
/// The SDK reads a message into trees, so each JSON value counts as this many bytes more.
const VALUE_BYTES: usize = 32;

pub(crate) fn too_large() -> Error {
    over_limit("a message")
}

pub(crate) fn over_limit(what: &str) -> Error {
    let limit = format!("{} MiB, counting {VALUE_BYTES} bytes for each JSON value", LARGEST_MESSAGE >> 20);
    Error::new(ErrorKind::Malformed, format!("it sent {what} of over {limit}"))
}

/// What `piece` adds to the size of the text that `shape` has seen so far.
pub(crate) fn weigh(shape: &mut JsonShape, piece: &[u8]) -> usize {
    let before = shape.values();
    shape.read(piece);
    piece.len() + (shape.values() - before) * VALUE_BYTES
}

/// A child's output, which fails at a line of too many values. The SDK itself refuses a line of too many bytes.
pub(crate) struct Bounded<R> {
    output: R,
    line: JsonShape,
    log: Log,
}

impl<R> Bounded<R> {
    pub fn new(output: R, log: Log) -> Self {
        Self { output, line: JsonShape::default(), log }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Bounded<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.output).poll_read(cx, buffer))?;
        for piece in buffer.filled()[start..].split_inclusive(|byte| *byte == b'\n') {
            self.line.read(piece);
            if self.line.values() > LARGEST_MESSAGE / VALUE_BYTES {
                // The SDK reports any broken pipe as closed.
                self.log.note(too_large().message());
                buffer.set_filled(start);
                return Poll::Ready(Err(io::Error::other(too_large())));
            }
            if piece.ends_with(b"\n") {
                self.line = JsonShape::default();
            }
        }
        Poll::Ready(Ok(()))
    }
}
