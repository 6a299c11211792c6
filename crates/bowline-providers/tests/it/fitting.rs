//! What the fit pass does to particular histories.

use bowline_core::{
    Block, Content, Image, Message, ModelConfig, Protocol, Reply, Role, StopReason, StreamConfig, ThinkingLevel,
    ToolResult,
};

use crate::kit::transcript::{Sent, check, sent};
use crate::kit::wire::{Said, call, text, thought};
use crate::kit::{answer, ask, body, calls, model, png, refusal, tool};

fn after(protocol: Protocol, more: impl IntoIterator<Item = Message>) -> StreamConfig {
    let mut config = ask(model(protocol));
    config.messages.extend(more);
    config
}

fn results(config: &StreamConfig) -> Vec<String> {
    sent(config)
        .into_iter()
        .filter_map(|item| if let Sent::Result(_, text) = item { Some(text) } else { None })
        .collect()
}

fn signatures(config: &StreamConfig) -> Vec<String> {
    sent(config).into_iter().filter_map(|item| if let Sent::Thought(seal) = item { Some(seal) } else { None }).collect()
}

/// Adds a signed step with its result.
fn think(config: &mut StreamConfig, signature: &str) {
    let reply = answer(config, &[thought("Hm.", signature), call(signature, "{}")]);
    config.messages.push(Message::tool_results(reply.calls().map(|call| ToolResult::ok(&call.id, "cold"))));
}

fn shown(image: Image) -> Message {
    Message::new(Role::User, [Block::Image(image)])
}

fn images(config: &StreamConfig) -> usize {
    sent(config).iter().filter(|item| **item == Sent::Image).count()
}

#[test]
fn each_call_gets_one_result_even_when_interrupted_or_answered_late() {
    for protocol in Protocol::ALL {
        let late = Message::tool_results([
            ToolResult::ok("c", "third"),
            ToolResult::ok("z", "stray"),
            ToolResult::ok("a", ""),
        ]);
        let config = after(protocol, [calls(&["a", "b", "c"]), Message::user("Stop!"), late]);
        let [empty, interrupted, third] = &results(&config)[..] else { panic!("{protocol}") };
        assert!(empty == "(no output)" && interrupted.contains("interrupted") && third == "third", "{protocol}");
        check(&sent(&config), protocol);
    }
}

#[test]
fn a_reply_that_says_nothing_is_not_sent() {
    for protocol in Protocol::ALL {
        for parts in [vec![], vec![text(" \n")], vec![thought("Only thinking.", "c2ln")]] {
            let mut config = ask(model(protocol));
            assert_eq!(answer(&mut config, &parts).text().trim(), "");
            assert_eq!(sent(&config), [Sent::User("Is it cold in Oslo?".into())]);
        }
        assert!(refusal(&ask(model(protocol)).with_messages([Message::user(" ")])).contains("`messages`"));
    }
}

#[test]
fn reasoning_goes_only_to_its_own_model_and_host() {
    for protocol in [Protocol::Anthropic, Protocol::OpenAiResponses, Protocol::Gemini, Protocol::Bedrock] {
        let mut config = ask(model(protocol));
        think(&mut config, "one");
        let (mut other_host, mut other_model) = (config.clone(), config.clone());
        other_host.model_config.as_mut().unwrap().base_url = "https://gateway.example".into();
        other_model.model += "-next";
        assert!(signatures(&other_host).is_empty() && signatures(&other_model).is_empty());
        assert_eq!(results(&other_host), ["cold"]);
        assert_eq!(signatures(&config), ["one"]);
    }
}

#[test]
fn an_edit_costs_the_bound_reasoning_after_it_for_good() {
    for protocol in [Protocol::Anthropic, Protocol::Bedrock] {
        let mut config = ask(model(protocol));
        ["one", "two", "three"].into_iter().for_each(|signature| think(&mut config, signature));
        config.messages.insert(3, Message::app("ui", "never sent"));
        assert_eq!(signatures(&config), ["one", "two", "three"]);
        assert!(signatures(&config.clone().with_system_prompt("New.")).is_empty());
        assert!(signatures(&config.clone().with_tools([tool("weather"), tool("time")])).is_empty());

        config.messages[2] = Message::tool_results([ToolResult::ok("one", "trimmed")]);
        assert_eq!(signatures(&config), ["one"]);
        think(&mut config, "four");
        assert_eq!(signatures(&config), ["one", "four"]);
    }
}

#[test]
fn older_models_keep_their_reasoning_through_an_edit() {
    let mut config = ask(ModelConfig::claude_haiku_4_5()).with_thinking(ThinkingLevel::Low);
    think(&mut config, "one");
    let config = config.with_system_prompt("New.");
    assert_eq!(signatures(&config), ["one"]);
    assert_eq!(body(&config)["thinking"]["budget_tokens"], 1024);
}

#[test]
fn a_thinking_budget_waits_while_another_models_tool_loop_runs() {
    let mut config = ask(ModelConfig::claude_haiku_4_5()).with_thinking(ThinkingLevel::Low);
    config.messages.push(calls(&["a"]));
    assert!(body(&config).get("thinking").is_none());
    config.messages.extend([Message::assistant("Cold."), Message::user("And Bergen?")]);
    assert!(body(&config).get("thinking").is_some());
}

