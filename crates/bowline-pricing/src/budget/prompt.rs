//! An upper bound on the tokens of a prompt, without a tokenizer.
//!
//! No token is shorter than a byte, so bytes plus framing is a bound, but about four times too high. A conversation
//! only grows, though, and each reply says how large its prompt really was. So where a request repeats an earlier one
//! exactly, that part is taken at the vendor's count, and only the rest by its bytes.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use bowline_core::{Block, Content, Image, Json, Message, Role, StreamConfig};
use xxhash_rust::xxh3::xxh3_64;

/// What a vendor may add unseen: a chat template, and its instructions for tools or structured output. The most
/// that LiteLLM records is for Grok: 1,208 tokens of framing, and 1,236 for tools.
const PER_REQUEST: u64 = 2_560;
/// The framing of a block or tool definition.
const PER_BLOCK: u64 = 32;
/// The result that is made up for a call that has none.
const PER_CALL: u64 = 96;
/// At least this many of the latest requests are remembered, and at most twice as many.
const REMEMBERED: usize = 8_192;

/// Bounds prompts, and remembers their fingerprints to know them again as the start of later ones.
#[derive(Default)]
pub(super) struct PromptBounds(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

/// The part of a request that came before a reply.
struct Counted {
    fingerprint: u64,
    bound: u64,
    reported: u64,
}

impl PromptBounds {
    /// The most tokens that the prompt of `request` can be billed as.
    pub fn most_tokens(&self, request: &StreamConfig) -> u64 {
        let (mut bound, mut hasher) = preamble(request);
        let mut last = None;
        for message in request.messages.iter().filter(|message| message.role() != Role::App) {
            if let Some(reported) = reported_prompt(message, &request.model) {
                last = Some(Counted { fingerprint: hasher.finish(), bound, reported });
            }
            bound = bound.saturating_add(message_bound(message, &request.model));
            message.fingerprint().hash(&mut hasher);
        }

        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let counted = last.filter(|part| seen.contains(part.fingerprint));
        seen.insert(hasher.finish());
        counted.map_or(bound, |part| part.reported.saturating_add(bound - part.bound))
    }
}

impl Seen {
    fn contains(&self, fingerprint: u64) -> bool {
        self.newer.contains(&fingerprint) || self.older.contains(&fingerprint)
    }

    fn insert(&mut self, fingerprint: u64) {
        if self.newer.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(fingerprint);
    }
}

/// The bound and the fingerprint of all that comes before the messages.
fn preamble(request: &StreamConfig) -> (u64, DefaultHasher) {
    let mut hasher = DefaultHasher::new();
    let server = request.model_config.as_ref().map(|model| &model.base_url);
    (&request.model, server, std::mem::discriminant(&request.thinking_level)).hash(&mut hasher);

    let mut bound = PER_REQUEST;
    let mut add = |text: &[u8]| {
        xxh3_64(text).hash(&mut hasher);
        bound += text.len() as u64 + PER_BLOCK;
    };
    add(request.system_prompt.as_bytes());
    for tool in &request.tools {
        add(tool.name.as_bytes());
        add(tool.description.as_json());
        add(tool.parameters.as_json().as_bytes());
    }
    if let Some(output) = &request.output_schema {
        add(output.schema.as_json().as_bytes());
    }
    (bound, hasher)
}

/// The size of the prompt that `message` answered, if `model` wrote it and said.
fn reported_prompt(message: &Message, model: &str) -> Option<u64> {
    let reply = message.reply().filter(|reply| reply.origin.as_ref().is_none_or(|origin| origin.model == model))?;
    Some(reply.usage?.prompt_tokens()).filter(|tokens| *tokens > 0)
}

fn message_bound(message: &Message, model: &str) -> u64 {
    let content = message.blocks().iter().map(|block| PER_BLOCK + block_bound(block, model)).sum::<u64>();
    // A short signature can stand for long reasoning, which is billed again as input.
    let hidden = message.reply().and_then(|reply| reply.usage).map_or(0, |usage| usage.reasoning);
    content.saturating_add(hidden)
}

fn block_bound(block: &Block, model: &str) -> u64 {
    let opaque = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.as_bytes().len());
    match block {
        Block::Text(block) => (block.text.len() + opaque(&block.opaque)) as u64,
        Block::Reasoning(block) => (block.text.len() + opaque(&block.opaque)) as u64,
        Block::Unknown(json) => json.as_bytes().len() as u64,
        Block::Image(image) => image_bound(image, model),
        Block::ToolCall(call) => {
            let arguments = call.arguments.as_json_string().len();
            PER_CALL + (call.id.len() + call.name.len() + arguments + opaque(&call.opaque)) as u64
        }
        Block::ToolResult(result) => {
            let parts = result.content.iter().map(|part| match part {
                Content::Text(text) => 1 + text.len() as u64,
                Content::Image(image) => PER_BLOCK + image_bound(image, model),
            });
            result.call_id.len() as u64 + parts.sum::<u64>()
        }
    }
}

/// Vendors bill patches of 16 pixels square or more, and scale large images down; the most is OpenAI's 30,000 patches
/// at 1.2 tokens each. GPT-4o mini alone bills more: 2,833 plus 5,667 for each of up to eight tiles.
fn image_bound(image: &Image, model: &str) -> u64 {
    if model.contains("gpt-4o-mini") {
        return 2_833 + 8 * 5_667;
    }
    let (width, height) = image.dimensions();
    (u64::from(width) * u64::from(height) / (16 * 16)).clamp(2_560, 36_000)
}
