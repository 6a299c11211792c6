//! Streams, whole and in pieces, without HTTP.

use bowline_core::{Block, ErrorKind, Message, Protocol, StopReason, StreamEvent, ToolResult, Usage};
use serde_json::{Value, json};

use crate::kit::wire::{self, aws, call, sse, text, thought};
use crate::kit::{Outcome, ask, body, decode, model};

const TEXT: &str = "Größe: 合计正确 🦀\n\"done\"";
const ARGUMENTS: &str = r#"{"city":"北京 🦀\n"}"#;

fn sample(protocol: Protocol) -> Vec<Vec<u8>> {
    wire::stream(protocol, &[thought("想一想 🤔", "c2ln"), text(TEXT), call("call_1", ARGUMENTS)])
}

fn read(protocol: Protocol, events: &[Vec<u8>]) -> Outcome {
    decode(&ask(model(protocol)), events.iter().map(Vec::as_slice))
}

/// The assistant's message in the request that follows `reply`.
fn replayed(protocol: Protocol, reply: Message) -> Value {
    let mut config = ask(model(protocol));
    config.cache_config.enabled = false;
    let results = Message::tool_results(reply.calls().map(|call| ToolResult::ok(&call.id, "cold")));
    config.messages.extend([reply, results]);
    let body = body(&config);
    body.pointer("/messages/1/content").or(body.pointer("/contents/1/parts")).unwrap().clone()
}

fn gemini(parts: Value, finish: Option<&str>) -> Vec<u8> {
    sse(json!({"candidates": [{"content": {"parts": parts}, "finishReason": finish}]}))
}

fn anthropic_stop(reason: &str) -> Vec<u8> {
    sse(json!({"type": "message_delta", "delta": {"stop_reason": reason}}))
}

#[test]
fn a_reply_has_its_blocks_deltas_and_usage() {
    for protocol in Protocol::ALL {
        let outcome = read(protocol, &sample(protocol));
        let message = outcome.message();
        let [Block::Reasoning(reasoning), Block::Text(_), Block::ToolCall(call)] = message.blocks() else {
            panic!("{protocol}: {message:?}")
        };
        assert_eq!((reasoning.text.to_str(), message.text()), ("想一想 🤔".into(), TEXT.into()));
        assert_eq!((call.name.as_str(), call.arguments.as_str()), ("weather", ARGUMENTS));
        let reply = message.reply().unwrap();
        assert_eq!((&reply.stop, reply.usage), (&StopReason::ToolUse, Some(wire::usage())), "{protocol}");

        let (mut texts, mut arguments, mut usage) = (Vec::new(), String::new(), None);
        for event in outcome.events {
            match event {
                StreamEvent::Text(piece) => texts.push(piece),
                StreamEvent::ToolCallDelta { index: 0, json } => arguments += &json,
                StreamEvent::Usage(total) => assert_ne!(usage.replace(total), Some(total)),
                _ => {}
            }
        }
        assert_eq!((texts.len(), texts.concat()), (TEXT.chars().count().div_ceil(5), TEXT.into()));
        assert_eq!((arguments.as_str(), usage), (ARGUMENTS, reply.usage));
    }
}

#[test]
fn every_split_gives_the_same_events() {
    let mut random = fastrand::Rng::with_seed(1);
    for protocol in Protocol::ALL {
        let (config, bytes) = (ask(model(protocol)), sample(protocol).concat());
        let whole = decode(&config, [&bytes[..]]);
        assert_eq!(decode(&config, bytes.chunks(1)), whole);
        for at in 0..bytes.len() {
            assert_eq!(decode(&config, [&bytes[..at], &bytes[at..]]), whole, "{protocol} split at {at}");
        }
        for _ in 0..50 {
            assert_eq!(decode(&config, bytes.chunk_by(|_, _| random.u8(..40) != 0)), whole);
        }
    }
}

#[test]
fn a_stream_cut_anywhere_is_whole_or_retryable() {
    for protocol in Protocol::ALL {
        let (config, bytes) = (ask(model(protocol)), sample(protocol).concat());
        let whole = decode(&config, [&bytes[..]]).message();
        let marks = [&b"stop_reason"[..], b"stopReason", b"finishReason", b"finish_reason", b"response.completed"];
        let stop = (0..bytes.len()).find(|at| marks.iter().any(|mark| bytes[*at..].starts_with(mark))).unwrap();
        for at in 0..bytes.len() {
            let outcome = decode(&config, [&bytes[..at]]);
            match &outcome.error {
                Some(error) => assert!(error.kind() == ErrorKind::CutShort && error.is_retryable(), "{at}: {error}"),
                None => assert!(at > stop && outcome.message().blocks() == whole.blocks(), "{protocol} cut at {at}"),
            }
        }
    }
}

