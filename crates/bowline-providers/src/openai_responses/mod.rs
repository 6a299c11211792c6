//! OpenAI Responses, without storage: the whole history goes out every time.

mod decode;
mod encode;
mod items;
mod kept;

use bowline_core::{Error, ModelConfig, StreamConfig};

pub(crate) use decode::Events;

use crate::adapter::{Adapter, AnyDecoder, Request};
use crate::decode::Sse;
use crate::fit::{IdRule, Rules};
use crate::openai_common::IMAGES;
use crate::writer::Document;

pub(crate) struct OpenAiResponses;

impl Adapter for OpenAiResponses {
    fn rules(&self, _config: &StreamConfig, _model: &ModelConfig) -> Rules {
        Rules {
            ids: IdRule::UpTo(64),
            images: IMAGES,
            unsigned_reasoning: false,
            // Reasoning after an edit is dropped by the server itself, without an error.
            binds_prefix: false,
            calls_need_tools: false,
        }
    }

    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
        encode::encode(request, &request.model.compat.unwrap_or_default(), body)
    }

    fn decoder(&self, request: &Request<'_>) -> AnyDecoder {
        AnyDecoder::OpenAiResponses(Sse::new(Events::new(request)))
    }
}
