//! The loop keeps each request inside the window, and never loses the task.

use crate::support::*;

fn small(provider: &ScriptedProvider, window: u32) -> Agent {
    agent_for(model("small", window), provider).with_limits(ExecutionLimits::unlimited())
}

/// A vendor with a window that it does not tell in advance, and names in its refusals or not.
fn vendor(window: usize, names_it: bool) -> ScriptedProvider {
    ScriptedProvider::from_fn(move |request| match prompt_size(request) {
        size if size > window => ScriptedReply::error(too_long(names_it.then_some(window as u64))),
        _ => say("ok"),
    })
}

fn too_long(window: Option<u64>) -> Error {
    Error::new(ErrorKind::ContextOverflow, "too long").with_overflow(window, None)
}

fn compactions(events: &[AgentEvent]) -> usize {
    events.iter().filter(|event| matches!(event, AgentEvent::Compacted { .. })).count()
}

fn saved(messages: Vec<Message>) -> Conversation {
    reloaded(&messages.into())
}

#[tokio::test]
async fn no_setting_parts_a_call_from_its_result() {
    for (window, keep_first, keep_recent) in
        [1_500, 4_000].into_iter().flat_map(|w| (0..12).map(move |n| (w, n % 4, n)))
    {
        let provider = numbered(|n, _| match n {
            20 => say("ok"),
            _ => (0..=n % 4).fold(say("Next."), |reply, k| reply.and_call("work", json!({"n": n, "k": k}))),
        });
        let context = ContextConfig { keep_first, keep_recent, ..ContextConfig::from_context_window(window) };
        let mut agent = agent_on(&provider).with_tool(fixed("work", words(90))).with_context_config(context);
        let (events, outcome) = watch(agent.prompt("go")).await;
        assert!(outcome.answer().is_ok() && compactions(&events) > 0);
        provider.requests().iter().for_each(|request| check_sendable(&request.messages).unwrap());
    }
}

#[tokio::test]
async fn compacting_a_paused_run_keeps_its_pending_calls() {
    let (agent, _) = scripted([call("work"), say("ok")]);
    let agent = agent.with_tool(fixed("work", "ran")).with_tool_middleware(ask_for("work"));
    let mut agent = agent.with_conversation(exchanges(60));
    let _ = agent.prompt("go").await.unwrap();
    assert_eq!(agent.compact().await.unwrap().status, Status::Complete);
    assert!(agent.messages().len() < 100);
    agent.decide(&agent.approvals()[0].id, Decision::Approve).unwrap();
    assert_eq!(agent.resume().await.unwrap().answer(), Ok("ok"));
    check_sendable(agent.messages()).unwrap();
}

#[tokio::test]
async fn the_open_task_and_pinned_messages_are_in_every_request() {
    let provider = worker(200);
    let history = saved(vec!["Task one.".into(), Message::assistant("Task one is done.")]);
    let mut agent = small(&provider, 6_000).with_tool(fixed("work", words(60))).with_conversation(history);
    let (events, outcome) =
        watch(agent.prompt_messages([Message::user("Use tabs.").pinned(), "Task two.".into()])).await;
    assert!(outcome.answer().is_ok() && compactions(&events) >= 3);
    for request in provider.requests() {
        let has = |text: &str| request.messages.iter().any(|message| message.text() == text);
        assert!(has("Use tabs.") && has("Task two.") && has("Task one.") == has("Task one is done."));
    }
}

#[tokio::test]
async fn a_bad_summary_is_reported_and_never_enters_the_history() {
    let cut = say("BAD and").with_stop(StopReason::MaxTokens);
    for summary in [fail(ErrorKind::Overloaded), say(" "), cut, say(&"BAD ".repeat(20_000))] {
        let provider =
            ScriptedProvider::from_fn(move |it| if it.system_prompt.is_empty() { say("ok") } else { summary.clone() });
        let agent = small(&provider, 8_000).with_compaction(SummarizingCompaction);
        let mut agent = agent.with_conversation(saved(exchanges(80)));
        let (events, outcome) = watch(agent.prompt("go")).await;
        assert_eq!(outcome.answer(), Ok("ok"));
        assert!(events.iter().any(|event| matches!(event, AgentEvent::Compacted { fallback: Some(_), .. })));
        assert!(!texts(agent.messages()).concat().contains("BAD"));
    }
}

