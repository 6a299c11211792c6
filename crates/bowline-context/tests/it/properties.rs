//! Seeded sessions and settings, against the promises that hold for all of them.

use bowline_context::*;
use bowline_core::{ErrorKind, Message, Role, Usage};
use fastrand::Rng;

use crate::kit::*;

/// A conversation that grows at random, and knows what must stay in it.
struct Session {
    rng: Rng,
    history: Vec<Message>,
    task: Vec<Message>,
    pins: Vec<Message>,
    is_answered: bool,
    made: usize,
}

impl Session {
    fn new(seed: u64) -> Self {
        let task = vec![Message::user(TASK)];
        Self { rng: Rng::with_seed(seed), history: task.clone(), task, pins: Vec::new(), is_answered: false, made: 0 }
    }

    fn text(&mut self, most: usize) -> String {
        self.made += 1;
        let repeats = if self.rng.u8(..10) == 0 { self.rng.usize(..most) } else { self.rng.usize(..20) };
        let unit = ["lorem ", "a\n", "語彙", "9f", "\"quoted\"\r\n", "\nLog, oldest first:\n"][self.rng.usize(..6)];
        format!("{} {}", self.made, unit.repeat(repeats))
    }

    fn grow(&mut self) {
        let mut new = match self.rng.u8(..12) {
            0 | 1 => vec![Message::user(self.text(60))],
            2 | 3 => vec![Message::assistant(self.text(900))],
            4 => vec![Message::note("hook", self.text(900))],
            5 => vec![Message::app("ui", self.text(900))],
            _ => {
                let width = if self.rng.u8(..8) == 0 { self.rng.usize(2..16) } else { 1 };
                let outputs: Vec<_> = (0..width).map(|_| self.text(2_000)).collect();
                batch(&format!("b{}", self.made), &outputs).to_vec()
            }
        };
        if self.rng.u8(..25) == 0 && size(&new) < 100 {
            let at = self.rng.usize(..new.len());
            new[at] = new[at].clone().pinned();
            self.pins.push(new[at].clone());
        }
        match new[0].role() {
            Role::Assistant => self.is_answered = new.len() == 1,
            Role::User => {
                if std::mem::take(&mut self.is_answered) {
                    self.task.clear();
                }
                self.task.push(new[0].clone());
            }
            _ => {}
        }
        self.history.extend(new);
    }

    fn settings(&mut self, window: usize) -> ContextConfig {
        let rng = &mut self.rng;
        ContextConfig {
            keep_first: [0, 1, 2, 5, usize::MAX][rng.usize(..5)],
            keep_recent: [0, 1, 10, 33, usize::MAX][rng.usize(..5)],
            tool_output_max_lines: rng.usize(1..300),
            compact_target_ratio: [0.01, 0.5, 0.7, 1.0][rng.usize(..4)],
            compact_headroom_turns: [None, Some(0), Some(30), Some(usize::MAX)][rng.usize(..4)],
            truncate_tool_output_on_append: rng.bool(),
            ..ContextConfig::from_context_window(window)
        }
    }

    #[track_caller]
    fn assert_kept_in(&self, result: &[Message]) {
        assert_sendable(result);
        assert!(self.task.iter().chain(&self.pins).all(|message| result.contains(message)), "{result:?}");
        assert!(digests(result).len() <= 1);
        let ends_on_the_model = |messages: &[Message]| {
            messages.iter().map(Message::role).rfind(|&role| role != Role::App) == Some(Role::Assistant)
        };
        assert!(!ends_on_the_model(result) || ends_on_the_model(&self.history));
    }
}

#[test]
fn any_history_and_settings_give_a_sendable_result_within_the_target() {
    let mut compacted = 0;
    for seed in 0..600 {
        let mut session = Session::new(seed);
        (0..session.rng.usize(..50)).for_each(|_| session.grow());
        let (config, tokens, store) = (session.settings(10_000), session.rng.usize(..3_000), SharedState::new());
        let request = CompactionRequest { store: Some(&store), ..request(&session.history, &config, tokens) };
        let strategy: &dyn CompactionStrategy =
            if seed % 2 == 0 { &DefaultCompaction } else { &EconomyCompaction::default() };
        match block_on(compact(Some(strategy), request)) {
            Ok(Compaction { messages, fallback }) => {
                assert_eq!(fallback, None, "seed {seed}");
                assert!(size(&messages) <= tokens.min(size(&session.history)), "seed {seed}");
                session.assert_kept_in(&messages);
                compacted += usize::from(messages != session.history);
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::ContextOverflow);
                assert!(size(&session.task) + 100 * session.pins.len() + 64 > tokens, "seed {seed}: {error}");
            }
        }
    }
    assert!(compacted > 300, "{compacted}");
}

#[test]
fn a_run_changes_its_past_only_when_compaction_is_due_and_the_same_way_after_a_restart() {
    let mut compactions = 0;
    for seed in 0..30 {
        let mut session = Session::new(seed);
        let window = session.rng.usize(4_000..12_000);
        let (config, store, mut meter) = (session.settings(window), SharedState::new(), Meter::default());
        let frame = frame(&config, window);
        for _ in 0..150 {
            session.grow();
            if let Some(target) = meter.due(&frame, size(&session.history)) {
                let run = |messages, store| {
                    let request = CompactionRequest { messages, target, config: &config, store, model: None };
                    block_on(compact(Some(&DefaultCompaction), request)).unwrap()
                };
                let Compaction { messages, fallback } = run(&session.history, Some(&store));
                assert_eq!(fallback, None, "seed {seed}");
                let saved = serde_json::to_string(&session.history).unwrap();
                let (loaded, new_store) = (serde_json::from_str::<Vec<Message>>(&saved).unwrap(), SharedState::new());
                assert_eq!(run(&loaded, Some(&new_store)).messages, messages);
                session.assert_kept_in(&messages);
                session.history = messages;
                meter.compacted(&frame, target.reason, size(&session.history));
                assert_eq!(meter.due(&frame, size(&session.history)), None, "seed {seed}");
                compactions += 1;
            }
            let prompt = size(&session.history) + frame.overhead;
            assert!(prompt + meter.output_cap(&frame, size(&session.history)) <= window, "seed {seed}");
            meter.observe(&frame, size(&session.history), Some(&Usage::new(prompt as u64, 1)));
        }
    }
    assert!(compactions > 60, "{compactions}");
}
