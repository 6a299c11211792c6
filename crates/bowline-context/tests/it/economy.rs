use bowline_context::*;
use bowline_core::{ContextTier, CostConfig, Message, Usage};

use crate::kit::*;

/// The input cost of 400 turns at Claude's ratios, and the largest prompt.
fn bill(window: usize, strategy: impl CompactionStrategy + 'static) -> (f64, usize) {
    let config = ContextConfig::from_context_window(window);
    let mut fitter = Fitter::new(config).with_prompt("", &[]).with_strategy(strategy);
    let (mut history, mut cached, mut cost, mut largest) = (run(0, 0), 0, 0.0, 0);
    let output = bowline_core::Text::from(words(1_000));
    for n in 0..400 {
        let sent = block_on(fitter.fit(&history)).unwrap();
        let read = if sent == history { cached } else { 0 };
        assert!(sent.ends_with(&history[history.len().saturating_sub(10)..]), "the last five calls were lost");
        cached = size(&sent);
        cost += 0.1 * read as f64 + 1.25 * (cached - read) as f64;
        largest = largest.max(cached);
        fitter.observe(Some(&Usage::new(cached as u64 + 8, 1)));
        let [calls, _] = turn(n, 0);
        let results = Message::tool_results([bowline_core::ToolResult::ok(format!("t{n}.0"), output.clone())]);
        history = [sent, vec![calls, results]].concat();
    }
    (cost, largest)
}

#[test]
fn economy_halves_the_bill_whatever_the_window() {
    let (default, _) = bill(128_000, DefaultCompaction);
    let (economy, _) = bill(128_000, EconomyCompaction::default());
    assert!(economy < default * 0.5, "{economy} against {default}");
    assert_eq!(bill(1_000_000, EconomyCompaction::default()).0, economy);
}

#[test]
fn cheaper_reads_make_economy_wait_longer_but_not_into_a_dearer_tier() {
    let cheap_reads = CostConfig::new(1.0, 4.0).with_cache_read(0.001);
    assert!(bill(1_000_000, EconomyCompaction::from_cost(&cheap_reads)).1 > 80_000);
    let tiered = cheap_reads.with_context_tier(ContextTier::new(50_000, 2.0, 8.0));
    assert!((45_000..=50_000).contains(&bill(1_000_000, EconomyCompaction::from_cost(&tiered)).1));
}

/// The size of the history before each compaction in 600 turns.
fn peaks(mut fitter: Fitter) -> Vec<usize> {
    let (mut history, mut peaks) = (run(0, 0), Vec::new());
    for n in 0..600 {
        let sent = block_on(fitter.fit(&history)).unwrap();
        peaks.extend((sent != history).then(|| size(&history)));
        assert!(sent.ends_with(&history[history.len().saturating_sub(40)..]), "the last twenty calls were lost");
        fitter.observe(Some(&Usage::new(size(&sent) as u64 + 8, 1)));
        history = [sent, turn(n, 600).to_vec()].concat();
    }
    peaks
}

#[test]
fn the_default_fills_the_window_once_and_then_keeps_to_about_half() {
    let fitter = || Fitter::new(ContextConfig::from_context_window(128_000)).with_prompt("", &[]);
    let default = peaks(fitter());
    assert!(default[0] > 90_000 && default.len() > 5, "{default:?}");
    assert!(default[1..].iter().all(|peak| (45_000..50_000).contains(peak)), "{default:?}");
    assert_eq!(peaks(fitter().with_strategy(DefaultCompaction)), default);

    // A summary costs a request, so it waits for a full window every time.
    let summarized = peaks(fitter().with_strategy(SummarizingCompaction));
    assert!(summarized.len() > 1 && summarized.iter().all(|peak| *peak > 90_000), "{summarized:?}");
}
