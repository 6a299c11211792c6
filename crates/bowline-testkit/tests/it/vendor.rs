//! The loopback vendors, read by the real provider on every protocol.

use std::time::Duration;

use bowline_core::{Block, Error, ErrorKind, Message, Protocol, StopReason, StreamEvent, ThinkingLevel, Usage};
use bowline_providers::HttpProvider;
use bowline_testkit::{LoopbackVendor, ScriptedReply, assert_keeps_prefix};
use serde_json::{Value, json};

use crate::support::*;

async fn stream(protocol: Protocol, reply: ScriptedReply) -> Vec<Result<StreamEvent, Error>> {
    let vendor = LoopbackVendor::start(protocol, [reply]).await.unwrap();
    let mut model = vendor.model();
    model.timeouts.idle = Duration::from_millis(300);
    events(&HttpProvider::new(), &request(model)).await
}

async fn read(protocol: Protocol, reply: ScriptedReply) -> Result<Message, Error> {
    outcome(&stream(protocol, reply).await)
}

fn texts(events: &[Result<StreamEvent, Error>]) -> Vec<&str> {
    let texts = events.iter().flatten().filter_map(|event| match event {
        StreamEvent::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

#[tokio::test]
async fn reasoning_text_calls_and_usage_arrive_as_scripted() {
    let usage = Usage { input: 11, output: 22, cache_read: 33, ..Usage::default() };
    let arguments = [json!({"city": "北京 \"🦀\""}), json!({})];
    let reply = ScriptedReply::reasoning("Two cities.").and_text("Let me\nlook: größe").with_usage(usage);
    let reply = reply.and_call("weather", arguments[0].clone()).and_call("ping", arguments[1].clone());
    for protocol in PROTOCOLS {
        let events = stream(protocol, reply.clone()).await;
        assert_eq!(texts(&events), ["Let ", "me\nlook:", " ", "größe"], "{protocol}");
        let message = outcome(&events).unwrap();
        let [Block::Reasoning(thought), Block::Text(_), Block::ToolCall(first), Block::ToolCall(second)] =
            message.blocks()
        else {
            panic!("{protocol}: {message:?}")
        };
        assert_eq!((&*thought.text.to_str(), &*message.text()), ("Two cities.", "Let me\nlook: größe"), "{protocol}");
        assert_eq!([&first.name, &second.name], ["weather", "ping"]);
        assert_eq!([first, second].map(|call| call.arguments.as_str().parse::<Value>().unwrap()), arguments);
        assert_ne!(first.id, second.id);
        let reply = message.reply().unwrap();
        assert_eq!((&reply.stop, reply.usage), (&StopReason::ToolUse, Some(usage)), "{protocol}");
    }
}

#[tokio::test]
async fn each_protocol_carries_the_counts_that_it_has_fields_for() {
    let usage = Usage { input: 1, output: 20, cache_read: 300, cache_write: 50, cache_write_1h: 6, reasoning: 7 };
    for protocol in PROTOCOLS {
        let expected = match protocol {
            Protocol::Anthropic => usage,
            Protocol::Bedrock => Usage { reasoning: 0, ..usage },
            Protocol::Gemini => Usage { input: 51, cache_write: 0, cache_write_1h: 0, ..usage },
            _ => Usage { cache_write_1h: 0, ..usage },
        };
        let message = read(protocol, ScriptedReply::text("Hi").with_usage(usage)).await.unwrap();
        assert_eq!(message.reply().unwrap().usage, Some(expected), "{protocol}");
        let estimated = read(protocol, ScriptedReply::text("Hi")).await.unwrap().reply().unwrap().usage.unwrap();
        assert!(estimated.input > 10 && estimated.output > 0, "{protocol}");
    }
}

#[tokio::test]
async fn a_tool_round_trip_replays_sealed_reasoning_and_keeps_its_prefix() {
    for protocol in PROTOCOLS {
        let vendor = LoopbackVendor::start_fn(protocol, |request| match &request.tool_results()[..] {
            results @ [_, _, _, _, _, _] => ScriptedReply::text(results.join("|")),
            _ => ScriptedReply::reasoning("Hm.").and_text("Looking.").and_call("weather", "{}").and_call("weather", ""),
        });
        let vendor = vendor.await.unwrap();
        let request = request(vendor.stand_in_for(real_model(protocol))).with_thinking(ThinkingLevel::High);
        let replies = converse(request, "4 °C\nrain").await.unwrap();
        assert_eq!(replies[3].text(), ["4 °C\nrain"; 6].join("|"), "{protocol}");
        let requests = vendor.requests();
        assert_keeps_prefix(&requests);
        let replayed = if protocol == Protocol::OpenAiChat { "Hm." } else { "seal" };
        assert_eq!(requests[3].body.to_string().matches(replayed).count(), 3, "{protocol}: {}", requests[3].body);
    }
}

#[tokio::test]
async fn stop_reasons_survive_the_wire() {
    for protocol in PROTOCOLS {
        let stop = async |stop| {
            read(protocol, ScriptedReply::text("So").with_stop(stop)).await.unwrap().reply().unwrap().stop.clone()
        };
        for reason in [StopReason::EndTurn, StopReason::MaxTokens, StopReason::Other("bored".into())] {
            assert_eq!(stop(reason.clone()).await, reason, "{protocol}");
        }
        assert!(matches!(stop(StopReason::Refusal("no".into())).await, StopReason::Refusal(_)), "{protocol}");
        assert_eq!(read(protocol, ScriptedReply::default()).await.unwrap().text(), "", "{protocol}");
    }
}

#[tokio::test]
async fn every_kind_of_failure_is_read_as_that_kind_before_or_within_a_stream() {
    use ErrorKind::*;
    let told = [RateLimit, Overloaded, Auth, Billing, InvalidRequest, ContextOverflow, StaleReasoning, ImageRefused];
    for protocol in PROTOCOLS {
        for kind in told.into_iter().chain([Transport, CutShort, Malformed]) {
            if (protocol, kind) == (Protocol::Bedrock, Billing) {
                continue; // Bedrock has no such error.
            }
            let error = Error::new(kind, "as scripted");
            let within = stream(protocol, ScriptedReply::text("So far").then_fail(error.clone())).await;
            assert_eq!(texts(&within), ["So ", "far"], "{protocol} {kind:?}");
            for seen in [outcome(&within), read(protocol, ScriptedReply::error(error)).await].map(Result::unwrap_err) {
                assert_eq!(seen.kind(), kind, "{protocol}: {seen}");
                assert_eq!(seen.message().contains("as scripted"), told.contains(&kind), "{protocol}: {seen}");
            }
        }
    }
}

#[tokio::test]
async fn waits_statuses_and_overflow_figures_survive_the_wire() {
    for protocol in PROTOCOLS {
        let seen = async |error| read(protocol, ScriptedReply::error(error)).await.unwrap_err();
        let wait = Duration::from_millis(2500);
        assert_eq!(seen(Error::new(ErrorKind::RateLimit, "x").with_retry_after(wait)).await.retry_after(), Some(wait));
        let last = seen(Error::new(ErrorKind::Overloaded, "x").with_status(529).with_retryable(false)).await;
        assert_eq!((last.status(), last.is_retryable()), (Some(529), false), "{protocol}");
        let overflow = seen(Error::new(ErrorKind::ContextOverflow, "x").with_overflow(Some(8192), Some(9000))).await;
        assert_eq!((overflow.window(), overflow.prompt_tokens()), (Some(8192), Some(9000)), "{protocol}");
    }
}

#[tokio::test]
async fn a_cut_or_hanging_stream_is_never_a_reply() {
    let reply = ScriptedReply::text("So").and_call("weather", "{}");
    for protocol in PROTOCOLS {
        assert_eq!(read(protocol, reply.clone().then_cut()).await.unwrap_err().kind(), ErrorKind::CutShort);
        assert_eq!(read(protocol, reply.clone().then_hang()).await.unwrap_err().kind(), ErrorKind::Stall);
    }
}

#[tokio::test]
async fn a_raw_reply_is_sent_as_it_is() {
    let page = ScriptedReply::raw(502, "<h1>Bad Gateway</h1>").with_header("Retry-After", "7");
    let error = read(Protocol::Anthropic, page).await.unwrap_err();
    assert_eq!((error.status(), error.retry_after()), (Some(502), Some(Duration::from_secs(7))));
    assert!(error.message().contains("Bad Gateway"));
}

#[tokio::test]
async fn requests_are_recorded_and_a_used_up_script_says_so() {
    let vendor = LoopbackVendor::start(Protocol::OpenAiChat, []).await.unwrap();
    let error = ask(&request(vendor.model()).with_api_key("sesame")).await.unwrap_err();
    assert!(error.message().contains("the script is used up") && !error.is_retryable(), "{error}");
    let [seen] = &vendor.requests()[..] else { panic!() };
    assert_eq!(
        [&seen.method, &seen.path, &seen.headers["authorization"]],
        ["POST", "/chat/completions", "Bearer sesame"]
    );
    assert_eq!(seen.messages()[1]["content"], "Do I need a coat?");
}