#[test]
fn only_a_paused_reply_may_end_a_request() {
    let mut config = ask(model(Protocol::Anthropic));
    let message = answer(&mut config, &[text("Searching.")]);
    assert_eq!(sent(&config).pop(), Some(Sent::User("Continue.".into())));
    let mut paused = Reply::new(StopReason::Paused, None);
    paused.origin.clone_from(&message.reply().unwrap().origin);
    config.messages[1] = Message::from_model(message.blocks().to_vec(), paused);
    assert_eq!(sent(&config).pop(), Some(Sent::Assistant("Searching.".into())));
}

#[test]
fn without_tools_claude_is_told_of_calls_in_words() {
    for protocol in [Protocol::Anthropic, Protocol::Bedrock] {
        let config = after(protocol, [calls(&["a"]), Message::tool_results([ToolResult::ok("a", "cold")])]);
        let told = [
            Sent::Assistant(r#"[Called the tool weather with {"city":"Oslo"}]"#.into()),
            Sent::User("[A tool returned:]".into()),
            Sent::User("cold".into()),
        ];
        assert_eq!(sent(&config.with_tools([]))[1..], told);
    }
}

#[test]
fn an_image_past_a_limit_becomes_a_note() {
    // The second is under 5 MB as a file, and over it in base64.
    for image in [png(10_000, 800, 0), png(100, 100, 4_000_000)] {
        let result = ToolResult { content: vec![Content::Image(image)], ..ToolResult::ok("a", "") };
        let history = [calls(&["a"]), Message::tool_results([result])];
        assert!(results(&after(Protocol::Bedrock, history.clone()))[0].contains("image was left out"));
        assert!(body(&after(Protocol::Gemini, history)).to_string().contains("inlineData"));
    }
    let gif = Image::from_bytes(b"GIF89a\x01\0\x01\0\0\0\0").unwrap();
    assert_eq!(images(&after(Protocol::Gemini, [shown(gif.clone())])), 0);
    assert_eq!(images(&after(Protocol::Anthropic, [shown(gif)])), 1);
}

#[test]
fn surplus_images_go_oldest_first_and_many_at_a_time() {
    let count = |protocol, side, n| images(&after(protocol, vec![shown(png(side, side, 0)); n]));
    assert_eq!([20, 21, 22, 31, 32].map(|n| count(Protocol::Bedrock, 10, n)), [20, 10, 11, 20, 10]);
    assert_eq!([count(Protocol::Anthropic, 2_000, 21), count(Protocol::Anthropic, 2_001, 21)], [21, 10]);
    let config = after(Protocol::Bedrock, [Message::new(Role::User, vec![Block::Image(png(10, 10, 0)); 25])]);
    assert_eq!((images(&config), sent(&config).pop()), (20, Some(Sent::Image)));
}

#[test]
fn illegal_tool_names_go_out_legal_and_come_back_as_they_were() {
    let names = [
        format!("{}1", "x".repeat(79)),
        format!("{}2", "x".repeat(79)),
        "fs.read".into(),
        "fs/read".into(),
        "3d".into(),
    ];
    let config = ask(model(Protocol::Gemini)).with_tools(names.iter().map(|name| tool(name)));
    let mut called = Vec::new();
    for declared in body(&config)["tools"][0]["functionDeclarations"].as_array().unwrap() {
        let (mut config, wire) = (config.clone(), declared["name"].as_str().unwrap());
        assert!(wire.len() <= 64 && wire.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'), "{wire}");
        assert!(!wire.starts_with(char::is_numeric));
        let reply = answer(&mut config, &[Said::Call(String::new(), wire.into(), "{}".into())]);
        called.extend(reply.calls().map(|call| call.name.clone()));
        assert_eq!(body(&config)["contents"][2]["parts"][0]["functionResponse"]["name"], wire);
    }
    assert!(called.len() == names.len() && names.iter().all(|name| called.contains(name)), "{called:?}");
    assert!(refusal(&config.with_tools([tool("twin"), tool("twin")])).contains("\"twin\""));
}

#[test]
fn on_bedrock_only_claude_and_nova_get_results_and_text_in_one_message() {
    let blocks = |id| {
        let mut config = ask(ModelConfig::bedrock("us-east-1", id));
        config.cache_config.enabled = false;
        let results = Message::tool_results([ToolResult::ok("call_1", "cold")]);
        config.messages.extend([calls(&["call_1"]), results, Message::user("And Bergen?")]);
        let messages = body(&config)["messages"].take();
        messages.as_array().unwrap().iter().map(|it| it["content"].as_array().unwrap().len()).collect::<Vec<_>>()
    };
    assert_eq!(blocks("meta.llama4-scout-17b-instruct-v1:0"), [1, 1, 1, 1, 1]);
    assert_eq!(blocks("amazon.nova-pro-v1:0"), [1, 1, 2]);
}
