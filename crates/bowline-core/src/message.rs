//! Messages, and what is known about a model's reply.

use std::fmt;
use std::ops::Not;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Block, Content, Json, Protocol, Text, ToolCall, ToolResult, Usage};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
    /// Tools: the results of the calls in the message before.
    Tool,
    /// The library or a hook, speaking to the model. It is sent as the user's, but is never taken for the task.
    Note,
    /// The application, for itself. It is never sent.
    App,
}

/// Why a model stopped writing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// It had finished.
    EndTurn,
    /// It waits for the results of its calls.
    ToolUse,
    /// It reached the output cap.
    MaxTokens,
    /// Its output filled the context window.
    WindowFull,
    /// The vendor paused the turn, and goes on when the reply is sent back.
    Paused,
    /// The model or a filter refused. This holds the vendor's word for it.
    Refusal(String),
    /// A reason that bowline does not know, in the vendor's word.
    Other(String),
}

/// Where a reply came from. Signed and encrypted data goes back only to an equal origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The wire protocol.
    pub protocol: Protocol,
    /// The server's host and port.
    pub host: String,
    /// The model id that was asked for.
    pub model: String,
}

/// What is known about an assistant message that a model wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// Why it stopped.
    pub stop: StopReason,
    /// The tokens that the vendor reported. `None` is unknown, not zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Where it came from. Without one, its reasoning is sent nowhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Arc<Origin>>,
    /// A fingerprint of all that preceded it in its request, for vendors that bind reasoning to that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<u64>,
}

impl Reply {
    /// A reply of unknown origin.
    pub fn new(stop: StopReason, usage: Option<Usage>) -> Self {
        Self { stop, usage, origin: None, prefix: None }
    }
}

/// One message of a conversation. It is immutable, and a clone costs a pointer.
///
/// ```
/// use bowline_core::{Message, Role};
///
/// let rule = Message::user("Never touch the public API.").pinned();
/// assert_eq!((rule.role(), rule.is_pinned()), (Role::User, true));
/// ```
#[derive(Clone)]
pub struct Message(Arc<Measured>);

#[derive(Clone)]
struct Measured {
    parts: Parts,
    tokens: usize,
    fingerprint: OnceLock<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parts {
    role: Role,
    blocks: Box<[Block]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reply: Option<Box<Reply>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    label: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pinned: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    cache_marker: bool,
}

impl Message {
    /// A message of any role and content.
    pub fn new(role: Role, blocks: impl IntoIterator<Item = Block>) -> Self {
        let blocks = blocks.into_iter().collect();
        Self::measure(Parts { role, blocks, reply: None, label: None, pinned: false, cache_marker: false })
    }

    /// The user's text.
    pub fn user(text: impl Into<Text>) -> Self {
        Self::new(Role::User, [Block::text(text)])
    }

    /// Assistant text that no model wrote, such as an example.
    pub fn assistant(text: impl Into<Text>) -> Self {
        Self::new(Role::Assistant, [Block::text(text)])
    }

    /// What a model wrote.
    pub fn from_model(blocks: impl IntoIterator<Item = Block>, reply: Reply) -> Self {
        Self::new(Role::Assistant, blocks).edit(|parts| parts.reply = Some(Box::new(reply)))
    }

    /// The results of the calls in the message before.
    pub fn tool_results(results: impl IntoIterator<Item = ToolResult>) -> Self {
        Self::new(Role::Tool, results.into_iter().map(Block::ToolResult))
    }

    /// A [`Role::Note`] for the model. The label says what kind of note it is, and is not sent.
    pub fn note(label: &str, text: impl Into<Text>) -> Self {
        Self::new(Role::Note, [Block::text(text)]).edit(|parts| parts.label = Some(label.into()))
    }

    /// A [`Role::App`] message, which is stored with the conversation and never sent.
    pub fn app(label: &str, text: impl Into<Text>) -> Self {
        Self::new(Role::App, [Block::text(text)]).edit(|parts| parts.label = Some(label.into()))
    }

    /// This message, kept word for word by every compaction.
    #[must_use]
    pub fn pinned(self) -> Self {
        self.edit(|parts| parts.pinned = true)
    }

    /// This message, with a prompt-cache marker after it where the vendor takes markers.
    #[must_use]
    pub fn with_cache_marker(self) -> Self {
        self.edit(|parts| parts.cache_marker = true)
    }

    /// This message with other content.
    #[must_use]
    pub fn with_blocks(&self, blocks: impl IntoIterator<Item = Block>) -> Self {
        let Parts { role, reply, label, pinned, cache_marker, blocks: _ } = &self.0.parts;
        let (blocks, reply, label) = (blocks.into_iter().collect(), reply.clone(), label.clone());
        Self::measure(Parts { role: *role, blocks, reply, label, pinned: *pinned, cache_marker: *cache_marker })
    }

    /// Takes the [`Origin`] off each of `messages` that `model` wrote, and says whether any had one.
    ///
    /// Their content stays, but their reasoning, signatures and item ids are no longer sent to anyone. Later replies
    /// are not affected.
    pub fn unbind(messages: &mut [Self], model: &str) -> bool {
        let mut found = false;
        for message in messages {
            if message.reply().and_then(|reply| reply.origin.as_ref()).is_some_and(|from| from.model == model.trim()) {
                *message = message.clone().edit(|parts| parts.reply.iter_mut().for_each(|reply| reply.origin = None));
                found = true;
            }
        }
        found
    }

