//! What differs between Claude models.

use serde::{Deserialize, Serialize};

use super::id::{Version, bare};

/// What a Claude model takes, on Anthropic's API, Vertex and Bedrock.
///
/// It is read from the model id. Set [`ModelConfig::claude_compat`](crate::ModelConfig::claude_compat) where the id
/// does not tell, as with an inference profile's ARN. The default describes the newest models.
///
/// ```
/// use bowline_core::{ClaudeCompat, ClaudeLadder, ModelConfig};
///
/// let mut model = ModelConfig::bedrock("us-east-1", "arn:aws:bedrock:us-east-1:1:application-inference-profile/a");
/// model.claude_compat = ClaudeCompat::from_id("claude-haiku-4-5");
/// assert_eq!(model.claude_compat.map(|claude| claude.thinking), Some(ClaudeLadder::Budget));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ClaudeCompat {
    /// How thinking is asked for.
    pub thinking: ClaudeLadder,
    /// A thinking block's signature covers all that precedes it, so the block is left out once any of that changes.
    pub binds_signatures: bool,
    /// Bedrock takes a temperature for it, while thinking is off.
    pub supports_temperature: bool,
    /// Bedrock takes cache points for it.
    pub supports_cache_points: bool,
    /// Bedrock takes cache points that last an hour.
    pub supports_hour_cache: bool,
    /// The `anthropic-version` header, or on Vertex the field `anthropic_version`.
    pub api_version: AnthropicVersion,
}

/// How a Claude model is asked to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClaudeLadder {
    /// By a token budget: up to Claude 4.5.
    Budget,
    /// By an effort other than `xhigh`: Claude 4.6.
    #[serde(rename = "adaptive_without_xhigh")]
    AdaptiveWithoutXHigh,
    /// By any effort: from Claude 4.7.
    Adaptive,
}

/// A version of Anthropic's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AnthropicVersion {
    /// `2023-06-01`, which older models need on some clouds, and which other vendors imitate.
    #[serde(rename = "2023-06-01")]
    V2023,
    /// `2026-10-21`.
    #[serde(rename = "2026-10-21")]
    V2026,
}

impl AnthropicVersion {
    /// The header's value.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V2023 => "2023-06-01",
            Self::V2026 => "2026-10-21",
        }
    }
}

const NEWEST: Version = (u32::MAX, 0);

impl Default for ClaudeCompat {
    fn default() -> Self {
        Self::of(NEWEST, false)
    }
}

impl ClaudeCompat {
    /// Reads an id in any of the forms that Anthropic, Vertex, Bedrock and gateways use. It is `None` unless the id
    /// names Claude. An id without a version counts as the newest.
    pub fn from_id(id: &str) -> Option<Self> {
        let name = canonical_id(id)?;
        let mut numbers = name.split('-').filter_map(|word| word.parse().ok());
        let version = numbers.next().map_or(NEWEST, |major| (major, numbers.next().unwrap_or(0)));
        Some(Self::of(version, name.contains("fable") || name.contains("mythos")))
    }

    /// Another vendor's model behind Anthropic's protocol: token budgets and the older API version.
    pub fn imitation() -> Self {
        Self::of((4, 5), false)
    }

    fn of(version: Version, binds_early: bool) -> Self {
        Self {
            thinking: match version {
                (4, 6) => ClaudeLadder::AdaptiveWithoutXHigh,
                _ if version < (4, 6) => ClaudeLadder::Budget,
                _ => ClaudeLadder::Adaptive,
            },
            binds_signatures: version >= if binds_early { (5, 1) } else { (5, 5) },
            supports_temperature: version < (4, 7),
            supports_cache_points: version >= (3, 7),
            supports_hour_cache: version >= (4, 5),
            api_version: if version < (4, 7) { AnthropicVersion::V2023 } else { AnthropicVersion::V2026 },
        }
    }
}

/// A Claude id as Anthropic writes it, without a cloud's prefix, a date or a revision.
pub(super) fn canonical_id(id: &str) -> Option<String> {
    let id = bare(id);
    let is_date = |word: &str| word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_digit());
    let is_revision = |word: &str| word.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let name = id[id.find("claude-")?..].split(':').next()?;
    let words: Vec<_> = name.split(['-', '.']).take_while(|word| !is_date(word) && !is_revision(word)).collect();
    Some(words.join("-"))
}

/// Whether the id names a model of another maker. An id that names none may be a gateway's alias for Claude.
pub(super) fn is_other_family(id: &str) -> bool {
    const FAMILIES: [&str; 12] =
        ["qwen", "glm", "kimi", "minimax", "deepseek", "mimo", "llama", "gemma", "stral", "gpt", "grok", "gemini"];
    let id = bare(id);
    FAMILIES.iter().any(|family| id.contains(family))
}
