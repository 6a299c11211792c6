//! What each vendor calls a kind of failure.

use bowline_core::{Error, ErrorKind};

pub(super) struct Names {
    pub status: u16,
    pub anthropic: &'static str,
    pub openai: &'static str,
    pub gemini: &'static str,
    pub bedrock: &'static str,
}

impl Names {
    #[rustfmt::skip]
    pub fn of(error: &Error) -> Self {
        use ErrorKind::*;
        let (status, anthropic, openai, gemini, bedrock) = match error.kind() {
            RateLimit       => (429, "rate_limit_error",      "rate_limit_exceeded",     "RESOURCE_EXHAUSTED", "ThrottlingException"),
            Overloaded      => (503, "overloaded_error",      "server_is_overloaded",    "UNAVAILABLE",        "ServiceUnavailableException"),
            Auth            => (401, "authentication_error",  "invalid_api_key",         "UNAUTHENTICATED",    "AccessDeniedException"),
            Billing         => (402, "billing_error",         "insufficient_quota",      "RESOURCE_EXHAUSTED", "ServiceQuotaExceededException"),
            ContextOverflow => (400, "invalid_request_error", "context_length_exceeded", "INVALID_ARGUMENT",   "ValidationException"),
            _               => (400, "invalid_request_error", "invalid_prompt",          "INVALID_ARGUMENT",   "ValidationException"),
        };
        Self { status: error.status().unwrap_or(status), anthropic, openai, gemini, bedrock }
    }
}

/// The message of `error`. Clients know some kinds by a vendor's wording. `overflow` gives that for the prompt's size and
/// the window.
pub(super) fn message(error: &Error, overflow: fn(u64, u64) -> String) -> String {
    let window = error.window().unwrap_or(128_000);
    let wording = match error.kind() {
        ErrorKind::ContextOverflow => overflow(error.prompt_tokens().unwrap_or(window.saturating_add(1)), window),
        ErrorKind::StaleReasoning => "Invalid `signature` in `thinking` block".into(),
        ErrorKind::ImageRefused => "This model does not support image input".into(),
        _ => return error.message().to_owned(),
    };
    format!("{wording} ({})", error.message())
}