#[tokio::test]
async fn a_span_of_twice_the_window_is_summarised_in_pieces_that_are_billed_and_not_shown() {
    let provider = ScriptedProvider::from_fn(|_| say("The gist.").with_usage(Usage::new(0, 3)));
    let mut agent =
        small(&provider, 8_000).with_compaction(SummarizingCompaction).with_conversation(saved(exchanges(200)));
    let (events, outcome) = watch(agent.compact()).await;
    let requests = provider.requests();
    assert!(requests.len() > 2 && requests.iter().all(|it| prompt_size(it) + it.max_tokens.unwrap() as usize <= 8_000));
    assert_eq!((outcome.stats.usage.output, &outcome.stats), (3 * requests.len() as u64, &agent.stats()));
    assert!(!events.iter().any(|event| matches!(event, AgentEvent::Text { .. })));

    let kept = texts(agent.messages()).concat();
    assert_has(&kept, "The gist.");
    let seen = requests.iter().flat_map(|request| texts(&request.messages)).collect::<String>() + &kept;
    (0..200).for_each(|n| assert!(seen.contains(&format!("Question {n}?")), "{n}"));
}

#[tokio::test]
async fn a_task_that_fills_most_of_the_window_is_not_compacted_on_every_turn() {
    let mut agent = small(&worker(30), 8_000).with_tool(fixed("work", "ran"));
    let (events, outcome) = watch(agent.prompt(words(4_700))).await;
    assert!(outcome.answer().is_ok() && compactions(&events) < 10, "{} {outcome:?}", compactions(&events));
}

#[tokio::test]
async fn a_prompt_that_cannot_fit_is_an_error_that_does_not_fail_the_next_prompt() {
    let (known, hidden) = (vendor(4_000, false), vendor(4_000, true));
    for agent in [small(&known, 4_000), agent_on(&known), agent_on(&hidden)] {
        let mut agent = agent.with_conversation(exchanges(2));
        let error = agent.prompt(words(9_000)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextOverflow);
        assert_has(error.message(), "the open task");
        assert_eq!(agent.messages().len(), 5);
        let mut agent = agent.fresh().with_conversation(reloaded(agent.conversation()));
        assert_eq!(agent.prompt("Never mind.").await.unwrap().answer(), Ok("ok"));
    }
}

#[tokio::test]
async fn no_request_reaches_the_vendor_oversized() {
    let korean: Vec<_> =
        (0..90).flat_map(|_| ["질문".into(), Message::assistant("한국어 문장입니다 漢字 ".repeat(60))]).collect();
    let context = ContextConfig { truncate_tool_output_on_append: false, ..ContextConfig::from_context_window(20_000) };
    for (history, output) in [(exchanges(400), 5), (korean, 5), (exchanges(1), 60_000)] {
        let provider = worker(2);
        let agent = small(&provider, 20_000).with_context_config(context.clone());
        let mut agent = agent.with_tool(fixed("work", words(output))).with_conversation(saved(history));
        assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("done"));
        assert!(provider.requests().iter().all(|request| prompt_size(request) <= 16_000));
    }
}

#[tokio::test]
async fn reported_usage_with_cached_input_corrects_the_estimate() {
    let counted = |request: &StreamConfig| 2 * prompt_size(request) as u64;
    let provider = numbered(move |n, request| {
        let usage = Usage { input: 10, cache_read: counted(request) - 10, ..Usage::default() };
        if n < 60 { ScriptedReply::call("work", json!({"n": n})) } else { say("ok") }.with_usage(usage)
    });
    assert_eq!(
        small(&provider, 8_000).with_tool(fixed("work", words(150))).prompt("go").await.unwrap().answer(),
        Ok("ok")
    );
    assert!(provider.requests().iter().all(|request| counted(request) <= 8_000));
}

