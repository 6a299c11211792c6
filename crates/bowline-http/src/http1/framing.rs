//! Where the body of an HTTP/1 response ends (RFC 9112, sections 6.3 and 7.1). This does no I/O.

use std::io;

/// The most bytes between two pieces of content: a chunk's size and extensions, or the trailers.
const MAX_BETWEEN: usize = 16 * 1024;

#[derive(Debug)]
pub(super) struct Framing {
    state: State,
    /// The bytes since the last content.
    between: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// Content, to the end of the body or of a chunk.
    Content {
        left: u64,
        chunked: bool,
    },
    UntilClose,
    /// The line that gives a chunk's size: `None` before its first digit.
    Size(Option<u64>),
    /// The rest of that line.
    Extensions(u64),
    /// The line break after a chunk.
    ChunkEnd,
    Trailers {
        at_line_start: bool,
    },
    Ended,
    /// The body is whole, but the connection was closed or said more.
    Spent,
    Broken(&'static str),
}

impl Framing {
    pub fn of_length(left: u64) -> Self {
        Self { state: if left == 0 { State::Ended } else { State::Content { left, chunked: false } }, between: 0 }
    }

    pub fn chunked() -> Self {
        Self { state: State::Size(None), between: 0 }
    }

    pub fn until_close() -> Self {
        Self { state: State::UntilClose, between: 0 }
    }

    /// Moves the content in `bytes` to their front, and returns it.
    pub fn read<'a>(&mut self, bytes: &'a mut [u8]) -> &'a [u8] {
        let (mut at, mut content) = (0, 0);
        while let Some(&byte) = bytes.get(at) {
            match self.state {
                State::Content { left, chunked } => {
                    let size = usize::try_from(left).unwrap_or(usize::MAX).min(bytes.len() - at);
                    bytes.copy_within(at..at + size, content);
                    self.state = match left - size as u64 {
                        0 if chunked => State::ChunkEnd,
                        0 => State::Ended,
                        left => State::Content { left, chunked },
                    };
                    (at, content, self.between) = (at + size, content + size, 0);
                }
                State::UntilClose => return bytes,
                State::Spent | State::Broken(_) => break,
                _ if self.between == MAX_BETWEEN => self.state = State::Broken("a chunk's framing is too long"),
                state => (self.state, self.between, at) = (state.after(byte), self.between + 1, at + 1),
            }
        }
        &bytes[..content]
    }

    /// Takes note that the connection was closed.
    pub fn close(&mut self) {
        let is_whole = self.state == State::UntilClose;
        self.state = if is_whole { State::Spent } else { State::Broken("the connection closed before the body's end") };
    }

    /// How the body ended, once it has.
    #[inline]
    pub fn end(&self) -> Option<io::Result<()>> {
        match self.state {
            State::Ended | State::Spent => Some(Ok(())),
            State::Broken(cause) => Some(Err(io::Error::other(cause))),
            _ => None,
        }
    }

    /// Whether the body ended with the last byte that was read, so that another response can follow.
    pub fn ended_cleanly(&self) -> bool {
        self.state == State::Ended
    }
}

impl State {
    /// The state after one byte that is not content.
    #[inline]
    fn after(self, byte: u8) -> Self {
        const BAD_SIZE: State = State::Broken("a chunk's size is malformed");
        match (self, byte) {
            (Self::Size(Some(0)) | Self::Extensions(0), b'\n') => Self::Trailers { at_line_start: true },
            (Self::Size(Some(left)) | Self::Extensions(left), b'\n') => Self::Content { left, chunked: true },
            (Self::Size(Some(size)), b'\r' | b';' | b' ' | b'\t') | (Self::Extensions(size), _) => {
                Self::Extensions(size)
            }
            (Self::Size(size), _) => match (size.unwrap_or(0).checked_mul(16), char::from(byte).to_digit(16)) {
                (Some(size), Some(digit)) => Self::Size(Some(size + u64::from(digit))),
                _ => BAD_SIZE,
            },
            (Self::ChunkEnd | Self::Trailers { .. }, b'\r') => self,
            (Self::ChunkEnd, b'\n') => Self::Size(None),
            (Self::ChunkEnd, _) => Self::Broken("a chunk is longer than its size"),
            (Self::Trailers { at_line_start: true }, b'\n') => Self::Ended,
            (Self::Trailers { .. }, _) => Self::Trailers { at_line_start: byte == b'\n' },
            _ => Self::Spent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The content, and how the body stands, which must be the same wherever the bytes are split.
    fn read(new: fn() -> Framing, bytes: &str) -> (String, State) {
        let in_pieces = |size| {
            let (mut framing, mut content) = (new(), Vec::new());
            bytes.as_bytes().to_vec().chunks_mut(size).for_each(|piece| content.extend_from_slice(framing.read(piece)));
            (String::from_utf8(content).unwrap(), framing.state)
        };
        let whole = in_pieces(bytes.len());
        (1..bytes.len().min(64)).for_each(|size| assert_eq!(in_pieces(size), whole, "in pieces of {size}"));
        whole
    }

    #[test]
    fn chunks_are_joined_and_their_framing_is_dropped() {
        let body = "3\r\na\r\n\r\n00A ;name=\"value\"\r\n0123456789\r\n0;last\r\nTrailer: 1\r\nMore: 2\r\n\r\n";
        assert_eq!(read(Framing::chunked, body), ("a\r\n0123456789".into(), State::Ended));
        assert_eq!(read(Framing::chunked, "1\r\nx\r\n0\r\n\r\nHTTP"), ("x".into(), State::Spent));
    }

    #[test]
    fn bad_framing_breaks_the_body_and_keeps_what_came_before() {
        let long = format!("1;{}", "e".repeat(MAX_BETWEEN));
        for bad in ["\r\n", "g\r\n", "-1\r\n", "0x1\r\n", "10000000000000000\r\n", &long] {
            let (content, state) = read(Framing::chunked, &format!("1\r\nx\r\n{bad}1\r\ny\r\n0\r\n\r\n"));
            assert!(content == "x" && matches!(state, State::Broken(_)), "{bad:.20}: {state:?}");
        }
        assert!(matches!(read(Framing::chunked, "1\r\nxy\r\n").1, State::Broken(_)));
    }

    #[test]
    fn a_length_ends_the_body() {
        assert_eq!(read(|| Framing::of_length(3), "abc"), ("abc".into(), State::Ended));
        assert_eq!(read(|| Framing::of_length(3), "abcd"), ("abc".into(), State::Spent));
    }

    #[test]
    fn closing_ends_only_a_body_that_has_no_other_end() {
        for (mut framing, is_whole) in
            [(Framing::until_close(), true), (Framing::chunked(), false), (Framing::of_length(9), false)]
        {
            framing.read(&mut b"1\r\nx\r\n".to_vec());
            framing.close();
            assert_eq!((framing.end().unwrap().is_ok(), framing.ended_cleanly()), (is_whole, false));
        }
    }
}
