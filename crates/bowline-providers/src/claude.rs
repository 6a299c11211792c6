//! What Claude wants on Anthropic's API and on Bedrock alike: cache markers, and a thinking setting that fits.

use bowline_core::{ClaudeCompat, ClaudeThinking, Error, Json, StopReason};

use crate::adapter::{Request, refuse};
use crate::fit::{History, Part, Speaker};
use crate::writer::Writer;

const LEAST_BUDGET: u32 = 1_024;

/// The turns that get a cache marker. The last of the four that vendors allow ends the system prompt or the tools.
///
/// They are the final turn, which the next request will read; the turn that ended the previous request, so that its
/// entry is found however many blocks came since; and the caller's latest, or else the first turn, which outlives
/// compaction.
pub(crate) fn marked_turns(history: &History<'_>) -> [Option<usize>; 3] {
    let turns = &history.turns;
    let last = turns.len().checked_sub(1);
    let previous = turns.iter().rposition(|turn| turn.speaker == Speaker::Assistant).and_then(|at| at.checked_sub(1));
    let callers = (0..turns.len()).rfind(|at| turns[*at].marked && ![last, previous].contains(&Some(*at)));
    [last, previous, callers.or(Some(0))]
}

/// The thinking setting, which must agree with the output cap. A model that is not Claude gets none.
pub(crate) fn thinking(request: &Request<'_>, claude: Option<&ClaudeCompat>) -> Result<Option<ClaudeThinking>, Error> {
    let (level, max_tokens) = (request.config.thinking_level, request.max_tokens);
    let setting = claude.map_or_else(|| level.unsupported(), |claude| level.for_claude(claude.thinking));
    let Some(ClaudeThinking::Budget(budget)) = setting else { return Ok(setting) };
    let budget = request.fit_budget(budget, LEAST_BUDGET);
    if budget >= max_tokens {
        return Err(refuse(format!(
            "`max_tokens` is {max_tokens}, but `thinking_level` {level} needs more than {budget} on this model"
        )));
    }
    if continues_unthinking_turn(request.history) {
        tracing::warn!("thinking is off for this request: its tool calls began without this model's thinking");
        return Ok(None);
    }
    Ok(Some(ClaudeThinking::Budget(budget)))
}

/// The value of the field `thinking`.
pub(crate) fn write_thinking(out: &mut Writer, setting: ClaudeThinking, summarized: bool) -> &mut Writer {
    match setting {
        ClaudeThinking::Budget(budget) => out.raw(r#"{"type":"enabled","budget_tokens":"#).value(&budget).raw("}"),
        ClaudeThinking::Effort(_) if summarized => out.raw(r#"{"type":"adaptive","display":"summarized"}"#),
        ClaudeThinking::Effort(_) => out.raw(r#"{"type":"adaptive"}"#),
    }
}

/// With a budget, a running tool loop must have opened with a thinking block. One that another model began has none.
fn continues_unthinking_turn(history: &History<'_>) -> bool {
    let turns = &history.turns;
    let is_prompt =
        |at: usize| turns[at].speaker == Speaker::User && (at == 0 || turns[at - 1].speaker != Speaker::Tools);
    let since_prompt = &turns[(0..turns.len()).rfind(|at| is_prompt(*at)).unwrap_or(0)..];
    let opening = since_prompt.iter().find(|turn| turn.speaker == Speaker::Assistant);
    opening.is_some_and(|turn| !matches!(history.parts(turn), [Part::Reasoning(_), ..]))
}

/// Reasoning keeps its signature as a JSON string. Redacted reasoning keeps the vendor's whole object.
pub(crate) fn is_signature(opaque: &Json) -> bool {
    opaque.as_bytes().starts_with(b"\"")
}

pub(crate) fn stop_reason(word: &str) -> StopReason {
    match word {
        "end_turn" | "stop_sequence" => StopReason::EndTurn,
        "tool_use" => StopReason::ToolUse,
        "max_tokens" => StopReason::MaxTokens,
        "model_context_window_exceeded" => StopReason::WindowFull,
        "pause_turn" => StopReason::Paused,
        "refusal" | "guardrail_intervened" | "content_filtered" => StopReason::Refusal(word.into()),
        _ => StopReason::Other(word.into()),
    }
}
