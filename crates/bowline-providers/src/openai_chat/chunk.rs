//! One chunk of the stream, read in place.
//!
//! A chunk nests four levels deep, and derived readers would move all that they had read up through each of them.
//! That took a third of the time for a token, so one reader fills one flat struct.

use std::fmt;

use bowline_core::Error;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::calls::Fragment;
use crate::decode::{Assembler, Few, Present, Str, unreadable};
use crate::openai_common::{Counts, Details, Loose};

/// What matters in a chunk, in its first choice and in that one's delta.
#[derive(Default)]
pub(super) struct Chunk<'a> {
    pub has_choice: bool,
    pub has_delta: bool,
    pub has_error: bool,
    pub usage: Option<Box<WireUsage>>,
    /// Why Groq's stream broke off.
    pub broke_off: Option<&'a RawValue>,
    /// The whole reply, from a gateway that only pretends to stream.
    pub message: Option<&'a RawValue>,
    pub finish_reason: Option<Str<'a>>,
    pub content: Loose<'a>,
    pub refusal: Loose<'a>,
    pub reasoning_content: Loose<'a>,
    pub reasoning: Loose<'a>,
    pub reasoning_details: Loose<'a>,
    pub tool_calls: Few<Fragment<'a>>,
}

/// A value within a chunk.
#[derive(Clone, Copy)]
pub(super) enum Level {
    Root,
    Groq,
    Choices,
    Choice,
    Delta,
}

impl<'a> Chunk<'a> {
    /// Adds what `json` holds, which is a value at `level`.
    #[inline]
    pub fn read(&mut self, level: Level, json: &'a str) -> Result<(), Error> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let read = Reader(self, level).deserialize(&mut parser).and_then(|()| parser.end());
        read.map_err(|cause| unreadable(json, &cause))
    }

    /// Whether none of the members that matter was there.
    pub fn is_blank(&self) -> bool {
        !self.has_choice && !self.has_error && self.usage.is_none() && self.broke_off.is_none()
    }
}

struct Reader<'c, 'a>(&'c mut Chunk<'a>, Level);

impl<'a> DeserializeSeed<'a> for Reader<'_, 'a> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Reader<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.1, Level::Choices) { "an array" } else { "an object" })
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<(), A::Error> {
        if !matches!(self.1, Level::Choices) {
            return Err(serde::de::Error::invalid_type(serde::de::Unexpected::Seq, &self));
        }
        self.0.has_choice = elements.next_element_seed(Reader(self.0, Level::Choice))?.is_some();
        while elements.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<(), A::Error> {
        use Level::{Choice, Choices, Delta, Groq, Root};
        let Reader(chunk, level) = self;
        chunk.has_delta |= matches!(level, Delta);
        while let Some(name) = members.next_key::<Str<'a>>()? {
            match (level, &*name) {
                (Root, "choices") => members.next_value_seed(Reader(chunk, Choices))?,
                (Root, "x_groq") => members.next_value_seed(Reader(chunk, Groq))?,
                (Choice, "delta") => members.next_value_seed(Reader(chunk, Delta))?,
                (Root | Choice | Groq, "usage") => {
                    chunk.usage = members.next_value::<Option<_>>()?.or(chunk.usage.take())
                }
                (Root | Choice, "error") => chunk.has_error |= members.next_value::<Present>()?.is_some(),
                (Groq, "error") => chunk.broke_off = members.next_value()?,
                (Choice, "message") => chunk.message = members.next_value()?,
                (Choice, "finish_reason") => chunk.finish_reason = members.next_value()?,
                (Delta, "content") => chunk.content = members.next_value()?,
                (Delta, "refusal") => chunk.refusal = members.next_value()?,
                (Delta, "reasoning_content") => chunk.reasoning_content = members.next_value()?,
                (Delta, "reasoning") => chunk.reasoning = members.next_value()?,
                (Delta, "reasoning_details") => chunk.reasoning_details = members.next_value()?,
                (Delta, "tool_calls") => chunk.tool_calls = members.next_value()?,
                _ => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

/// The members that open every chunk of a reply alike: its id, its model and so on. They are half of the stream, and
/// are read only once.
#[derive(Default)]
pub(super) struct Envelope {
    /// The length and hash of the part from the opening brace up to `"choices"`; 0 long if it cannot be skipped.
    /// A copy of it would be one more cache miss for each chunk.
    head: Option<(usize, u64)>,
}

impl Envelope {
    /// A chunk that says the same as `data`. It is a shorter one in `room` if `data` opens as the first chunk did.
    #[inline]
    pub fn strip<'a>(&mut self, data: &'a str, room: &'a mut [u8]) -> &'a str {
        let digest = |head: &str| (head.len(), xxh3_64(head.as_bytes()));
        let known = *self.head.get_or_insert_with(|| digest(Self::head_of(data).unwrap_or_default()));
        let split = data.split_at_checked(known.0).filter(|(head, _)| known.0 > 0 && digest(head) == known);
        let shorter = split.and_then(|(_, rest)| {
            let copy = room.get_mut(..=rest.len())?;
            copy[0] = b'{';
            copy[1..].copy_from_slice(rest.as_bytes());
            str::from_utf8(copy).ok()
        });
        shorter.unwrap_or(data)
    }

    #[cold]
    fn head_of(data: &str) -> Option<&str> {
        let head = &data[..data.find(r#""choices""#)?];
        // This is JSON only if the head ends between two members of the outermost object.
        let alone = format!(r#"{head}"choices":null}}"#);
        let mut chunk = Chunk::default();
        (chunk.read(Level::Root, &alone).is_ok() && chunk.is_blank()).then_some(head)
    }
}

#[derive(Deserialize)]
pub(super) struct WireUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    /// DeepSeek's and Moonshot's names for the cache reads.
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
}

impl WireUsage {
    pub fn report(self, reply: &mut Assembler) {
        let mut of_prompt = self.prompt_tokens_details.unwrap_or_default();
        of_prompt.cached_tokens = of_prompt.cached_tokens.max(self.prompt_cache_hit_tokens).max(self.cached_tokens);
        let (prompt, output, total) = (self.prompt_tokens, self.completion_tokens, self.total_tokens);
        let of_output = self.completion_tokens_details.unwrap_or_default();
        reply.set_usage(Counts { prompt, output, total, of_prompt, of_output }.usage());
    }
}