    /// Whether it holds an image, by itself or in a result.
    pub fn has_images(&self) -> bool {
        self.blocks().iter().any(|block| matches!(block, Block::Image(_)))
            || self.results().flat_map(|result| &result.content).any(|part| matches!(part, Content::Image(_)))
    }

    /// The message with a note in place of each image, for a model that refuses them.
    #[must_use]
    pub fn without_images(&self) -> Self {
        self.with_note_for_images("[An image was left out: this model refused it.]")
    }

    /// The message with `note` in place of each image.
    #[must_use]
    pub fn with_note_for_images(&self, note: &str) -> Self {
        let note = || Text::new(note);
        let content = |part: &Content| if let Content::Image(_) = part { Content::Text(note()) } else { part.clone() };
        self.with_blocks(self.blocks().iter().map(|block| match block {
            Block::Image(_) => Block::text(note()),
            Block::ToolResult(result) => Block::ToolResult(ToolResult {
                content: result.content.iter().map(content).collect(),
                ..result.clone()
            }),
            other => other.clone(),
        }))
    }

    /// Whether this is a finished reply that says something, and calls no tool.
    pub fn is_answer(&self) -> bool {
        let speaks = |block: &Block| matches!(block, Block::Text(block) if !block.commentary && !block.text.is_blank());
        let finished = self.role() == Role::Assistant && self.reply().is_none_or(|it| it.stop == StopReason::EndTurn);
        finished && self.calls().next().is_none() && self.blocks().iter().any(speaks)
    }

    fn measure(parts: Parts) -> Self {
        let tokens = if parts.role == Role::App { 0 } else { parts.blocks.iter().map(Block::tokens).sum() };
        Self(Arc::new(Measured { parts, tokens, fingerprint: OnceLock::new() }))
    }

    /// Changes something that neither the token count nor the fingerprint depends on.
    fn edit(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        change(&mut Arc::make_mut(&mut self.0).parts);
        self
    }

    /// Who the message is from.
    pub fn role(&self) -> Role {
        self.0.parts.role
    }

    /// The content, in order.
    pub fn blocks(&self) -> &[Block] {
        &self.0.parts.blocks
    }

    /// The stop reason, usage and origin, if a model wrote the message.
    pub fn reply(&self) -> Option<&Reply> {
        self.0.parts.reply.as_deref()
    }

    /// The label of a note or of an application's message.
    pub fn label(&self) -> Option<&str> {
        self.0.parts.label.as_deref()
    }

    /// Whether compaction keeps the message word for word.
    pub fn is_pinned(&self) -> bool {
        self.0.parts.pinned
    }

    /// Whether the caller asked for a cache marker after the message.
    pub fn has_cache_marker(&self) -> bool {
        self.0.parts.cache_marker
    }

    /// The text blocks joined, leaving out commentary.
    pub fn text(&self) -> String {
        let mut texts = self.blocks().iter().filter_map(|block| match block {
            Block::Text(block) if !block.commentary => Some(block.text.to_str()),
            _ => None,
        });
        let mut joined = texts.next().unwrap_or_default().into_owned();
        joined.extend(texts);
        joined
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> + Clone {
        self.blocks().iter().filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None })
    }

    /// The tool results, in order.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> + Clone {
        self.blocks().iter().filter_map(|block| if let Block::ToolResult(result) = block { Some(result) } else { None })
    }

    /// An estimate of the tokens that the message takes in a request. It was taken when the message was made.
    pub fn tokens(&self) -> usize {
        self.0.tokens
    }

    /// A hash of the role and content, taken on first use. It is the same in every process and version.
    pub fn fingerprint(&self) -> u64 {
        *self.0.fingerprint.get_or_init(|| self.blocks().iter().fold(self.role() as u64, fingerprint))
    }

    /// Whether both are clones of one message. Unlike `==`, this never reads the content.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn fingerprint(seed: u64, block: &Block) -> u64 {
    fn opaque(json: &Option<Json>) -> &[u8] {
        json.as_ref().map_or(&[], |json| json.as_bytes())
    }
    let mix = |seed, pieces: &[&[u8]]| pieces.iter().fold(seed, |seed, piece| xxh3_64_with_seed(piece, seed));
    match block {
        Block::Text(block) => mix(seed, &[b"text", block.text.as_json(), opaque(&block.opaque)]),
        Block::Image(image) => mix(seed, &[b"image", image.base64()]),
        Block::Reasoning(block) => mix(seed, &[b"reasoning", block.text.as_json(), opaque(&block.opaque)]),
        Block::ToolCall(call) => {
            mix(seed, &[b"call", call.id.as_bytes(), call.name.as_bytes(), &call.arguments.as_json_object()])
        }
        Block::ToolResult(result) => {
            let head = mix(seed, &[b"result", result.call_id.as_bytes(), &[u8::from(result.is_error)]]);
            result.content.iter().fold(head, |seed, part| match part {
                Content::Text(text) => mix(seed, &[text.as_json()]),
                Content::Image(image) => mix(seed, &[image.base64()]),
            })
        }
        Block::Unknown(json) => mix(seed, &[b"unknown", json.as_bytes()]),
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        Self::user(text)
    }
}

impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other) || self.0.parts == other.0.parts
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Message").field(&self.role()).field(&self.blocks()).finish()
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.parts.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Parts::deserialize(deserializer).map(Self::measure)
    }
}
