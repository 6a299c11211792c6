//! AWS's binary event stream: its events, its exceptions, and bodies that are not one.

use bowline_core::Error;
use bowline_http::{AwsDecoder, AwsFrame};

use super::{Assembler, Decoder, check_values, malformed, not_a_stream};
use crate::failure::{self, MAX_ERROR_BODY};

/// A protocol's reader of event frames.
pub(crate) trait AwsEvents: Send {
    /// Reads one event. None comes after [`Assembler::end`].
    fn event(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error>;
}

/// The [`Decoder`] for such a protocol.
pub(crate) struct Aws<E> {
    body: Body,
    events: E,
}

enum Body {
    Unseen,
    Frames(AwsDecoder),
    Text(Vec<u8>),
}

impl<E> Aws<E> {
    pub fn new(events: E) -> Self {
        Self { body: Body::Unseen, events }
    }
}

impl<E: AwsEvents> Decoder for Aws<E> {
    fn feed(&mut self, chunk: &[u8], reply: &mut Assembler) -> Result<(), Error> {
        if let (Body::Unseen, Some(first)) = (&self.body, chunk.first()) {
            // A frame opens with its length, and no legal length has a printable first byte.
            self.body = if *first < b'\t' { Body::Frames(AwsDecoder::default()) } else { Body::Text(Vec::new()) };
        }
        match &mut self.body {
            Body::Unseen => Ok(()),
            Body::Frames(frames) => frames.feed(chunk, |frame| read(&mut self.events, &frame, reply)),
            Body::Text(text) => {
                text.extend_from_slice(chunk);
                if text.len() > MAX_ERROR_BODY { self.finish(reply) } else { Ok(()) }
            }
        }
    }

    fn finish(&mut self, _reply: &mut Assembler) -> Result<(), Error> {
        match &mut self.body {
            Body::Unseen => Ok(()),
            Body::Frames(frames) => frames.finish(),
            Body::Text(text) => Err(not_a_stream(&String::from_utf8_lossy(text))),
        }
    }
}

fn read(events: &mut impl AwsEvents, frame: &AwsFrame<'_>, reply: &mut Assembler) -> Result<(), Error> {
    if reply.has_ended() {
        return Ok(());
    }
    let data = str::from_utf8(frame.payload).map_err(|_| malformed("an event is not UTF-8"))?;
    check_values(data)?;
    if let Some(name) = frame.header(":event-type") {
        return events.event(name, data, reply);
    }
    match frame.header(":exception-type").or_else(|| frame.header(":error-code")) {
        Some(name) => Err(failure::in_stream(Some(name), frame.header(":error-message").unwrap_or(data))),
        None => Ok(()),
    }
}
