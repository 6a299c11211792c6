//! How the servers that speak OpenAI's two protocols differ.

use serde::{Deserialize, Serialize};

/// The quirks of a server and model on Chat Completions or Responses.
///
/// Several servers refuse keys that they do not know, so the default sends little that is optional. Start from it or
/// from a vendor's constructor, and set fields.
///
/// ```
/// use bowline_core::{ModelConfig, OpenAiCompat, ReasoningEffortCeiling};
///
/// let mut compat = OpenAiCompat::openrouter();
/// compat.max_reasoning_effort = ReasoningEffortCeiling::XHigh;
/// let model = ModelConfig::openai_compat("https://openrouter.ai/api/v1", "x-ai/grok-4.7", "openrouter", compat);
/// assert_eq!(model.key_variables(), ["OPENROUTER_API_KEY"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct OpenAiCompat {
    /// Chat: the name of the output cap.
    pub max_tokens_field: MaxTokensField,
    /// Chat: the name of the seed.
    pub seed_field: SeedField,
    /// When the model takes a temperature.
    pub temperature: TemperatureRule,
    /// Chat: the system prompt has the role `developer`.
    pub supports_developer_role: bool,
    /// Chat: `store: false` is sent. Responses always sends it.
    pub supports_store: bool,
    /// Chat: usage is asked for with `stream_options`. On by default.
    pub supports_usage_in_streaming: bool,

    /// Chat: `reasoning_effort` is sent. Responses always sends its effort.
    pub supports_reasoning_effort: bool,
    /// The highest effort that is sent.
    pub max_reasoning_effort: ReasoningEffortCeiling,
    /// Chat: an effort may be sent together with tools. On by default.
    pub supports_effort_with_tools: bool,
    /// Chat: DeepSeek's `thinking` switch is sent, and is `disabled` for `Off`.
    pub supports_thinking_control: bool,
    /// Chat: another vendor's field that turns thinking on. It is left out for `Off`.
    pub thinking_switch: Option<ThinkingSwitch>,
    /// Chat: `reasoning_split: true` is sent, to keep reasoning out of the text.
    pub supports_reasoning_split: bool,
    /// Chat: whether reasoning goes back to the server that wrote it.
    pub reasoning_replay: ReasoningReplay,
    /// Responses: encrypted reasoning is asked for, which models that do not reason refuse. On by default.
    pub supports_encrypted_reasoning: bool,

    /// `prompt_cache_key` is sent.
    pub supports_prompt_cache_key: bool,
    /// `prompt_cache_options` and cache breakpoints are sent.
    pub supports_cache_breakpoints: bool,
    /// Chat: a top-level `cache_control` is sent, for upstreams that cache only when asked.
    pub supports_cache_control: bool,

    /// Chat: an output schema is sent as `json_schema`. Otherwise it is put in the system prompt, with
    /// `json_object`. On by default.
    pub supports_json_schema: bool,
    /// An output schema is sent with `strict: true` where it can be put in that form.
    pub supports_strict_schema: bool,
    /// Responses: Chat's `seed` and `response_format` are sent as well, as llama.cpp needs.
    pub supports_chat_fields_on_responses: bool,

    /// The most tools that one request may offer.
    pub max_tools: Option<u16>,
    /// Chat: `tool_stream: true` is sent, so that arguments arrive as they are written.
    pub supports_tool_stream: bool,
    /// Chat: call ids must be exactly nine letters or digits.
    pub requires_short_call_ids: bool,
    /// Chat: a user message may not follow a tool message, so a short assistant message is put between them.
    pub requires_assistant_after_tool_result: bool,

    /// Chat: the server never sends a finish reason, so a stream that ends cleanly counts as whole. With this set,
    /// a reply that was cut short can pass for a complete one.
    pub omits_finish_reason: bool,
    /// A 400 or 413 without a body means that the prompt is too long.
    pub empty_error_is_overflow: bool,
}

/// The highest reasoning effort that a model takes on one endpoint. Higher levels are clamped to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReasoningEffortCeiling {
    /// `high`.
    #[default]
    High,
    /// `xhigh`.
    XHigh,
    /// `max`.
    Max,
}

/// The name of the output cap on Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    /// `max_tokens`.
    MaxTokens,
    /// `max_completion_tokens`.
    MaxCompletionTokens,
}

/// The name of the seed on Chat Completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeedField {
    /// `seed`.
    Seed,
    /// `random_seed`.
    RandomSeed,
}

/// When a model takes a temperature. At other times, setting one is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TemperatureRule {
    /// At every thinking level.
    Always,
    /// Only while thinking is `Off`.
    WithoutThinking,
    /// At none.
    Never,
}

/// A vendor's own field that turns thinking on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThinkingSwitch {
    /// `enable_thinking: true`, as on Qwen.
    EnableThinking,
    /// `thinking: {"type": "enabled", "clear_thinking": false}`, as on Z.ai.
    PreservedThinking,
}

/// Whether reasoning goes back to the Chat Completions server that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningReplay {
    /// Yes, in the field that it came in.
    AsReceived,
    /// Yes, and an assistant message without any gets an empty `reasoning_content`.
    Required,
    /// No.
    Never,
}

impl Default for OpenAiCompat {
    fn default() -> Self {
        Self {
            max_tokens_field: MaxTokensField::MaxTokens,
            seed_field: SeedField::Seed,
            temperature: TemperatureRule::Always,
            supports_developer_role: false,
            supports_store: false,
            supports_usage_in_streaming: true,
            supports_reasoning_effort: false,
            max_reasoning_effort: ReasoningEffortCeiling::High,
            supports_effort_with_tools: true,
            supports_thinking_control: false,
            thinking_switch: None,
            supports_reasoning_split: false,
            reasoning_replay: ReasoningReplay::AsReceived,
            supports_encrypted_reasoning: true,
            supports_prompt_cache_key: false,
            supports_cache_breakpoints: false,
            supports_cache_control: false,
            supports_json_schema: true,
            supports_strict_schema: false,
            supports_chat_fields_on_responses: false,
            max_tools: None,
            supports_tool_stream: false,
            requires_short_call_ids: false,
            requires_assistant_after_tool_result: false,
            omits_finish_reason: false,
            empty_error_is_overflow: false,
        }
    }
}
