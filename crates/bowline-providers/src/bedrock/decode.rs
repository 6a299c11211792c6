//! The response stream.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bowline_core::{Error, Json, Usage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::claude;
use crate::decode::{Assembler, AwsEvents, Slot, Str, check_values, json_string, malformed, parse};

/// What the open blocks hold besides their text, by block number.
#[derive(Default)]
pub(crate) struct Events(BTreeMap<u64, (Slot, Pending)>);

enum Pending {
    Signature(String),
    Redacted(Vec<u8>),
    /// A call that the server runs itself, or the result of one: the member of the block, and its fields so far.
    Served(&'static str, Map<String, Value>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BlockEvent<'a> {
    #[serde(default)]
    content_block_index: u64,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    text: Option<Str<'a>>,
    tool_use: Option<Inner<'a>>,
    reasoning_content: Option<Inner<'a>>,
    tool_result: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Inner<'a> {
    input: Option<Str<'a>>,
    text: Option<Str<'a>>,
    signature: Option<Str<'a>>,
    redacted_content: Option<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StartEvent {
    #[serde(default)]
    content_block_index: u64,
    start: Option<Start>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Start {
    tool_use: Option<Map<String, Value>>,
    tool_result: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageEvent {
    stop_reason: Option<String>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    cache_details: Option<Vec<Counts>>,
    ttl: Option<String>,
}

impl AwsEvents for Events {
    fn event(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        match name {
            "contentBlockDelta" => self.delta(parse(data)?, data, reply),
            "contentBlockStart" => self.start(parse(data)?, data, reply),
            "contentBlockStop" => {
                let closed = self.0.remove(&parse::<BlockEvent>(data)?.content_block_index);
                closed.map_or(Ok(()), |(slot, pending)| pending.close(slot, reply))
            }
            "messageStop" | "metadata" => self.message(parse(data)?, reply),
            _ => Ok(()),
        }
    }
}

impl Events {
    fn start(&mut self, event: StartEvent, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        let (member, fields) = match event.start {
            Some(Start { tool_use: Some(fields), .. }) => ("toolUse", fields),
            Some(Start { tool_result: Some(fields), .. }) => ("toolResult", fields),
            _ => return Ok(()),
        };
        let text = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
        let slot = if member == "toolUse" && text("type") != "server_tool_use" {
            reply.open_call(text("toolUseId"), text("name"))?
        } else {
            reply.grow_tree(data)?;
            let slot = reply.open_unknown()?;
            self.0.insert(event.content_block_index, (slot, Pending::Served(member, fields)));
            slot
        };
        reply.bind(event.content_block_index, slot);
        Ok(())
    }

    #[inline]
    fn delta(&mut self, event: BlockEvent<'_>, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        let (index, Some(delta)) = (event.content_block_index, event.delta) else { return Ok(()) };
        if let Some(text) = delta.text {
            let slot = reply.text_at(index)?;
            reply.append(slot, text)
        } else if let Some(call) = delta.tool_use {
            let slot = reply.bound(index).ok_or_else(|| malformed("arguments came for a call that never started"))?;
            reply.append(slot, call.input.unwrap_or_default())
        } else if let Some(reasoning) = delta.reasoning_content {
            self.reasoning(index, reasoning, reply)
        } else if let (Some(items), Some((_, Pending::Served(_, fields)))) = (delta.tool_result, self.0.get_mut(&index))
        {
            if let Value::Array(content) = fields.entry("content").or_insert_with(|| json!([])) {
                content.extend(items);
            }
            reply.grow_tree(data)
        } else {
            Ok(())
        }
    }

    fn reasoning(&mut self, index: u64, delta: Inner<'_>, reply: &mut Assembler) -> Result<(), Error> {
        let slot = reply.reasoning_at(index)?;
        if let Some(piece) = delta.signature.filter(|piece| !piece.is_empty()) {
            reply.grow(piece.len())?;
            if let (_, Pending::Signature(so_far)) =
                self.0.entry(index).or_insert((slot, Pending::Signature(String::new())))
            {
                so_far.push_str(&piece);
            }
        }
        if let Some(piece) = delta.redacted_content {
            reply.grow(piece.len())?;
            if let (_, Pending::Redacted(so_far)) = self.0.entry(index).or_insert((slot, Pending::Redacted(Vec::new())))
            {
                STANDARD.decode_vec(&*piece, so_far).map_err(|_| malformed("redacted reasoning is not base64"))?;
            }
        }
        reply.append(slot, delta.text.unwrap_or_default())
    }

    fn message(&mut self, event: MessageEvent, reply: &mut Assembler) -> Result<(), Error> {
        if let Some(word) = event.stop_reason {
            std::mem::take(&mut self.0).into_values().try_for_each(|(slot, pending)| pending.close(slot, reply))?;
            match word.as_str() {
                "malformed_model_output" | "malformed_tool_use" => {
                    reply.stop_with_error(malformed(format!("the model's reply is of no use: {word}")));
                }
                word => reply.stop(claude::stop_reason(word)),
            }
        }
        if let Some(counts) = event.usage {
            reply.set_usage(counts.into());
        }
        if reply.has_stopped() && reply.usage().is_some() {
            reply.end();
        }
        Ok(())
    }
}

impl Pending {
    fn close(self, slot: Slot, reply: &mut Assembler) -> Result<(), Error> {
        let opaque = match self {
            Self::Signature(signature) => json_string(&signature),
            Self::Redacted(bytes) => Json::from(&json!({ "redactedContent": STANDARD.encode(bytes) })),
            Self::Served(member, mut fields) => {
                if member == "toolUse" {
                    check_values(reply.content(slot))?;
                    fields.insert(
                        "input".into(),
                        serde_json::from_str(reply.content(slot)).unwrap_or_else(|_| json!({})),
                    );
                } else {
                    fields.entry("content").or_insert_with(|| json!([]));
                }
                Json::from(&json!({ member: fields }))
            }
        };
        reply.set_opaque(slot, opaque)
    }
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let cache_write = counts.cache_write_input_tokens.unwrap_or(0);
        let for_an_hour = counts.cache_details.iter().flatten().find(|part| part.ttl.as_deref() == Some("1h"));
        Self {
            input: counts.input_tokens.unwrap_or(0),
            output: counts.output_tokens.unwrap_or(0),
            cache_read: counts.cache_read_input_tokens.unwrap_or(0),
            cache_write,
            cache_write_1h: for_an_hour.and_then(|part| part.input_tokens).unwrap_or(0).min(cache_write),
            reasoning: 0,
        }
    }
}
