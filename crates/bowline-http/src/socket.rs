//! A byte stream, with or without TLS.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use rustls::ClientConnection;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

pub(crate) enum Socket {
    Plain(TcpStream),
    /// Behind a trait, because the code that drops a TLS stream is large, and would be copied to wherever a socket is
    /// dropped.
    Tls(Box<dyn Secured>),
}

pub(crate) trait Secured: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    /// The socket below, and the state of TLS on it. TLS nests, for a tunnel through a proxy that itself speaks TLS.
    fn layers(&self) -> (&Socket, &ClientConnection);
}

impl Secured for TlsStream<Socket> {
    fn layers(&self) -> (&Socket, &ClientConnection) {
        self.get_ref()
    }
}

impl Socket {
    /// Whether the handshake chose HTTP/2.
    pub fn speaks_http2(&self) -> bool {
        matches!(self, Self::Tls(stream) if stream.layers().1.alpn_protocol() == Some(b"h2"))
    }

    /// Whether the peer has neither closed nor said anything, as it must be between requests.
    ///
    /// This asks the kernel: the runtime's view is stale if it has not run since the peer closed.
    pub fn is_quiet(&self) -> bool {
        match self {
            Self::Tls(stream) => stream.layers().1.wants_read() && stream.layers().0.is_quiet(),
            Self::Plain(stream) => {
                let peeked = SockRef::from(stream).peek(&mut [MaybeUninit::uninit()]);
                peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            }
        }
    }
}

macro_rules! forward {
    ($socket:ident.$method:ident($($argument:ident),*)) => {
        match $socket.get_mut() {
            Socket::Plain(stream) => Pin::new(stream).$method($($argument),*),
            Socket::Tls(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        forward!(self.poll_write(cx, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, all: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        forward!(self.poll_write_vectored(cx, all))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        forward!(self.poll_shutdown(cx))
    }
}