#[test]
fn damaged_bytes_never_panic_or_give_an_unsendable_reply() {
    let mut random = fastrand::Rng::with_seed(2);
    for protocol in Protocol::ALL {
        let original = sample(protocol).concat();
        for _ in 0..400 {
            let (mut config, mut bytes) = (ask(model(protocol)), original.clone());
            bytes[random.usize(..original.len())] = random.choice(*b"\"{}[],:0\\\n \xff").unwrap();
            if let Some(StreamEvent::Done(reply)) = decode(&config, [&bytes[..]]).events.pop() {
                config.messages.push(reply);
                assert!(body(&config).is_object());
            }
        }
    }
}

#[test]
fn calls_with_one_id_or_no_arguments_stay_apart() {
    for protocol in Protocol::ALL {
        let parts = [call("call_0", r#"{"city":"A"}"#), call("call_0", ""), call("", r#"{"city":"C"}"#)];
        let message = read(protocol, &wire::stream(protocol, &parts)).message();
        let arguments: Vec<_> = message.calls().map(|call| call.arguments.as_str()).collect();
        assert_eq!(arguments, [r#"{"city":"A"}"#, "{}", r#"{"city":"C"}"#], "{protocol}");
        let ids: std::collections::HashSet<_> =
            message.calls().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
        assert_eq!(ids.len(), 3);
    }
}

#[test]
fn calls_at_one_index_and_whole_in_their_opening_event_are_kept() {
    let start = |id, input| {
        let block = json!({"type": "tool_use", "id": id, "name": "weather", "input": input});
        let stop = sse(json!({"type": "content_block_stop", "index": 0}));
        [sse(json!({"type": "content_block_start", "index": 0, "content_block": block})), stop].concat()
    };
    let events = [start("a", json!({"city": "A"})), start("b", json!({"city": "B"})), anthropic_stop("end_turn")];
    let message = read(Protocol::Anthropic, &events).message();
    let calls: Vec<_> = message.calls().map(|call| (call.id.as_str(), call.arguments.as_str())).collect();
    assert_eq!(calls, [("a", r#"{"city":"A"}"#), ("b", r#"{"city":"B"}"#)]);
    assert_eq!(message.reply().unwrap().stop, StopReason::ToolUse);
}

#[test]
fn stop_reasons_keep_their_meaning() {
    let word = |word: &str| word.to_owned();
    let cases = [
        (Protocol::Anthropic, "max_tokens", StopReason::MaxTokens),
        (Protocol::Anthropic, "pause_turn", StopReason::Paused),
        (Protocol::Anthropic, "refusal", StopReason::Refusal(word("refusal"))),
        (Protocol::Anthropic, "schema_enforcement_failed", StopReason::Other(word("schema_enforcement_failed"))),
        (Protocol::Bedrock, "model_context_window_exceeded", StopReason::WindowFull),
        (Protocol::Bedrock, "guardrail_intervened", StopReason::Refusal(word("guardrail_intervened"))),
        (Protocol::Gemini, "CONTINUATION", StopReason::MaxTokens),
        (Protocol::Gemini, "RECITATION", StopReason::Refusal(word("RECITATION"))),
        (Protocol::Gemini, "NEW_REASON", StopReason::Other(word("NEW_REASON"))),
    ];
    for (protocol, word, expected) in cases {
        let event = match protocol {
            Protocol::Anthropic => anthropic_stop(word),
            Protocol::Bedrock => aws("messageStop", json!({"stopReason": word})),
            _ => gemini(json!([]), Some(word)),
        };
        let message = read(protocol, &[event]).message();
        assert_eq!((&message.reply().unwrap().stop, message.reply().unwrap().usage), (&expected, None));
    }
    let blocked = read(Protocol::Gemini, &[sse(json!({"promptFeedback": {"blockReason": "JAILBREAK"}}))]).message();
    assert_eq!(blocked.reply().unwrap().stop, StopReason::Refusal(word("JAILBREAK")));
}

#[test]
fn a_useless_reply_is_a_retryable_error_after_its_usage() {
    let usage = aws("metadata", json!({"usage": {"inputTokens": 5, "outputTokens": 2}}));
    let bedrock = read(Protocol::Bedrock, &[aws("messageStop", json!({"stopReason": "malformed_tool_use"})), usage]);
    let usage = sse(json!({"usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 2}}));
    for outcome in [bedrock, read(Protocol::Gemini, &[gemini(json!([]), Some("MALFORMED_FUNCTION_CALL")), usage])] {
        assert_eq!(outcome.events, [StreamEvent::Usage(Usage::new(5, 2))]);
        assert!(outcome.error().is_retryable());
    }
}

#[test]
fn each_vendors_counts_become_counts_that_do_not_overlap() {
    let expected = Usage { input: 27, output: 50, cache_read: 100, cache_write: 30, cache_write_1h: 20, reasoning: 40 };
    let counts = json!({"input_tokens": 27, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 20}, "output_tokens": 1});
    let closing = json!({"input_tokens": 0, "cache_read_input_tokens": null, "output_tokens": 50,
        "output_tokens_details": {"thinking_tokens": 40}});
    let events = [
        sse(json!({"type": "message_start", "message": {"usage": counts}})),
        sse(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": closing})),
    ];
    let usage = |protocol, events: &[Vec<u8>]| read(protocol, events).message().reply().unwrap().usage.unwrap();
    assert_eq!(usage(Protocol::Anthropic, &events), expected);

    let counts = json!({"inputTokens": 27, "cacheReadInputTokens": 100, "cacheWriteInputTokens": 30, "outputTokens": 50,
        "cacheDetails": [{"ttl": "5m", "inputTokens": 10}, {"ttl": "1h", "inputTokens": 20}]});
    let events = [aws("messageStop", json!({"stopReason": "end_turn"})), aws("metadata", json!({"usage": counts}))];
    assert_eq!(usage(Protocol::Bedrock, &events), Usage { reasoning: 0, ..expected });

    let counts = json!({"promptTokenCount": 120, "toolUsePromptTokenCount": 7, "cachedContentTokenCount": 100,
        "candidatesTokenCount": 10, "thoughtsTokenCount": 40});
    let events = [gemini(json!([]), Some("STOP")), sse(json!({"usageMetadata": counts}))];
    assert_eq!(usage(Protocol::Gemini, &events), Usage { cache_write: 0, cache_write_1h: 0, ..expected });
}

#[test]
fn anthropic_gets_back_redacted_and_unknown_blocks_as_it_sent_them() {
    let blocks = json!([
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2VjcmV0"},
        {"type": "text", "text": "Snow.", "citations": [{"cited_text": "snow"}]},
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "Oslo"}},
        {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}, "caller": {"type": "direct"}},
    ]);
    let mut opening = blocks.clone();
    (opening[2]["citations"], opening[3]["input"]) = (json!([]), json!({}));
    let start = |index: usize| json!({"type": "content_block_start", "index": index, "content_block": opening[index]});
    let mut events: Vec<_> = (0..5).map(start).map(sse).collect();
    for (index, delta) in
        [(2, json!({"citation": {"cited_text": "snow"}})), (3, json!({"partial_json": r#"{"query":"Oslo"}"#}))]
    {
        events.push(sse(json!({"type": "content_block_delta", "index": index, "delta": delta})));
    }
    events.extend([sse(json!({"type": "novelty", "delta": 1, "index": "x"})), anthropic_stop("tool_use")]);
    let message = read(Protocol::Anthropic, &events).message();
    assert_eq!(message.calls().count(), 1);
    assert_eq!(replayed(Protocol::Anthropic, message), blocks);
}

#[test]
fn bedrock_joins_redacted_pieces_and_does_not_run_the_servers_calls() {
    let delta = |index, delta| aws("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}));
    let served = json!({"toolUseId": "t1", "name": "nova_grounding", "type": "server_tool_use"});
    let events = [
        delta(0, json!({"reasoningContent": {"redactedContent": "YQ=="}})),
        delta(0, json!({"reasoningContent": {"redactedContent": "Yg=="}})),
        delta(1, json!({"reasoningContent": {"signature": "c2ln"}})),
        aws("contentBlockStart", json!({"contentBlockIndex": 2, "start": {"toolUse": served}})),
        delta(2, json!({"toolUse": {"input": "{}"}})),
        delta(3, json!({"text": "Snow."})),
        aws("messageStop", json!({"stopReason": "end_turn"})),
    ];
    let message = read(Protocol::Bedrock, &events).message();
    assert_eq!(message.calls().count(), 0);
    let expected = json!([
        {"reasoningContent": {"redactedContent": "YWI="}},
        {"reasoningContent": {"reasoningText": {"text": "", "signature": "c2ln"}}},
        {"toolUse": {"toolUseId": "t1", "name": "nova_grounding", "type": "server_tool_use", "input": {}}},
        {"text": "Snow."},
    ]);
    assert_eq!(replayed(Protocol::Bedrock, message), expected);
}

#[test]
fn gemini_gets_each_signature_back_on_its_own_part() {
    let code = json!({"executableCode": {"code": "1 + 1"}, "thoughtSignature": "Yw=="});
    let signed = json!({"functionCall": {"id": "g1", "name": "weather", "args": {}}, "thoughtSignature": "ZA=="});
    let (plain, bare) =
        (json!({"functionCall": {"name": "weather", "args": {}}}), json!({"text": "", "thoughtSignature": "ZQ=="}));
    let events = [
        gemini(json!([{"text": "Hm.", "thought": true}, {"text": "A"}, {"text": "B"}, {}]), None),
        gemini(json!([{"text": "", "thoughtSignature": "YQ=="}, {"text": "C", "thoughtSignature": "Yg=="}]), None),
        gemini(json!([code, signed, plain, bare]), Some("STOP")),
    ];
    let saved = serde_json::to_string(&read(Protocol::Gemini, &events).message()).unwrap();
    let texts = [json!({"text": "AB", "thoughtSignature": "YQ=="}), json!({"text": "C", "thoughtSignature": "Yg=="})];
    let expected = json!([texts[0], texts[1], code, signed, plain, bare]);
    assert_eq!(replayed(Protocol::Gemini, serde_json::from_str(&saved).unwrap()), expected);
}

#[test]
fn anthropic_events_need_no_names() {
    let named = String::from_utf8(sample(Protocol::Anthropic).concat()).unwrap();
    let unnamed: String = named.split_inclusive('\n').filter(|line| !line.starts_with("event:")).collect();
    assert_eq!(read(Protocol::Anthropic, &[unnamed.into()]), read(Protocol::Anthropic, &[named.into()]));
}

#[test]
fn an_endless_reply_is_refused() {
    let long = gemini(json!([{"text": "a".repeat(1 << 20)}]), None);
    let many = gemini(json!([{"functionCall": {"name": "weather"}}]), None);
    for (event, cause) in [(long, "32 MiB"), (many, "10000 blocks")] {
        let error = decode(&ask(model(Protocol::Gemini)), std::iter::repeat(&event[..])).error();
        assert!(error.message().contains(cause) && !error.is_retryable(), "{error}");
    }
}

#[test]
fn gemini_chunks_that_look_alike_are_read_as_they_are_when_none_does() {
    let parts = [
        json!([{"text": "a"}]),
        json!([{"text": "\"b\"\n"}]),
        json!([{"text": ""}]),
        json!([{"text": "c", "thought": true}]),
        json!([{"text": "d", "thoughtSignature": "c2ln"}]),
        json!([{"text": "e"}, {"text": "f"}]),
        json!([{"text": "g"}, {"functionCall": {"name": "weather"}}]),
        json!([{"text": null}]),
    ];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let chunk = |_| {
            let usage = json!({"promptTokenCount": 1 + random.u8(..4) / 3});
            json!({"candidates": [{"content": {"parts": random.choice(&parts)}}], "usageMetadata": usage})
        };
        let mut chunks: Vec<_> = (0..30).map(chunk).collect();
        chunks.push(json!({"candidates": [{"finishReason": "STOP"}]}));
        let alike: Vec<_> = chunks.iter().cloned().map(sse).collect();
        chunks.iter_mut().enumerate().for_each(|(number, chunk)| chunk["responseId"] = number.into());
        let distinct: Vec<_> = chunks.into_iter().map(sse).collect();
        assert_eq!(read(Protocol::Gemini, &alike), read(Protocol::Gemini, &distinct), "seed {seed}");
    }
}

#[test]
fn counts_of_nothing_but_zeros_are_unknown_usage() {
    let opening = sse(json!({"type": "message_start", "message": {"usage": {"input_tokens": 0, "output_tokens": 0}}}));
    let bedrock = [aws("messageStop", json!({"stopReason": "end_turn"})), aws("metadata", json!({"usage": {}}))];
    for (protocol, events) in [
        (Protocol::Anthropic, [opening, anthropic_stop("end_turn")]),
        (Protocol::Bedrock, bedrock),
        (Protocol::Gemini, [gemini(json!([]), Some("STOP")), sse(json!({"usageMetadata": {"promptTokenCount": 0}}))]),
    ] {
        assert_eq!(read(protocol, &events).message().reply().unwrap().usage, None, "{protocol}");
    }
}

#[test]
fn a_list_past_its_limit_is_refused_for_good() {
    let parts = |count| read(Protocol::Gemini, &[gemini(json!(vec![json!({"text": "a"}); count]), Some("STOP"))]);
    assert_eq!(parts(10_000).message().text().len(), 10_000);
    let error = parts(10_001).error();
    assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Malformed, false));
}