#[tokio::test]
async fn an_overflow_leads_to_smaller_requests_and_the_window_is_remembered() {
    for names_it in [true, false] {
        let provider = vendor(3_000, names_it);
        let mut agent = agent_on(&provider).with_conversation(saved(exchanges(100)));
        assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
        let sizes: Vec<_> = provider.requests().iter().map(prompt_size).collect();
        assert!(sizes.len() > 1 && sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
        let agent = agent.fresh().with_conversation(reloaded(agent.conversation()));
        assert!(agent.context_use().unwrap().budget < if names_it { 3_000 } else { 6_000 });
    }
}

#[tokio::test]
async fn endless_overflows_end_in_an_error_with_the_history_intact() {
    let provider = vendor(0, false);
    let mut agent = agent_on(&provider).with_conversation(saved(exchanges(100)));
    assert_eq!(agent.prompt("go").await.unwrap_err().kind(), ErrorKind::ContextOverflow);
    let sizes: Vec<_> = provider.requests().iter().map(prompt_size).collect();
    assert!((2..=5).contains(&sizes.len()) && sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
    assert_eq!(agent.messages(), [exchanges(100), vec!["go".into()]].concat());
}

#[tokio::test]
async fn a_vendor_that_counts_the_output_cap_gets_a_lower_one_and_the_same_history() {
    for task in [10, 2_800] {
        let provider = ScriptedProvider::from_fn(|it| match prompt_size(it) + it.max_tokens.unwrap() as usize {
            0..=4_000 => say("ok"),
            _ => ScriptedReply::error(too_long(Some(4_000))),
        });
        assert_eq!(agent_on(&provider).with_max_tokens(8_000).prompt(words(task)).await.unwrap().answer(), Ok("ok"));
        assert_eq!(provider.requests()[0].messages, provider.requests()[1].messages);
    }
}

#[tokio::test]
async fn with_compaction_switched_off_an_overflow_is_final() {
    let provider = vendor(3_000, true);
    let mut agent =
        agent_on(&provider).with_context_config(ContextConfig::unlimited()).with_conversation(exchanges(100));
    assert_eq!(agent.prompt("go").await.unwrap_err().kind(), ErrorKind::ContextOverflow);
    assert_eq!((provider.requests().len(), agent.messages().len()), (1, 201));
}

#[tokio::test]
async fn a_window_that_was_only_guessed_refuses_no_later_task() {
    let provider = numbered(|n, _| if n == 0 { fail(ErrorKind::ContextOverflow) } else { say("ok") });
    let mut agent = agent_on(&provider).with_conversation(exchanges(10));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
    assert_eq!(agent.prompt(words(2_000)).await.unwrap().answer(), Ok("ok"));
}

fn chatting(stop: StopReason) -> ScriptedProvider {
    ScriptedProvider::from_fn(move |request| {
        say(&words(400)).with_stop(stop.clone()).with_usage(Usage::new(prompt_size(request) as u64, 10))
    })
}

fn text_of(tokens: usize) -> String {
    words(tokens * 1_000 / estimate_tokens(&words(1_000)))
}

#[tokio::test]
async fn a_long_paste_does_not_push_out_a_history_that_fits_beside_it() {
    let provider = chatting(StopReason::EndTurn);
    let mut agent = agent_for(model("main", 128_000), &provider);
    while !texts(agent.messages()).iter().any(|text| text.contains("Earlier messages were removed")) {
        agent.prompt(words(100)).await.unwrap().answer().unwrap();
    }
    let recent = agent.messages()[agent.messages().len() - 10..].to_vec();
    agent.prompt(text_of(66_000)).await.unwrap().answer().unwrap();
    assert!(
        last_request(&provider).messages.windows(10).any(|kept| kept.iter().zip(&recent).all(|(a, b)| a.is_same(b)))
    );
}

#[tokio::test]
async fn a_prompt_that_got_no_whole_answer_makes_room_for_the_next() {
    for stop in [StopReason::MaxTokens, StopReason::Refusal("refusal".into())] {
        let provider = chatting(stop);
        let mut agent = agent_for(model("main", 128_000), &provider);
        let second = format!("Now this: {}", text_of(55_000));
        let status = agent.prompt(text_of(55_000)).await.unwrap().status;
        assert_eq!(agent.prompt(second.as_str()).await.unwrap().status, status);
        assert_eq!(texts(&last_request(&provider).messages).last(), Some(&second));
    }
}

#[tokio::test]
async fn an_output_cap_that_thinking_raised_still_fits_the_window() {
    let mut claude = ModelConfig::custom(Protocol::Anthropic, "gateway", "http://h", "claude-sonnet-4-5", "Claude");
    claude.context_window = 128_000;
    let provider = chatting(StopReason::EndTurn);
    let mut agent = agent_for(claude, &provider).configure(|config| config.thinking_level = ThinkingLevel::Max);
    agent.prompt(text_of(95_000)).await.unwrap().answer().unwrap();
    let request = last_request(&provider);
    assert!(prompt_size(&request) + request.output_cap().unwrap() as usize <= 128_000);
}

#[tokio::test]
async fn a_fallback_is_not_told_to_go_on_with_a_task_that_it_cannot_see() {
    let provider = numbered(|number, _| match number {
        0 => say("To begin").with_stop(StopReason::MaxTokens),
        _ => fail(ErrorKind::Overloaded),
    });
    let small = ScriptedProvider::new([say("With what?")]);
    let mut agent = agent_for(model("main", 128_000), &provider)
        .with_retry(RetryConfig::none())
        .with_fallback(Fallback::new(Arc::new(small.clone()), model("small", 32_000)));
    assert_eq!(agent.prompt(text_of(50_000)).await.unwrap().status, Status::Truncated);
    assert_has(agent.prompt("Go on.").await.unwrap_err().message(), "the fallback is too small");
    assert!(small.requests().is_empty());
}
