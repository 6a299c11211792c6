//! Amazon Bedrock's ConverseStream.

mod decode;
mod encode;

use bowline_core::{Error, ModelConfig, StreamConfig};

pub(crate) use decode::Events;

use crate::adapter::{Adapter, AnyDecoder, Request};
use crate::decode::Aws;
use crate::fit::{IdRule, ImageLimits, Rules};
use crate::writer::Document;

pub(crate) struct Bedrock;

/// An image may have 3.75 MB, which is 5 MB in base64. The count is that of one message, into which turns are merged.
const IMAGES: ImageLimits =
    ImageLimits { gif: true, bytes: 5_000_000, side: 8_000, count: 20, total_bytes: 16_000_000, crowded: None };

impl Adapter for Bedrock {
    fn rules(&self, config: &StreamConfig, _model: &ModelConfig) -> Rules {
        let claude = config.claude_compat();
        Rules {
            ids: IdRule::UpTo(64),
            images: IMAGES,
            unsigned_reasoning: claude.is_none(),
            // An ARN may stand for a Claude that binds, and leaving out stale reasoning harms no other model.
            binds_prefix: claude.map_or_else(|| is_opaque(&config.model), |claude| claude.binds_signatures),
            calls_need_tools: true,
        }
    }

    fn encode(&self, request: &Request<'_>, body: &mut Document<'_>) -> Result<(), Error> {
        encode::encode(request, body)
    }

    fn decoder(&self, _request: &Request<'_>) -> AnyDecoder {
        AnyDecoder::Bedrock(Aws::new(Events::default()))
    }
}

/// Whether `id` is an ARN that does not say which model is behind it.
fn is_opaque(id: &str) -> bool {
    id.starts_with("arn:") && !id.rsplit('/').next().is_some_and(|name| name.contains('.'))
}
