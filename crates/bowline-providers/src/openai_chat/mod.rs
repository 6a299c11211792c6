//! OpenAI Chat Completions, and the servers that are compatible with it.

mod calls;
mod chunk;
mod decode;
mod encode;
mod reasoning;

use bowline_core::{Error, ModelConfig, StreamConfig};

pub(crate) use decode::Events;

use crate::adapter::{Adapter, AnyDecoder, Request};
use crate::decode::Sse;
use crate::fit::{IdRule, Rules};
use crate::openai_common::IMAGES;
use crate::writer::Document;

pub(crate) struct OpenAiChat;

impl Adapter for OpenAiChat {
    fn rules(&self, _config: &StreamConfig, model: &ModelConfig) -> Rules {
        let short_ids = model.compat.is_some_and(|compat| compat.requires_short_call_ids);
        Rules {
            ids: if short_ids { IdRule::Nine } else { IdRule::UpTo(40) },
            images: IMAGES,
            unsigned_reasoning: true,
            binds_prefix: false,
            calls_need_tools: false,
        }
    }

    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
        encode::encode(request, &request.model.compat.unwrap_or_default(), body)
    }

    fn decoder(&self, request: &Request<'_>) -> AnyDecoder {
        AnyDecoder::OpenAiChat(Sse::new(Events::new(
            request.model.compat.is_some_and(|compat| compat.omits_finish_reason),
        )))
    }
}
