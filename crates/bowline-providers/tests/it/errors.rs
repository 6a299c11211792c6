//! How vendors' errors are told apart.

use std::time::Duration;

use bowline_core::ErrorKind::{self, Auth, Billing, ContextOverflow, InvalidRequest, Overloaded, RateLimit};
use bowline_core::{Error, Protocol, StreamEvent};
use serde_json::{Value, json};

use crate::kit::server::{Script, play};
use crate::kit::wire::{self, aws, sse, text};
use crate::kit::{ask, decode, model};

async fn error_for(script: Script) -> Error {
    play(Protocol::Anthropic, script).await.error()
}

fn saying(status: u16, message: &str) -> Script {
    Script::status(status, json!({"error": {"message": message}}))
}

fn coded(status: u16, detail: Value) -> Script {
    Script::status(status, json!({"error": detail}))
}

#[tokio::test]
async fn each_error_has_its_kind_and_says_whether_to_retry() {
    let daily = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "7s"}]);
    let cases: Vec<(Script, ErrorKind, bool)> = vec![
        (saying(429, "Reduce the length of the messages: 30,000 tokens per minute"), RateLimit, true),
        (saying(429, "You exceeded your current quota, please check your plan and billing details."), RateLimit, true),
        (Script::status(429, json!({"message": "Too many tokens per day"})), RateLimit, false),
        (coded(429, json!({"message": "Quota exceeded", "details": daily})), RateLimit, false),
        (
            coded(413, json!({"message": "Request too large for model", "code": "rate_limit_exceeded"})),
            RateLimit,
            false,
        ),
        (coded(429, json!({"type": "insufficient_quota"})), Billing, false),
        (coded(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})), Billing, false),
        (coded(402, json!({"status": "RESOURCE_EXHAUSTED"})), Billing, false),
        (saying(400, "Your credit balance is too low"), Billing, false),
        (saying(401, "No").header("x-should-retry", "true"), Auth, false),
        (Script::status(400, json!([{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}])), Auth, false),
        (saying(403, "Not in your region"), Auth, false),
        (
            saying(400, "Invalid `signature` in `thinking` block: bound to a different conversation"),
            ErrorKind::StaleReasoning,
            false,
        ),
        (saying(500, "image input is not supported - hint: provide the mmproj"), ErrorKind::ImageRefused, false),
        (saying(404, "No endpoints found that support image input"), ErrorKind::ImageRefused, false),
        (saying(400, "This model doesn't support the image content block"), ErrorKind::ImageRefused, false),
        (saying(400, "messages[1].content must be a string"), ErrorKind::ImageRefused, false),
        (saying(400, "Image input is not enabled for this model"), ErrorKind::ImageRefused, false),
        (saying(500, "this model is missing data required for image input"), ErrorKind::ImageRefused, false),
        (coded(400, json!({"code": "image_parse_error"})), ErrorKind::ImageRefused, false),
        (coded(413, json!({"type": "request_too_large"})), InvalidRequest, false),
        (saying(404, "No such model"), InvalidRequest, false),
        (saying(400, "Lock held").header("x-should-retry", "true"), InvalidRequest, false),
        (saying(429, "10 requests per day").header("x-should-retry", "true"), RateLimit, true),
        (saying(408, "Timeout"), Overloaded, true),
        (saying(529, "Overloaded").header("x-should-retry", "false"), Overloaded, false),
        (Script::status(502, "<html>Bad Gateway</html>"), Overloaded, true),
        (Script::status(520, ""), Overloaded, true),
        (
            Script::status(424, "{}").header("x-amzn-errortype", "aws#ModelStreamErrorException:http://x"),
            Overloaded,
            true,
        ),
        (coded(400, json!({"code": 1261})), ContextOverflow, false),
    ];
    for (script, kind, retryable) in cases {
        let (status, error) = (script.status, error_for(script).await);
        assert_eq!((error.kind(), error.is_retryable(), error.status()), (kind, retryable, Some(status)), "{error}");
    }
}

