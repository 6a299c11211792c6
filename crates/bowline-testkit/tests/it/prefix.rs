use bowline_core::{Message, ModelConfig, Protocol, Role, StreamConfig, ToolCall, ToolResult};
use bowline_testkit::{assert_keeps_prefix, check_keeps_prefix, request_snapshot};
use serde_json::json;

use crate::support::*;

/// The request after a call with these arguments, and its result.
fn after_call(protocol: Protocol, arguments: &str, result: &str) -> StreamConfig {
    let mut request = request(real_model(protocol));
    request.messages.push(Message::new(Role::Assistant, [ToolCall::new("call_1", "weather", arguments).into()]));
    request.messages.push(Message::tool_results([ToolResult::ok("call_1", result)]));
    request
}

#[test]
fn appending_keeps_the_prefix_while_markers_move_and_neighbours_merge() {
    for protocol in PROTOCOLS {
        let mut requests = vec![request(real_model(protocol)), after_call(protocol, "{}", "rain")];
        for more in [vec![Message::user("And hats?")], vec![Message::assistant("Yes"), Message::user("Why?")]] {
            requests.push(requests.last().unwrap().clone());
            requests.last_mut().unwrap().messages.extend(more);
        }
        assert_keeps_prefix(&requests);
    }
}

#[test]
fn any_edit_breaks_the_prefix() {
    for protocol in PROTOCOLS {
        let before = after_call(protocol, r#"{"cache_control":1}"#, "rain");
        for (after, shown) in [
            (after_call(protocol, r#"{"cache_control":1}"#, "snow"), "snow"),
            (after_call(protocol, r#"{"cache_control":2}"#, "rain"), "2"),
            (before.clone().with_system_prompt("Be long."), "Be long."),
            (before.clone().with_tools([]), "at body.tool"),
            (request(real_model(protocol)), "now: (nothing)"),
        ] {
            let breach = check_keeps_prefix(&[before.clone(), before.clone(), after]).unwrap_err();
            assert!(breach.starts_with("request 2 breaks") && breach.contains(shown), "{protocol}: {breach}");
        }
    }
}

#[test]
fn a_breach_shows_its_path_and_the_text_around_it() {
    let body = |word: &str| json!({"messages": [{"content": format!("{0}{word}{0}", "é".repeat(500))}]});
    insta::assert_snapshot!(check_keeps_prefix(&[body("old"), body("new")]).unwrap_err().replace("ééééé", "-"), @r"
    request 1 breaks the cached prefix of request 0 at body.messages[0].content[0].text
      was: …------old-------------éé…
      now: …------new-------------éé…
    ");
    let reordered = [json!({"messages": [{"a": 1, "b": 2}]}), json!({"messages": [{"b": 2, "a": 1}]})];
    assert!(check_keeps_prefix(&reordered).unwrap_err().ends_with("the keys are in another order"));
}

#[test]
fn a_check_with_nothing_to_compare_fails() {
    assert!(check_keeps_prefix(&[json!({"messages": []})]).is_err());
    assert!(check_keeps_prefix(&[json!("text"), json!("text")]).is_err());
}

#[test]
fn a_snapshot_is_the_whole_request_without_its_key() {
    let request = StreamConfig::for_model(ModelConfig::local("http://localhost:8080/v1", "qwen"));
    let snapshot = request_snapshot(&request.with_messages(["Hi".into()]).with_api_key("sesame"));
    let json: serde_json::Value = snapshot.parse().unwrap();
    assert_eq!(json["url"], "http://localhost:8080/v1/chat/completions");
    assert_eq!(json["body"]["messages"], json!([{"role": "user", "content": "Hi"}]));
    assert!(!snapshot.contains("sesame"));
}

#[test]
fn another_model_breaks_the_prefix_wherever_it_is_named() {
    for protocol in PROTOCOLS {
        let before = request(real_model(protocol));
        let after = StreamConfig { model: format!("{}-2", before.model), ..before.clone() };
        assert!(check_keeps_prefix(&[before, after]).unwrap_err().contains("-2"), "{protocol}");
    }
}
