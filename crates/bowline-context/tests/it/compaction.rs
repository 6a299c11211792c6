use bowline_context::*;
use bowline_core::serde_json::json;
use bowline_core::{Block, Error, ErrorKind, Message, Role, ToolCall, ToolResult, async_trait};

use crate::kit::*;

#[test]
fn parallel_and_pending_calls_stay_whole_at_every_size() {
    let mut history = vec![Message::user(TASK)];
    history.extend((0..6).flat_map(|n| batch(&format!("b{n}"), &vec![words(30); 3])));
    let [pending, _] = batch("pending", &[String::new(), String::new()]);
    history.push(pending.clone());
    for (keep_first, keep_recent) in (0..5).flat_map(|first| (0..7).map(move |recent| (first, recent))) {
        let config = ContextConfig { keep_first, keep_recent, ..ContextConfig::default() };
        for tokens in (150..1_200).step_by(50) {
            let result = compact_to(&history, &config, tokens).unwrap();
            assert_sendable(&result);
            assert!(size(&result) <= tokens);
            assert!(result.last().unwrap().is_same(&pending));
        }
    }
}

#[test]
fn a_later_task_and_a_pin_outlast_many_compactions() {
    let (first, answer) = (Message::user("Rename the crate."), Message::assistant("It is renamed."));
    let (second, rule) = (Message::user(TASK), Message::user("Never touch the public API.").pinned());
    let mut history = vec![first.clone()];
    history.extend((1000..1005).flat_map(|n| turn(n, 100)));
    history.extend([answer.clone(), rule.clone(), Message::assistant("Understood."), second.clone()]);
    let mut fitter = Fitter::new(ContextConfig::from_context_window(20_000)).with_prompt("", &[]);
    let mut compactions = 0;
    for n in 0..200 {
        let sent = block_on(fitter.fit(&history)).unwrap();
        compactions += usize::from(sent != history);
        let place = |message: &Message| sent.iter().position(|other| other.is_same(message));
        assert!(place(&rule).is_some() && place(&second).is_some());
        assert!(place(&first) < place(&answer) && place(&answer) < place(&second), "the first task reads as open");
        assert!(digests(&sent).len() <= 1);
        assert_sendable(&sent);
        fitter.observe(None);
        history = [sent, turn(n, 250).to_vec()].concat();
    }
    assert!(compactions >= 3);
}

#[test]
fn a_task_stays_open_when_a_hook_sends_the_model_back_to_work() {
    let mut history = vec![Message::user(TASK), Message::assistant("Done."), Message::note("hook", "Tests fail.")];
    history.extend((0..30).flat_map(|n| turn(n, 200)));
    history.push(Message::user("Look at the lexer too."));
    history.extend((30..60).flat_map(|n| turn(n, 200)));
    let once = compact_to(&history, &ContextConfig::default(), 3_000).unwrap();
    let twice = compact_to(&once, &ContextConfig { keep_first: 0, ..ContextConfig::default() }, 600).unwrap();
    let requests: Vec<_> = twice.iter().filter(|message| message.role() == Role::User).map(Message::text).collect();
    assert_eq!(requests, [TASK, "Look at the lexer too."]);
}

