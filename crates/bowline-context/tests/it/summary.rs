use std::sync::Mutex;

use bowline_context::*;
use bowline_core::{Block, Error, ErrorKind, Message, Reply, StopReason, Text, async_trait, estimate_tokens};

use crate::kit::*;

struct Writer {
    window: usize,
    write: fn(&str) -> Result<Message, Error>,
    given: Mutex<Vec<String>>,
}

#[async_trait]
impl Summarizer for Writer {
    fn window(&self) -> usize {
        self.window
    }

    async fn summarize(&self, system_prompt: &str, text: Text, max_tokens: u32) -> Result<Message, Error> {
        assert!(estimate_tokens(system_prompt) + text.tokens() + max_tokens as usize <= self.window);
        self.given.lock().unwrap().push(text.to_string());
        (self.write)(&text.to_str())
    }
}

const FINDING: &str = "The lexer is at fault.";

fn finding(_: &str) -> Result<Message, Error> {
    Ok(Message::assistant(FINDING))
}

/// The compaction, and what the summariser was given.
fn summarize(
    history: &[Message],
    window: usize,
    write: fn(&str) -> Result<Message, Error>,
) -> (Compaction, Vec<String>) {
    let (config, writer) = (ContextConfig::default(), Writer { window, write, given: Mutex::default() });
    let request = CompactionRequest { model: Some(&writer), ..request(history, &config, 12_000) };
    let compaction = block_on(compact(Some(&SummarizingCompaction), request)).unwrap();
    assert_sendable(&compaction.messages);
    assert!(size(&compaction.messages) <= 12_000);
    (compaction, writer.given.into_inner().unwrap())
}

#[test]
fn a_span_larger_than_the_summarisers_window_goes_in_pieces_with_nothing_left_out() {
    let (compaction, given) = summarize(&run(100, 200), 8_000, finding);
    assert_eq!(compaction.fallback, None);
    assert!(digests(&compaction.messages)[0].contains(FINDING));
    assert!(given.len() > 2 && given[1..].iter().all(|piece| piece.contains(FINDING)));
    let all =
        given.concat() + &compaction.messages.iter().flat_map(Message::results).map(|it| it.text()).collect::<String>();
    assert!((0..100).all(|n| all.contains(&format!("output {n}\n"))));
}

#[test]
fn a_bad_summary_replaces_neither_the_history_nor_an_earlier_summary() {
    let (first, _) = summarize(&run(100, 200), 100_000, |_| Ok(Message::assistant(words(2_000) + FINDING)));
    let history: Vec<_> = first.messages.into_iter().chain((100..200).flat_map(|n| turn(n, 200))).collect();
    let cut_off = |_: &str| Ok(Message::from_model([Block::text("BAD")], Reply::new(StopReason::MaxTokens, None)));
    let faults: [(fn(&str) -> _, _); 4] = [
        (|_| Err(Error::new(ErrorKind::Overloaded, "try later")), "try later"),
        (|_| Ok(Message::assistant(" \n")), "blank"),
        (cut_off, "not finished"),
        (|given| Ok(Message::assistant(format!("BAD {given}"))), "too long"),
    ];
    for (write, fault) in faults {
        let (compaction, given) = summarize(&history, 100_000, write);
        assert!(compaction.fallback.unwrap().message().contains(fault), "{fault}");
        assert_eq!(given.len(), 1);
        let digest = &digests(&compaction.messages)[0];
        assert!(digest.contains(FINDING) && !digest.contains("BAD"), "{fault}");
    }
}

#[test]
fn a_span_that_would_take_too_many_calls_gets_none() {
    let (compaction, given) = summarize(&run(300, 200), 2_048, finding);
    assert!(compaction.fallback.unwrap().message().contains("more than 16 calls"));
    assert_eq!(given.len(), 0);
}

#[test]
fn a_span_shorter_than_its_summary_is_not_worth_a_call() {
    let (compaction, given) = summarize(&run(24, 200), 100_000, finding);
    assert_eq!((compaction.fallback, given.len()), (None, 0));
}

#[test]
fn a_fitter_lends_its_summariser_to_the_strategy() {
    let fitter = Fitter::new(ContextConfig::from_context_window(20_000)).with_strategy(SummarizingCompaction);
    let mut fitter = fitter.with_summarizer(Writer { window: 100_000, write: finding, given: Mutex::default() });
    assert!(digests(&block_on(fitter.fit(&run(100, 200))).unwrap())[0].contains(FINDING));
}
