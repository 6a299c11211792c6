//! Decoding without HTTP.

use bowline_core::{Error, StreamConfig, StreamEvent};

use crate::encode::{Prepared, prepare};
use crate::failure::Secrets;

/// Decodes `chunks` as the body of a successful response to `config`, and passes on each event as the provider's
/// stream would yield it. For benchmarks and fuzzing; it is not covered by semantic versioning.
///
/// # Errors
/// Those of the provider's stream.
#[doc(hidden)]
pub fn decode_response<'a>(
    config: &StreamConfig,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    mut on_event: impl FnMut(StreamEvent),
) -> Result<(), Error> {
    let Prepared { mut decoder, mut reply, .. } = prepare(config)?;
    let mut chunks = chunks.into_iter();
    let failure = loop {
        let chunk = chunks.next();
        let outcome = match chunk {
            Some(chunk) => decoder.get().feed(chunk, &mut reply),
            None => decoder.get().finish(&mut reply),
        };
        std::iter::from_fn(|| reply.next_event()).for_each(&mut on_event);
        if outcome.is_err() || chunk.is_none() || reply.has_ended() {
            break outcome.err();
        }
    };
    on_event(StreamEvent::Done(reply.finish(failure).map_err(|error| Secrets::default().scrub(error))?));
    Ok(())
}