#[test]
fn the_digest_folds_in_earlier_ones_and_leads_to_all_that_was_dropped() {
    let (config, store) = (ContextConfig { keep_first: 0, ..ContextConfig::default() }, SharedState::new());
    let mut history = vec![Message::user("Rename the crate."), Message::assistant("It is renamed."), TASK.into()];
    for round in 0..3 {
        history.extend((round * 40..round * 40 + 40).flat_map(|n| turn(n, 200)));
        let request = CompactionRequest { store: Some(&store), ..request(&history, &config, 3_000) };
        history = block_on(compact(None, request)).unwrap().messages;
    }
    let [digest] = &digests(&history)[..] else { panic!("one digest is expected") };
    assert!(digest.contains("- finished request: Rename the crate."), "{digest}");
    assert!(digest.contains(r#"- ran: bash {"step":"t100.0"}"#), "{digest}");
    let mut text = digest.clone();
    for _ in 0..3 {
        text = block_on(store.get(field(&text, "key"))).unwrap().unwrap().to_string();
    }
    assert!(text.contains("## result of t0.0\noutput 0\n"));
}

#[test]
fn an_oversized_recent_result_is_cut_and_can_be_fetched() {
    let (config, store, output) = (ContextConfig::default(), SharedState::new(), lines(20_000));
    let history = [run(3, 50), batch("big", &[output.clone(), "small".into()]).to_vec()].concat();
    let request = CompactionRequest { store: Some(&store), ..request(&history, &config, 2_000) };
    let result = block_on(compact(None, request)).unwrap().messages;
    assert!((1_000..=2_000).contains(&size(&result)));
    let texts: Vec<_> = result.last().unwrap().results().map(ToolResult::text).collect();
    assert!(texts[0].starts_with("line 0\n") && texts[0].ends_with("\nline 19999"));
    assert_eq!(texts[1], "small");
    assert_eq!(block_on(store.get(field(&texts[0], "key"))).unwrap().as_deref(), Some(&*output));
}

#[test]
fn an_unseen_result_stays_uncut_while_it_fits_the_budget() {
    let history = [run(40, 100), turn(99, 6_000).to_vec()].concat();
    let config = ContextConfig::default();
    let mut request = request(&history, &config, 3_000);
    (request.target.budget, request.target.limit) = (8_000, 9_000);
    let result = block_on(compact(None, request)).unwrap().messages;
    assert!(result.last().unwrap().is_same(history.last().unwrap()));
    assert!((6_300..7_100).contains(&size(&result)), "the rest gets half of the room that is left");
}

#[test]
fn the_answer_that_a_new_request_refers_to_is_cut_rather_than_dropped() {
    let history = ["Count.".into(), Message::assistant(lines(2_000)), "Now backwards.".into()];
    let result = compact_to(&history, &ContextConfig::default(), 1_000).unwrap();
    let answer = result[result.len() - 2].text();
    assert!(answer.starts_with("line 0\n") && answer.ends_with("line 1999") && size(&result) <= 1_000);
}

#[test]
fn a_call_too_large_to_keep_is_recorded_in_the_digest() {
    let call = ToolCall::new("w", "write_file", json!({"path": "a.txt", "text": words(9_000)}));
    let turn = [Message::new(Role::Assistant, [Block::from(call)]), Message::tool_results([ToolResult::ok("w", "ok")])];
    let result = compact_to(&[run(0, 0), turn.to_vec()].concat(), &ContextConfig::default(), 1_000).unwrap();
    assert_eq!(result.len(), 2);
    assert!(result[1].text().contains(r#"- ran: write_file {"path":"a.txt""#));
}

#[test]
fn an_oversized_task_is_an_error_that_names_it() {
    let history = [Message::user(words(5_000))];
    let error = compact_to(&history, &ContextConfig::default(), 1_000).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextOverflow);
    let expected = format!("the open task (about {} tokens) cannot fit the 1000 tokens", size(&history));
    assert!(error.message().starts_with(&expected), "{error}");
}

#[test]
fn a_task_that_fills_the_window_is_not_compacted_on_every_turn() {
    let mut fitter = Fitter::new(ContextConfig::from_context_window(10_000)).with_prompt("", &[]);
    let mut history = vec![Message::user(words(7_250))];
    let mut compactions = 0;
    for n in 0..100 {
        let sent = block_on(fitter.fit(&history)).unwrap();
        compactions += usize::from(sent != history);
        assert!(size(&sent) <= 8_000);
        fitter.observe(Some(&bowline_core::Usage::new(size(&sent) as u64 + 8, 1)));
        history = [sent, turn(n, 20).to_vec()].concat();
    }
    assert!((1..=15).contains(&compactions), "{compactions}");
}

#[test]
fn application_messages_go_with_their_surroundings_unless_pinned() {
    let mut history = run(60, 200);
    history.insert(21, Message::app("old", words(50_000)));
    history.insert(21, Message::app("bookmark", "here").pinned());
    history.push(Message::app("new", words(50_000)));
    let result = compact_to(&history, &ContextConfig::default(), 2_000).unwrap();
    assert_eq!(result.iter().filter_map(Message::label).collect::<Vec<_>>(), ["bookmark", "digest", "new"]);
}

#[test]
fn a_history_with_nothing_worth_dropping_comes_back_as_it_is() {
    let history = run(3, 20);
    assert_eq!(compact_to(&history, &ContextConfig::default(), 10_000).unwrap(), history);
    assert_eq!(compact_to(&[], &ContextConfig::default(), 0).unwrap(), []);
}

#[test]
fn the_default_keeps_the_last_twenty_calls_across_a_wide_batch() {
    let history = [run(60, 600), batch("wide", &vec![words(600); 14]).to_vec(), turn(60, 600).to_vec()].concat();
    let result = compact_to(&history, &ContextConfig::default(), 30_000).unwrap();
    let digest = result.iter().position(|message| message.role() == Role::Note).unwrap();
    assert_eq!(result[digest..].iter().flat_map(Message::results).count(), 20);
    assert!(history.ends_with(&result[digest + 1..]));
}

struct Custom(fn(&[Message]) -> Vec<Message>);

#[async_trait]
impl CompactionStrategy for Custom {
    async fn compact(&self, request: CompactionRequest<'_>) -> Result<Compaction, Error> {
        Ok(self.0(request.messages).into())
    }
}

#[test]
fn a_strategy_that_breaks_a_rule_gives_way_to_the_default() {
    let (mut history, config) = (run(30, 200), ContextConfig::default());
    history.insert(1, Message::note("rule", "Be brief.").pinned());
    let with = |strategy| block_on(compact(Some(&strategy), request(&history, &config, 2_000))).unwrap();
    let faults = [
        (Custom(|_| panic!("on purpose")), "panicked"),
        (Custom(|all| [&all[1..2], &all[60..]].concat()), "lost the open task"),
        (Custom(|all| [&all[..1], &all[60..]].concat()), "lost a pinned message"),
        (Custom(|all| [&all[..2], &all[61..]].concat()), "parted the call \"t29.0\""),
        (Custom(|all| [&all[60..], &all[..2]].concat()), "model's first"),
        (Custom(|all| [&all[..2], &[Message::assistant("So far, so good.")]].concat()), "model's last"),
        (Custom(<[Message]>::to_vec), "where the target was 2000"),
    ];
    for (strategy, fault) in faults {
        let compaction = with(strategy);
        assert!(compaction.fallback.unwrap().message().contains(fault), "{fault}");
        assert_eq!(compaction.messages, compact_to(&history, &config, 2_000).unwrap());
    }
    let sound = with(Custom(|all| [&all[..2], &all[60..]].concat()));
    assert_eq!((sound.messages.len(), sound.fallback), (4, None));
}

#[test]
fn a_reply_that_is_cut_off_or_blank_leaves_its_task_open() {
    use bowline_core::{Block, Reply, StopReason};

    let task = words(400);
    for (text, stop, closes) in [
        ("Half", StopReason::MaxTokens, false),
        (" ", StopReason::EndTurn, false),
        ("Done.", StopReason::EndTurn, true),
    ] {
        let reply = Message::from_model([Block::text(text)], Reply::new(stop, None));
        let start = [Message::user("Hello."), Message::assistant("Hello."), Message::user(&task), reply];
        let history = [&start[..], &[Message::user("Go on.")], &run(100, 200)[1..]].concat();
        let kept = compact_to(&history, &ContextConfig::default(), 4_000).unwrap();
        assert_eq!(kept.iter().any(|message| message.text() == task), !closes, "{text}");
    }
}
