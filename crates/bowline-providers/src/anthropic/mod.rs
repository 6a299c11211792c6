//! Anthropic Messages, on Anthropic's API and on Vertex.

mod decode;
mod encode;

use bowline_core::{Endpoint, Error, ModelConfig, StreamConfig};

pub(crate) use decode::Events;

use crate::adapter::{Adapter, AnyDecoder, Request};
use crate::decode::Sse;
use crate::fit::{IdRule, ImageLimits, Rules};
use crate::writer::Document;

pub(crate) struct Anthropic;

/// The lowest figures among the models and clouds that speak the protocol.
const IMAGES: ImageLimits = ImageLimits {
    gif: true,
    bytes: 10_000_000,
    side: 8_000,
    count: 100,
    total_bytes: 24_000_000,
    crowded: Some((20, 2_000)),
};

impl Adapter for Anthropic {
    fn rules(&self, config: &StreamConfig, model: &ModelConfig) -> Rules {
        Rules {
            ids: IdRule::UpTo(64),
            images: if on_vertex(model) { ImageLimits { bytes: 5_000_000, ..IMAGES } } else { IMAGES },
            unsigned_reasoning: false,
            binds_prefix: config.claude_compat().unwrap_or_default().binds_signatures,
            calls_need_tools: true,
        }
    }

    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
        encode::encode(request, body)
    }

    fn header(&self, request: &Request<'_>) -> Option<(&'static str, &'static str)> {
        let version = || request.config.claude_compat().unwrap_or_default().api_version.as_str();
        (!on_vertex(request.model)).then(|| ("anthropic-version", version()))
    }

    fn decoder(&self, _request: &Request<'_>) -> AnyDecoder {
        AnyDecoder::Anthropic(Sse::new(Events::default()))
    }
}

fn on_vertex(model: &ModelConfig) -> bool {
    matches!(model.endpoint, Endpoint::Vertex { .. })
}
