use bowline_context::*;
use bowline_core::{Error, ErrorKind, Message, Usage};

use crate::kit::*;

fn reported(tokens: usize) -> Usage {
    Usage::new(tokens as u64, 10)
}

fn refusal(window: Option<u64>, prompt: Option<u64>) -> Error {
    Error::new(ErrorKind::ContextOverflow, "too long").with_overflow(window, prompt)
}

#[test]
fn a_resumed_history_is_fitted_before_its_first_request() {
    let mut fitter = Fitter::new(ContextConfig::from_context_window(20_000)).with_prompt(&words(6_000), &[]);
    assert!(size(&block_on(fitter.fit(&run(55, 200))).unwrap()) < 8_000);
}

#[test]
fn the_estimate_is_cautious_at_first_and_then_follows_reports_with_cached_input() {
    let config = ContextConfig::from_context_window(128_000);
    let (frame, mut meter) = (frame(&config, 128_000), Meter::default());
    assert_eq!(meter.prompt_tokens(&frame, 49_900), 60_000);
    meter.observe(
        &frame,
        49_900,
        Some(&Usage { input: 5, cache_read: 40_000, cache_write: 4_995, ..Usage::default() }),
    );
    assert_eq!(meter.prompt_tokens(&frame, 49_900), 45_000);
    assert_eq!(meter.due(&frame, 49_900), None);
    // A batch after the report counts in full, though earlier text was overestimated.
    assert_eq!(meter.prompt_tokens(&frame, 109_900), 105_000);
    assert_eq!(meter.due(&frame, 109_900).unwrap().reason, CompactionReason::Full);
}

#[test]
fn a_tokenizer_that_counts_korean_three_times_over_never_overflows() {
    let mut fitter = Fitter::new(ContextConfig::from_context_window(16_000)).with_prompt("", &[]);
    let mut history = vec![Message::user("파서가 빈 입력을 거부하는 이유를 찾아 주세요.")];
    for n in 0..100 {
        history = block_on(fitter.fit(&history)).unwrap();
        let counted = 3 * size(&history) + 300;
        assert!(counted <= 12_800, "{counted} tokens on turn {n}");
        fitter.observe(Some(&reported(counted)));
        history
            .extend(batch(&format!("t{n}"), &["내일 아침에 도서관에 가서 책을 돌려줍니다.\n".repeat(5 + n % 7 * 10)]));
    }
    assert_eq!(digests(&history).len(), 1);
}

#[test]
fn nonsense_usage_is_ignored() {
    let config = ContextConfig::default();
    let frame = frame(&config, 128_000);
    for constant in [0, 1, 1_000, 50_000, u64::MAX] {
        let mut meter = Meter::default();
        for history in (100..60_000).step_by(500) {
            meter.observe(&frame, history, Some(&Usage::new(constant, 0)));
        }
        assert_eq!(meter.prompt_tokens(&frame, 59_900), 72_000, "{constant}");
    }
}

#[test]
fn the_smaller_of_the_settings_and_the_window_sets_the_budget() {
    let config = ContextConfig { max_context_tokens: 50_100, ..ContextConfig::default() };
    let mut meter = Meter::default();
    assert_eq!(meter.budget(&frame(&config, 1_000_000)), 45_100);
    assert_eq!(meter.budget(&frame(&config, 10_125)), 7_300);
    meter.overflowed(&frame(&config, 1_000_000), 20_000, &refusal(Some(10_125), None));
    assert_eq!(meter.budget(&frame(&config, 1_000_000)), 7_300);
}

#[test]
fn the_output_cap_shrinks_to_the_reserve_and_the_budget_does_not() {
    for (window, max_output) in [(1_000_000, 384_000), (200_000, 64_000), (2_048, 4_096)] {
        let config = ContextConfig::from_context_window(window);
        let (frame, meter) = (Frame { max_output, ..frame(&config, window) }, Meter::default());
        assert!(meter.budget(&frame) > window * 7 / 10);
        assert!(meter.output_cap(&frame, 0) >= max_output.min(window * 9 / 10));
        for history in (0..window).step_by(window / 100).filter(|&history| meter.due(&frame, history).is_none()) {
            let cap = meter.output_cap(&frame, history);
            assert!(cap >= window / 5 && meter.prompt_tokens(&frame, history) + cap <= window);
        }
    }
}

#[test]
fn a_prompt_larger_than_the_window_is_an_error_with_the_numbers() {
    let config = ContextConfig::default();
    let error = Meter::default().check(&Frame { overhead: 3_000, ..frame(&config, 2_048) }).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(["3000", "1638", "2048"].iter().all(|number| error.message().contains(number)), "{error}");
}

