//! The response stream.

use std::collections::BTreeMap;

use bowline_core::{Error, Json, StopReason, Usage};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::decode::{Assembler, Present, Slot, SseEvents, Str, check_values, json_string, malformed, parse};
use crate::{claude, failure};

/// What the open blocks hold besides their text, by block number.
#[derive(Default)]
pub(crate) struct Events(BTreeMap<u64, Extras>);

#[derive(Default)]
struct Extras {
    /// The opening `input` of a call, which stands if no delta follows.
    input: Option<String>,
    /// A block of an unknown kind, whose `input` may also come in deltas.
    unknown: Option<Json>,
    citations: Vec<Json>,
}

#[derive(Deserialize)]
struct Untyped<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Str<'a>>,
    error: Present,
}

#[derive(Deserialize)]
struct BlockEvent<'a> {
    #[serde(default)]
    index: u64,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    content_block: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    text: Option<Str<'a>>,
    thinking: Option<Str<'a>>,
    partial_json: Option<Str<'a>>,
    signature: Option<Str<'a>>,
    citation: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Opening<'a> {
    text: Option<Str<'a>>,
    thinking: Option<Str<'a>>,
    signature: Option<Str<'a>>,
    id: Option<Str<'a>>,
    name: Option<Str<'a>>,
    input: Option<&'a RawValue>,
    caller: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct MessageEvent {
    message: Option<Box<MessageEvent>>,
    delta: Option<Ending>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Ending {
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    ephemeral_1h_input_tokens: Option<u64>,
    thinking_tokens: Option<u64>,
}

impl SseEvents for Events {
    fn event(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        if !matches!(name, "" | "message") {
            return self.named(name, data, reply);
        }
        // Some gateways drop the names of events, and some add OpenAI's last one.
        if data.trim() == "[DONE]" {
            reply.end();
            return Ok(());
        }
        let Untyped { kind, error } = parse(data)?;
        self.named(if error.is_some() { "error" } else { kind.as_deref().unwrap_or_default() }, data, reply)
    }
}

impl Events {
    #[inline]
    fn named(&mut self, name: &str, data: &str, reply: &mut Assembler) -> Result<(), Error> {
        match name {
            "content_block_delta" => self.delta(parse(data)?, reply),
            "content_block_start" => self.start(&parse(data)?, reply),
            "content_block_stop" => self.stop(parse::<BlockEvent>(data)?.index, reply),
            "message_start" | "message_delta" => self.message(parse(data)?, reply),
            "message_stop" => {
                reply.end();
                Ok(())
            }
            "error" => Err(failure::in_stream(None, data)),
            _ => Ok(()),
        }
    }

    fn start(&mut self, event: &BlockEvent<'_>, reply: &mut Assembler) -> Result<(), Error> {
        let Some(raw) = event.content_block else { return Err(malformed("a block starts without its content")) };
        let slot = match parse::<Untyped>(raw.get())?.kind.as_deref() {
            Some(kind @ ("text" | "thinking" | "tool_use")) => {
                self.open(kind, event.index, parse(raw.get())?, reply)?
            }
            Some("redacted_thinking") => {
                let slot = reply.open_reasoning()?;
                reply.set_opaque(slot, raw.into())?;
                slot
            }
            _ => {
                let (slot, json) = (reply.open_unknown()?, Json::from(raw));
                reply.set_opaque(slot, json.clone())?;
                self.extras(event.index).unknown = Some(json);
                slot
            }
        };
        reply.bind(event.index, slot);
        Ok(())
    }

    fn open(&mut self, kind: &str, index: u64, block: Opening<'_>, reply: &mut Assembler) -> Result<Slot, Error> {
        let slot = match kind {
            "text" => reply.open_text(false)?,
            "thinking" => reply.open_reasoning()?,
            _ => reply.open_call(&block.id.unwrap_or_default(), &block.name.unwrap_or_default())?,
        };
        reply.append(slot, block.text.or(block.thinking).unwrap_or_default())?;
        sign(slot, block.signature, reply)?;
        if let Some(caller) = block.caller {
            reply.set_opaque(slot, caller.into())?;
        }
        if let Some(input) = block.input.map(RawValue::get).filter(|input| *input != "{}") {
            reply.grow(input.len())?;
            self.extras(index).input = Some(input.to_owned());
        }
        Ok(slot)
    }

    #[inline]
    fn delta(&mut self, event: BlockEvent<'_>, reply: &mut Assembler) -> Result<(), Error> {
        let Some(delta) = event.delta else { return Ok(()) };
        let slot = reply.bound(event.index).ok_or_else(|| malformed("a delta came for a block that never started"))?;
        if let Some(piece) = delta.text.or(delta.partial_json).or(delta.thinking) {
            reply.append(slot, piece)?;
        }
        if let Some(citation) = delta.citation {
            reply.grow(citation.get().len() + size_of::<Json>())?;
            self.extras(event.index).citations.push(citation.into());
        }
        sign(slot, delta.signature, reply)
    }

    fn extras(&mut self, index: u64) -> &mut Extras {
        self.0.entry(index).or_default()
    }

    fn stop(&mut self, index: u64, reply: &mut Assembler) -> Result<(), Error> {
        let Some((slot, Extras { input, unknown, citations })) = reply.bound(index).zip(self.0.remove(&index)) else {
            return Ok(());
        };
        if let Some(input) = input.filter(|_| reply.content(slot).is_empty()) {
            reply.append(slot, input)?;
        }
        if !citations.is_empty() {
            let list = format!("[{}]", citations.iter().map(Json::as_str).collect::<Vec<_>>().join(","));
            reply.set_opaque(slot, parse::<&RawValue>(&list)?.into())?;
        }
        if let Some(opening) = unknown
            && let Ok(input) = check_values(reply.content(slot)).map(|()| serde_json::from_str(reply.content(slot)))?
            && let Value::Object(mut block) = parse(opening.as_str())?
        {
            block.insert("input".into(), input);
            reply.set_opaque(slot, Json::from(&Value::Object(block)))?;
        }
        Ok(())
    }

    fn message(&mut self, event: MessageEvent, reply: &mut Assembler) -> Result<(), Error> {
        if let Some(counts) = event.usage.or(event.message.and_then(|message| message.usage)) {
            reply.set_usage(counts.over(reply.usage().unwrap_or_default()));
        }
        let Some(Ending { stop_reason: Some(word), stop_details }) = event.delta else { return Ok(()) };
        while let Some((&unclosed, _)) = self.0.first_key_value() {
            self.stop(unclosed, reply)?;
        }
        reply.stop(match (claude::stop_reason(&word), stop_details["category"].as_str()) {
            (StopReason::Refusal(word), Some(category)) => StopReason::Refusal(format!("{word}: {category}")),
            (reason, _) => reason,
        });
        Ok(())
    }
}

#[inline]
fn sign(slot: Slot, signature: Option<Str<'_>>, reply: &mut Assembler) -> Result<(), Error> {
    signature
        .filter(|signature| !signature.is_empty())
        .map_or(Ok(()), |text| reply.set_opaque(slot, json_string(&text)))
}

impl Counts {
    /// The counts are running totals, so each replaces the earlier one.
    fn over(self, earlier: Usage) -> Usage {
        let mut prompt = [self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens];
        // Some gateways close with zeros for the whole prompt, which they counted before.
        if prompt.iter().flatten().all(|count| *count == 0) {
            prompt = [None; 3];
        }
        let [input, cache_read, cache_write] = prompt;
        let cache_write = cache_write.unwrap_or(earlier.cache_write);
        let for_an_hour = self.cache_creation.and_then(|details| details.ephemeral_1h_input_tokens);
        let reasoning = self.output_tokens_details.and_then(|details| details.thinking_tokens);
        Usage {
            input: input.unwrap_or(earlier.input),
            output: self.output_tokens.unwrap_or(earlier.output),
            cache_read: cache_read.unwrap_or(earlier.cache_read),
            cache_write,
            cache_write_1h: for_an_hour.unwrap_or(0).max(earlier.cache_write_1h).min(cache_write),
            reasoning: reasoning.unwrap_or(earlier.reasoning),
        }
    }
}
