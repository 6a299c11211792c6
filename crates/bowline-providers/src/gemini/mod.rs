//! Gemini's `streamGenerateContent`, on Google's API and on Vertex.
//!
//! The opaque data of a block is its `thoughtSignature`, as a JSON string.

mod decode;
mod encode;
mod repeat;

use bowline_core::{Error, ModelConfig, StreamConfig};

pub(crate) use decode::Events;

use crate::adapter::{Adapter, AnyDecoder, Request};
use crate::decode::Sse;
use crate::fit::{IdRule, ImageLimits, Rules};
use crate::writer::Document;

pub(crate) struct Gemini;

/// Vertex takes 7 MB for an image, and 20 MB is the lowest limit known for a request. Large images are scaled down.
const IMAGES: ImageLimits =
    ImageLimits { gif: false, bytes: 9_300_000, side: u32::MAX, count: 900, total_bytes: 18_000_000, crowded: None };

impl Adapter for Gemini {
    fn rules(&self, _config: &StreamConfig, _model: &ModelConfig) -> Rules {
        Rules {
            ids: IdRule::UpTo(128),
            images: IMAGES,
            unsigned_reasoning: false,
            binds_prefix: false,
            calls_need_tools: false,
        }
    }

    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
        encode::encode(request, body)
    }

    fn decoder(&self, _request: &Request<'_>) -> AnyDecoder {
        AnyDecoder::Gemini(Sse::new(Events::default()))
    }
}