#[tokio::test]
async fn an_overflow_gives_the_window_and_the_prompt_size_that_it_names() {
    let (window, prompt) = (Some(8_192), Some(9_001));
    let cases = [
        ("prompt is too long: 9001 tokens > 8192 maximum", window, prompt),
        ("input length and `max_tokens` exceed context limit: 9001 + 64000 > 8192", window, prompt),
        (
            "This model's maximum context length is 8,192 tokens. However, your messages resulted in 9,001 tokens.",
            window,
            prompt,
        ),
        (
            "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9001 tokens.",
            window,
            prompt,
        ),
        ("The input token count (9001) exceeds the maximum number of tokens allowed (8192).", window, prompt),
        ("This model's maximum prompt length is 8192 but the request contains 9001 tokens.", window, prompt),
        ("request (9001 tokens) exceeds the available context size (8192 tokens)", window, prompt),
        ("Prompt contains 9001 tokens, too large for model with 8192 maximum context length", window, prompt),
        ("Cannot truncate prompt with n_keep (9001) >= n_ctx (8192)", window, prompt),
        ("Range of input length should be [1, 8192]", window, None),
        ("The model returned the following errors: Input is too long for requested model.", None, None),
    ];
    for (message, window, prompt) in cases {
        let error = error_for(saying(400, message)).await;
        assert_eq!((error.kind(), error.window(), error.prompt_tokens()), (ContextOverflow, window, prompt), "{error}");
        assert_eq!(error.message(), message);
    }
}

#[tokio::test]
async fn every_form_of_a_named_wait_is_read() {
    let busy = || saying(429, "Busy");
    let dated = |date| busy().header("date", "Mon, 04 Jan 2027 10:00:00 GMT").header("retry-after", date);
    let cases = [
        (busy().header("retry-after", "10800"), Some(10_800_000)),
        (busy().header("retry-after", "1.5"), Some(1_500)),
        (busy().header("retry-after", "9").header("retry-after-ms", "250"), Some(250)),
        (dated("Mon, 04 Jan 2027 10:00:06 GMT"), Some(6_000)),
        (dated("Mon, 04 Jan 2027 09:00:00 GMT"), Some(0)),
        (coded(429, json!({"details": [{"retryDelay": "2.5s"}]})), Some(2_500)),
        (saying(429, "Please try again in 6m1.5s. Visit our site."), Some(361_500)),
        (saying(429, "Please retry after 7 seconds."), Some(7_000)),
        (saying(429, "Try again in a moment").header("retry-after", "-1"), None),
        (busy().header("retry-after", "NaN"), None),
    ];
    for (script, milliseconds) in cases {
        assert_eq!(error_for(script).await.retry_after(), milliseconds.map(Duration::from_millis));
    }
    assert_eq!(error_for(busy().header("retry-after", "1e300")).await.retry_after(), Some(Duration::MAX));
}

#[test]
fn an_error_within_a_stream_is_classed_like_its_http_twin() {
    let bare = format!("{:#}\n", json!({"error": {"code": 429, "message": "Slow down"}}));
    let cases = [
        (Protocol::Anthropic, sse(json!({"type": "error", "error": {"type": "overloaded_error"}})), Overloaded),
        (
            Protocol::Anthropic,
            sse(json!({"type": "error", "error": {"type": "invalid_request_error"}})),
            InvalidRequest,
        ),
        (Protocol::Gemini, sse(json!({"error": {"code": 503, "status": "UNAVAILABLE"}})), Overloaded),
        (Protocol::Gemini, bare.into(), RateLimit),
        (Protocol::Bedrock, aws("throttlingException", json!({"message": "Too many tokens, please wait"})), RateLimit),
        (Protocol::Bedrock, aws("internalServerException", json!({})), Overloaded),
        (Protocol::Bedrock, aws("validationException", json!({"message": "Input is too long"})), ContextOverflow),
    ];
    for (protocol, event, kind) in cases {
        let events = wire::stream(protocol, &[text("The answer is long.")]);
        let outcome = decode(&ask(model(protocol)), events[..3].iter().chain([&event]).map(Vec::as_slice));
        assert!(outcome.events.iter().any(|event| matches!(event, StreamEvent::Text(_))));
        assert_eq!(outcome.error().kind(), kind, "{}", outcome.error());
    }
}

#[tokio::test]
async fn an_explanation_is_bounded_and_cannot_drive_a_terminal() {
    let error = error_for(saying(400, &format!("bad\u{1b}[2J\r\n{}", "é".repeat(20_000)))).await;
    assert!(error.message().starts_with("bad [2J éé") && error.message().len() < 2_010, "{error}");
}
