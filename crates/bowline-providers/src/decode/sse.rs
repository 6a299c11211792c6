//! What the protocols that use server-sent events share.

use bowline_core::{Error, ErrorKind};
use bowline_http::{SseDecoder, SseEvent};

use super::{Assembler, Decoder, check_values, not_a_stream};
use crate::failure;

/// A protocol's reader of server-sent events.
pub(crate) trait SseEvents: Send {
    /// Reads one event, whose `data` is not blank. None comes after [`Assembler::end`].
    fn event(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error>;

    /// The body has ended cleanly, after at least one event and without [`Assembler::end`].
    fn end_of_body(&mut self, _reply: &mut Assembler) -> Result<(), Error> {
        Ok(())
    }
}

/// The [`Decoder`] for such a protocol.
pub(crate) struct Sse<E> {
    framing: SseDecoder,
    reader: Reader<E>,
}

struct Reader<E> {
    events: E,
    started: bool,
    /// The first text that was no event. If no event comes at all, it says what the server is instead.
    stray: Option<String>,
}

impl<E> Sse<E> {
    pub fn new(events: E) -> Self {
        Self { framing: SseDecoder::default(), reader: Reader { events, started: false, stray: None } }
    }
}

impl<E: SseEvents> Reader<E> {
    #[inline]
    fn read(&mut self, event: SseEvent<'_>, reply: &mut Assembler) -> Result<(), Error> {
        match event {
            _ if reply.has_ended() => Ok(()),
            SseEvent::Data { data, .. } if data.trim_ascii_start().is_empty() => Ok(()),
            SseEvent::Data { name, data } => {
                self.started = true;
                check_values(data)?;
                self.events.event(name, data, reply)
            }
            SseEvent::Stray(text) => {
                if !self.started {
                    self.stray.get_or_insert_with(|| text.to_owned());
                }
                failure::if_error(text).map_or(Ok(()), Err)
            }
        }
    }
}

impl<E: SseEvents> Decoder for Sse<E> {
    fn feed(&mut self, chunk: &[u8], reply: &mut Assembler) -> Result<(), Error> {
        self.framing.feed(chunk, |event| self.reader.read(event, reply))
    }

    fn finish(&mut self, reply: &mut Assembler) -> Result<(), Error> {
        match self.framing.finish(|event| self.reader.read(event, reply)) {
            // The last event had no terminator, so one that cannot be read was cut.
            Err(error) if error.kind() == ErrorKind::Malformed => Ok(()),
            Err(error) => Err(error),
            Ok(()) if reply.has_ended() => Ok(()),
            Ok(()) if self.reader.started => self.reader.events.end_of_body(reply),
            Ok(()) => {
                self.reader.stray.as_deref().filter(|text| !is_cut_field(text)).map(not_a_stream).map_or(Ok(()), Err)
            }
        }
    }
}

/// Whether `text` is the start of a stream that was cut within its first word.
fn is_cut_field(text: &str) -> bool {
    ["data", "event"].iter().any(|field| field.starts_with(text))
}
