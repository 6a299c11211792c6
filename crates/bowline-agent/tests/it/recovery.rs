//! Retries and fallbacks.

use crate::support::*;

fn spare(provider: &ScriptedProvider, window: u32) -> Fallback {
    let mut model = model("spare", window);
    model.cost = Some(CostConfig::new(10.0, 20.0));
    Fallback::new(Arc::new(provider.clone()), model).with_api_key("spare-key")
}

fn told_to_wait(wait: Duration) -> ScriptedReply {
    ScriptedReply::error(Error::new(ErrorKind::RateLimit, "too many tokens a minute").with_retry_after(wait))
}

fn recoveries(events: &[AgentEvent]) -> Vec<Recovery> {
    let recovery =
        |event: &AgentEvent| if let AgentEvent::Discard { recovery, .. } = event { Some(*recovery) } else { None };
    events.iter().filter_map(recovery).collect()
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_ends_early_is_retried_and_none_of_its_calls_run() {
    let (log, (agent, _)) = (Log::default(), scripted([say("I will").and_call("work", "{}").then_cut(), say("ok")]));
    let mut agent = agent.with_tool(log.tool("work"));
    let outcome = agent.prompt("go").await.unwrap();
    assert_eq!((outcome.answer(), outcome.stats.complete, log.lines().len()), (Ok("ok"), false, 0));

    let mut agent = scripted([say("I will").then_cut()]).0.with_retry(RetryConfig::none());
    assert_eq!(agent.prompt("go").await.unwrap_err().kind(), ErrorKind::CutShort);
}

#[tokio::test(start_paused = true)]
async fn a_named_wait_is_kept_and_announced_and_compacts_nothing() {
    let (agent, provider) = scripted([told_to_wait(2 * SECOND), say("ok")]);
    let start = Instant::now();
    let (events, _) = watch(agent.with_conversation(exchanges(30)).prompt("go")).await;
    assert!(
        matches!(recoveries(&events)[..], [Recovery::Retry(wait)] if wait >= 2 * SECOND && start.elapsed() >= wait)
    );
    assert_eq!(provider.requests()[0], provider.requests()[1]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_of_hours_falls_back_or_fails_at_once() {
    let (hours, start) = (Duration::from_hours(3), Instant::now());
    let agent = agent_on(&ScriptedProvider::from_fn(move |_| told_to_wait(hours)));
    assert_eq!(agent.fresh().prompt("go").await.unwrap_err().retry_after(), Some(hours));
    let mut agent = agent.with_fallback(spare(&ScriptedProvider::new([say("ok")]), 9_000));
    assert_eq!((agent.prompt("go").await.unwrap().answer(), start.elapsed()), (Ok("ok"), Duration::ZERO));
}

#[tokio::test]
async fn a_permanent_failure_is_neither_retried_nor_passed_to_a_fallback() {
    for kind in [ErrorKind::Billing, ErrorKind::Auth, ErrorKind::InvalidRequest] {
        let ((agent, provider), unused) = (scripted([fail(kind), say("no")]), ScriptedProvider::new([say("no")]));
        let error = agent.with_fallback(spare(&unused, 9_000)).prompt("go").await.unwrap_err();
        assert_eq!((error.kind(), error.message()), (kind, "the vendor says no"));
        assert_eq!((provider.requests().len(), unused.requests().len()), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_inside_a_stream_is_discarded_and_billed() {
    let broken = say("first").with_usage(Usage::new(10, 1)).then_fail(Error::new(ErrorKind::Overloaded, "busy"));
    let (mut agent, _) = scripted([broken, say("second").with_usage(Usage::new(10, 2))]);
    let (events, outcome) = watch(agent.prompt("go")).await;
    let shown = events.iter().fold(String::new(), |shown, event| match event {
        AgentEvent::Text { delta } => shown + delta,
        AgentEvent::Discard { .. } => String::new(),
        _ => shown,
    });
    assert_eq!((&*shown, outcome.stats.usage), ("second", Usage::new(20, 3)));
    assert_eq!(texts(agent.messages()), ["go", "second"]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_its_own_settings_a_fitted_copy_and_the_bill() {
    let (down, small) = (ScriptedProvider::from_fn(|_| fail(ErrorKind::Overloaded)), 3_000);
    let up = ScriptedProvider::new([say("ok").with_usage(Usage::new(100_000, 0))]);
    let agent = agent_for(model("main", 100_000), &down).with_api_key("main-key").with_max_tokens(9_999);
    let agent = agent.configure(|config| config.temperature = Some(0.5)).with_fallback(spare(&up, small));
    let mut agent = agent.with_conversation(reloaded(&Conversation::from(exchanges(80))));
    let outcome = agent.prompt("go").await.unwrap();

    let request = last_request(&up);
    assert_eq!((&*request.model, &*request.api_key, request.temperature), ("spare", "spare-key", None));
    assert!(prompt_size(&request) + request.max_tokens.unwrap_or(2_000) as usize <= small as usize);
    assert_eq!(request.messages.last().unwrap().text(), "go");
    assert_eq!((outcome.model.as_deref(), outcome.stats.cost_usd), (Some("spare"), Some(1.0)));
    assert_eq!((down.requests().len(), agent.messages().len()), (4, 162));
}

#[tokio::test]
async fn a_fallbacks_output_cap_leaves_room_for_a_task_that_is_larger_than_the_target() {
    let (up, (agent, _)) = (ScriptedProvider::new([say("ok")]), scripted([fail(ErrorKind::Overloaded)]));
    let agent = agent.with_retry(RetryConfig::none()).with_fallback(spare(&up, 3_000));
    let _ = agent.with_conversation(exchanges(20)).prompt(words(2_000)).await.unwrap();
    let request = last_request(&up);
    assert!(prompt_size(&request) + request.max_tokens.unwrap_or(2_000) as usize <= 3_000);
}

#[tokio::test]
async fn fallbacks_are_tried_in_order_for_one_turn_and_one_that_is_too_small_is_skipped() {
    let (tiny, up) = (ScriptedProvider::new([]), ScriptedProvider::new([call("work")]));
    let (agent, _) = scripted([fail(ErrorKind::Transport), say("back")]);
    let agent = agent.with_retry(RetryConfig::none()).with_tool(fixed("work", "ran"));
    let mut agent = agent.with_fallback(spare(&tiny, 400)).with_fallback(spare(&up, 9_000));
    let (events, outcome) = watch(agent.prompt(words(900))).await;
    assert_eq!(recoveries(&events), [Recovery::FallBack; 2]);
    assert_eq!((outcome.answer(), outcome.model.as_deref()), (Ok("back"), Some("scripted")));
    assert_eq!((tiny.requests().len(), up.requests().len()), (0, 1));
}

#[tokio::test]
async fn a_fallback_that_refuses_its_copy_gets_a_smaller_one() {
    let up = ScriptedProvider::new([fail(ErrorKind::ContextOverflow), say("ok")]);
    let agent = scripted([fail(ErrorKind::Stall)]).0.with_retry(RetryConfig::none()).with_fallback(spare(&up, 90_000));
    let mut agent = agent.with_conversation(exchanges(40));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
    assert!(prompt_size(&up.requests()[1]) < prompt_size(&up.requests()[0]));
    assert_eq!(agent.messages().len(), 82);
}

#[tokio::test]
async fn strict_never_falls_back_even_in_a_sub_agent() {
    let unused = ScriptedProvider::from_fn(|_| say("no"));
    let shaky = |agent: Agent| agent.with_retry(RetryConfig::none()).with_fallback(spare(&unused, 9_000));
    let child = shaky(scripted([fail(ErrorKind::Overloaded)]).0);
    let agent = shaky(scripted([delegate("dig"), fail(ErrorKind::Overloaded)]).0).with_tool(helper(child));
    let error = agent.configure(|config| config.strict = true).prompt("go").await.unwrap_err();
    assert_eq!((error.kind(), unused.requests().len()), (ErrorKind::Overloaded, 0));
}

#[tokio::test(start_paused = true)]
async fn stalls_as_long_as_the_runs_own_limit_are_retried_and_fall_back() {
    let silent = ScriptedProvider::from_fn(|_| fail(ErrorKind::Stall).after(Timeouts::default().idle));
    let backup = ScriptedProvider::new([say("ok")]);
    let outcome = agent_on(&silent).with_fallback(spare(&backup, 90_000)).prompt("go").await.unwrap();
    assert_eq!((outcome.answer(), silent.requests().len()), (Ok("ok"), 4));

    // Any other attempt's time counts.
    let slow = ScriptedProvider::from_fn(|_| fail(ErrorKind::Overloaded).after(Timeouts::default().idle));
    assert_eq!(agent_on(&slow).prompt("go").await.unwrap().status, Status::Limit(Limit::Duration));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_is_too_small_does_not_close_the_task() {
    let (agent, provider) = scripted([fail(ErrorKind::Overloaded), say("ok")]);
    let mut agent = agent.with_retry(RetryConfig::none()).with_fallback(spare(&ScriptedProvider::new([]), 2_000));
    let error = agent.prompt(words(5_000)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overloaded);
    assert_has(error.message(), "the fallback is too small");
    agent.prompt("Try again.").await.unwrap().answer().unwrap();
    assert_eq!(texts(&last_request(&provider).messages), [words(5_000), "Try again.".into()]);
}

#[tokio::test(start_paused = true)]
async fn the_copy_for_a_smaller_fallback_stores_nothing() {
    let (down, backup) = (ScriptedProvider::from_fn(|_| fail(ErrorKind::Overloaded)), worker(0));
    let agent = agent_on(&down).with_tool(fixed("work", "ran")).with_conversation(exchanges(200));
    agent.with_fallback(spare(&backup, 8_000)).prompt("go").await.unwrap().answer().unwrap();
    let digest = last_request(&backup).messages.into_iter().find(|message| message.label() == Some("digest")).unwrap();
    assert!(!digest.text().contains("key="), "{digest:?}");
}

fn picture(width: u8) -> Message {
    let image = Image::from_bytes(&[b"GIF89a", &[width, 0, 1, 0, 0, 0, 0][..]].concat()).unwrap();
    Message::new(Role::User, [Block::Image(image)])
}

#[tokio::test(start_paused = true)]
async fn a_refused_image_is_left_out_from_then_on_and_the_others_are_still_sent() {
    let damaged = picture(2);
    let refuse =
        move |request: &StreamConfig| request.messages.contains(&damaged).then(|| fail(ErrorKind::ImageRefused));
    let provider = ScriptedProvider::from_fn(move |request| refuse(request).unwrap_or_else(|| say("I see.")));
    let mut conversation = Conversation::default();
    for width in 1..=3 {
        let mut agent = agent_on(&provider).with_retry(RetryConfig::none()).with_conversation(conversation);
        let (events, outcome) = watch(agent.prompt(picture(width))).await;
        assert_eq!((outcome.status, recoveries(&events).len()), (Status::Complete, usize::from(width == 2)));
        conversation = reloaded(agent.conversation());
    }
    let sent = last_request(&provider).messages;
    assert_eq!([0, 2, 4].map(|at| sent[at].has_images()), [true, false, true]);
    assert_has(sent[2].text(), "An image was left out");

    let other = worker(0);
    agent_for(model("other", 90_000), &other)
        .with_conversation(conversation)
        .prompt("Look.")
        .await
        .unwrap()
        .answer()
        .unwrap();
    assert_eq!(last_request(&other).messages[2], picture(2));
}

fn images_sent(request: &StreamConfig) -> Vec<bool> {
    request.messages.iter().filter(|it| it.role() == Role::User).map(Message::has_images).collect()
}

#[tokio::test(start_paused = true)]
async fn a_new_image_is_not_blamed_for_an_old_one_and_may_be_sent_again() {
    let is_mended = Log::default();
    let mended = is_mended.clone();
    let provider = ScriptedProvider::from_fn(move |request| {
        let refuses = mended.lines().is_empty() && request.messages.contains(&picture(1));
        if refuses { fail(ErrorKind::ImageRefused) } else { say("I see.") }
    });
    let mut agent = agent_on(&provider).with_conversation(vec![picture(1), Message::assistant("A dot.")]);
    agent.prompt(picture(2)).await.unwrap().answer().unwrap();
    assert_eq!(images_sent(&last_request(&provider)), [false, true]);
    assert_eq!(images_sent(&agent.next_request("And?").unwrap()), [false, true, false]);

    is_mended.push("now");
    agent.prompt(picture(1)).await.unwrap().answer().unwrap();
    assert_eq!(images_sent(&last_request(&provider)), [true; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_invalid_request_is_tried_without_its_images_which_stay_if_they_were_not_the_cause() {
    let (mut agent, provider) = scripted([fail(ErrorKind::InvalidRequest), say("I cannot see it.")]);
    agent.prompt(picture(1)).await.unwrap().answer().unwrap();
    assert_eq!(images_sent(&last_request(&provider)), [false]);

    for second in [ErrorKind::InvalidRequest, ErrorKind::Auth] {
        let (mut agent, provider) = scripted([fail(ErrorKind::InvalidRequest), fail(second), say("Hi")]);
        assert_eq!(agent.prompt(picture(1)).await.unwrap_err().kind(), second);
        agent.resume().await.unwrap().answer().unwrap();
        assert_eq!(images_sent(&last_request(&provider)), [true]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_limits_the_number_of_images_gets_the_new_ones() {
    let provider =
        ScriptedProvider::from_fn(|request| match request.messages.iter().filter(|it| it.has_images()).count() {
            ..=2 => say("I see."),
            _ => fail(ErrorKind::InvalidRequest),
        });
    let mut agent = agent_on(&provider);
    for width in 1..=4 {
        agent.prompt(picture(width)).await.unwrap().answer().unwrap();
    }
    assert_eq!(images_sent(&last_request(&provider)), [false, false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_takes_no_images_answers_as_the_primary_and_as_a_fallback() {
    let text_only = ScriptedProvider::from_fn(|request| match request.messages.iter().any(Message::has_images) {
        true => fail(ErrorKind::ImageRefused),
        false => say("I cannot see it."),
    });
    let Block::Image(image) = picture(1).blocks()[0].clone() else { unreachable!() };
    let result = ToolResult { call_id: "1".into(), content: vec![Content::Image(image)], is_error: false };
    let looked = Message::new(Role::Assistant, [ToolCall::new("1", "look", "{}").into()]);
    let earlier = vec![Message::user("Look."), looked, Message::tool_results([result]), Message::assistant("A dot.")];
    let down = ScriptedProvider::from_fn(|_| fail(ErrorKind::Overloaded));
    for agent in [agent_on(&text_only), agent_on(&down).with_fallback(spare(&text_only, 90_000))] {
        let outcome = agent.with_conversation(earlier.clone()).prompt(picture(2)).await.unwrap();
        assert_eq!(outcome.answer(), Ok("I cannot see it."));
        assert_has(&results(&last_request(&text_only).messages)[0], "An image was left out");
    }

    let stubborn = ScriptedProvider::from_fn(|_| fail(ErrorKind::ImageRefused));
    assert_eq!(agent_on(&stubborn).prompt(picture(1)).await.unwrap_err().kind(), ErrorKind::ImageRefused);
    assert_eq!(stubborn.requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_stall_in_a_sub_agent_does_not_end_the_run_above() {
    let below = scripted([fail(ErrorKind::Stall).after(Timeouts::default().idle), say("found")]).0;
    let mut agent = scripted([delegate("look"), say("ok")]).0.with_tool(helper(below));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
}

#[tokio::test(start_paused = true)]
async fn a_summary_is_retried_and_keeps_to_the_models_cap() {
    let provider = ScriptedProvider::new([told_to_wait(2 * SECOND), say("They asked a lot.")]);
    let agent = agent_for(model("main", 90_000), &provider).with_conversation(exchanges(300));
    let mut agent = agent.configure(|config| config.compaction_strategy = Some(Arc::new(SummarizingCompaction)));
    assert_eq!(agent.compact().await.unwrap().status, Status::Complete);
    assert!(texts(agent.messages()).iter().any(|text| text.contains("They asked a lot.")));
    assert_eq!(last_request(&provider).max_tokens, Some(2_000));
}

#[tokio::test(start_paused = true)]
async fn a_summary_that_stalls_gives_way_to_the_default() {
    let provider = ScriptedProvider::from_fn(|_| fail(ErrorKind::Stall).after(Timeouts::default().idle));
    let agent = agent_for(model("main", 90_000), &provider).with_conversation(exchanges(300));
    let mut agent = agent.with_compaction(SummarizingCompaction);
    assert_eq!(agent.compact().await.unwrap().status, Status::Complete);
    assert_eq!((provider.requests().len(), agent.messages().len() < 600), (1, true));
}