/// The refusals that it takes for `history` to fit a server's real window.
fn refusals(history: &[Message], window: usize, error: impl Fn(usize) -> Error) -> usize {
    let mut fitter = Fitter::new(ContextConfig::from_context_window(200_000)).with_prompt("Be brief.", &[]);
    let (mut history, mut count) = (block_on(fitter.fit(history)).unwrap(), 0);
    while size(&history) > window {
        let smaller = block_on(fitter.refit(&history, error(size(&history)))).unwrap();
        assert!(size(&smaller) < size(&history));
        (history, count) = (smaller, count + 1);
    }
    // What was learnt holds, but for a guess that is now and then put to the test.
    for n in 0..100 {
        fitter.observe(Some(&reported(size(&history))));
        history = block_on(fitter.fit(&[history, turn(1_000 + n, 100).to_vec()].concat())).unwrap();
        while size(&history) > window {
            (history, count) = (block_on(fitter.refit(&history, error(size(&history)))).unwrap(), count + 1);
        }
    }
    assert_eq!(history[0].text(), TASK);
    count
}

#[test]
fn a_named_window_is_believed_at_once() {
    for window in [2_048, 8_192, 65_536] {
        assert_eq!(refusals(&run(500, 200), window, |size| refusal(Some(window as u64), Some(size as u64))), 1);
    }
}

#[test]
fn refusals_without_a_number_or_with_a_wrong_one_converge() {
    // The guess is put to the test twice in a hundred turns.
    let doubts = 2;
    for window in [2_048, 8_192, 65_536] {
        assert!(refusals(&run(500, 200), window, |_| refusal(None, None)) <= 4 + doubts, "{window}");
        assert!(refusals(&run(500, 200), window, |_| refusal(Some(u64::MAX), None)) <= 5 + doubts, "{window}");
    }
}

#[test]
fn one_refusal_without_a_number_does_not_shrink_the_window_for_good() {
    let mut fitter = Fitter::new(ContextConfig::from_context_window(200_000)).with_prompt("", &[]);
    let mut history = block_on(fitter.refit(&run(20, 200), refusal(None, None))).unwrap();
    let mut sizes = Vec::new();
    for n in 0..200 {
        fitter.observe(Some(&reported(size(&history))));
        history = block_on(fitter.fit(&[history, turn(1_000 + n, 600).to_vec()].concat())).unwrap();
        sizes.push(size(&history));
    }
    assert!(sizes[..30].iter().all(|size| *size < 4_000), "the guess holds at first: {sizes:?}");
    assert!(sizes[32..].is_sorted() && sizes[199] > 100_000, "{sizes:?}");
}

#[test]
fn a_refusal_of_the_output_cap_alone_lowers_the_cap_and_keeps_the_task() {
    let (config, history) = (ContextConfig::default(), run(0, 0));
    let (frame, mut meter) = (frame(&config, 128_000), Meter::default());
    let target = meter.overflowed(&frame, size(&history), &refusal(Some(4_096), None));
    let request = CompactionRequest { target, ..request(&history, &config, 0) };
    assert_eq!(block_on(compact(None, request)).unwrap().messages, history);
    assert!(meter.output_cap(&frame, size(&history)) < 4_000);
}

#[test]
fn only_an_overflow_leads_to_a_smaller_history() {
    let quota = Error::new(ErrorKind::RateLimit, "too many tokens per minute");
    let mut fitter = Fitter::new(ContextConfig::default());
    assert_eq!(block_on(fitter.refit(&run(50, 200), quota.clone())), Err(quota));
    let error = block_on(fitter.refit(&[Message::user(words(9_000))], refusal(None, None))).unwrap_err();
    assert!(error.message().starts_with("too long; the open task"), "{error}");
}

#[test]
fn a_window_of_2048_holds_a_long_run_with_tools() {
    let store = SharedState::new();
    let tools = [bowline_core::AgentTool::definition(&store.tool())];
    assert!(tools[0].tokens() < 90, "{}", tools[0].tokens());
    let config = ContextConfig::from_context_window(2_048);
    let mut fitter = Fitter::new(config).with_prompt(&words(200), &tools).with_store(store);
    let (mut history, mut compactions) = (run(0, 0), 0);
    for n in 0..60 {
        let sent = block_on(fitter.fit(&history)).unwrap();
        compactions += usize::from(sent != history);
        assert!(sent.last().unwrap().is_same(history.last().unwrap()));
        let counted = (size(&sent) + 300) * 5 / 4;
        assert!(counted <= 1_638);
        fitter.observe(Some(&reported(counted)));
        let output = block_on(fitter.cap_tool_output("bash", words(if n % 2 == 0 { 5_000 } else { 20 })));
        history = [sent, batch(&format!("t{n}"), &[output.to_string()]).to_vec()].concat();
    }
    assert!((5..=20).contains(&compactions), "{compactions}");
}

#[test]
fn a_meter_survives_being_saved() {
    let config = ContextConfig::default();
    let (frame, mut meter) = (frame(&config, 128_000), Meter::default());
    for history in [1_000, 4_321, 9_876] {
        meter.observe(&frame, history, Some(&reported(history * 4 / 3)));
    }
    meter.overflowed(&frame, 30_000, &refusal(None, None));
    assert_eq!(serde_json::from_str::<Meter>(&serde_json::to_string(&meter).unwrap()).unwrap(), meter);
}
