//! All that outlives a run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bowline_context::Meter;
use bowline_core::{Error, ErrorKind, Message, Role};
use bowline_pricing::{Ledger, Purpose};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::repetition::Repetition;
use super::{PendingCall, Piece, REFUSAL_NOTE, REPETITION_NOTE, Record};
use crate::Status;
use crate::machine::image_bytes;

/// The live history, its ledger, and any run that is paused or was interrupted.
///
/// It is a plain value that holds no key. Serialize it to keep a paused run, and give it to
/// [`Agent::with_conversation`](crate::Agent::with_conversation) in any process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conversation {
    messages: History,
    turns: usize,
    ledger: Ledger,
    meter: Meter,
    batch: Vec<PendingCall>,
    run: Option<Box<RunState>>,
    setup: Option<(String, Option<usize>, u64)>,
    budget: Option<u64>,
    /// A run failed because its request could not be made to fit, and there has been no reply since.
    overflowed: bool,
    standing: Standing,
    /// The fingerprints of the messages whose images the model has refused.
    refused_images: Vec<u64>,
    /// The extension state of the last run that ended, for one that resumes it.
    extensions: Option<Arc<BTreeMap<String, Value>>>,
}

/// How the latest prompt stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    /// Its run began, but none of its messages has entered.
    Unheard,
    #[default]
    Open,
    /// It has an answer that every extension let pass.
    Accepted,
}

/// The counters of a run that has not ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunState {
    pub id: u64,
    pub label: Option<String>,
    pub turns: usize,
    pub stop_continues: usize,
    /// The time before its latest pause.
    pub elapsed: Duration,
    pub ledger: Ledger,
    /// The model of the latest request for a turn, and that of the latest reply.
    pub asked: Option<String>,
    pub answered: Option<String>,
    pub repetition: Repetition,
    pub extensions: Arc<BTreeMap<String, Value>>,
}

/// Messages with the sums of their token estimates and of the sizes of the images in their results.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Message>", into = "Vec<Message>")]
struct History {
    list: Vec<Message>,
    tokens: usize,
    result_image_bytes: usize,
}

impl Conversation {
    /// The live history: what the next request is made from.
    pub fn messages(&self) -> &[Message] {
        &self.messages.list
    }

    /// Every request that the conversation has made.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The replies so far, in all runs, compacted ones included.
    pub fn turns(&self) -> usize {
        self.turns
    }

    /// Whether a run is paused or was interrupted by a crash.
    pub fn has_open_run(&self) -> bool {
        self.run.is_some()
    }

    /// Applies one record.
    ///
    /// # Errors
    /// When the record cannot follow those before it, as in a damaged session. Nothing changes then.
    pub fn apply(&mut self, record: &Record) -> Result<(), Error> {
        let misplaced = |what| Error::new(ErrorKind::Storage, format!("a record does not fit those before it: {what}"));
        match record {
            Record::RunStarted { id, label, resumed } => {
                let extensions = self.extensions.take().filter(|_| *resumed).unwrap_or_default();
                self.run =
                    Some(Box::new(RunState { id: *id, label: label.clone(), extensions, ..RunState::default() }));
                if !resumed {
                    self.standing = Standing::Unheard;
                }
            }
            Record::Configured { model, window, preamble } => {
                if self.setup.as_ref().is_some_and(|old| (&old.0, old.1) != (model, *window)) {
                    (self.meter, self.refused_images) = Default::default();
                }
                self.setup = Some((model.clone(), *window, *preamble));
            }
            Record::Message(_) if !self.batch.is_empty() => return Err(misplaced("calls still lack results")),
            Record::Message(message) => self.append(message),
            Record::Call { index, arguments, state } => {
                self.batch.get_mut(*index).ok_or_else(|| misplaced("no such call"))?.advance(arguments.as_ref(), state);
            }
            Record::BatchClosed => self.close_batch().ok_or_else(|| misplaced("a call has no result"))?,
            Record::Billed(entry) => {
                self.ledger.record(entry);
                if let Some(run) = &mut self.run {
                    run.ledger.record(entry);
                    if entry.purpose == Purpose::Turn && run.asked.as_ref() != Some(&entry.model) {
                        run.asked = Some(entry.model.clone());
                    }
                }
            }
            Record::Compacted { pieces, .. } => {
                self.messages =
                    Piece::join(self.messages(), pieces).ok_or_else(|| misplaced("no such message"))?.into();
                self.refused_images.retain(|refused| self.messages.list.iter().any(|it| it.fingerprint() == *refused));
            }
            Record::ImagesRefused(messages) => self.refused_images.extend(messages),
            Record::Measured(meter) => self.meter = meter.clone(),
            Record::ExtensionState { name, state } => {
                if let Some(run) = &mut self.run {
                    Arc::make_mut(&mut run.extensions).insert(name.clone(), state.clone());
                }
            }
            Record::BudgetJoined(id) => self.budget = Some(*id),
            Record::RunEnded { status: Status::Paused(_), elapsed } => {
                self.run.iter_mut().for_each(|run| run.elapsed = *elapsed);
            }
            Record::RunEnded { status, .. } => {
                self.extensions = self.run.take().map(|run| run.extensions).filter(|state| !state.is_empty());
                if *status == Status::Complete {
                    self.standing = Standing::Accepted;
                }
                self.overflowed |=
                    matches!(status, Status::Failed(error) if error.kind() == ErrorKind::ContextOverflow);
            }
            Record::Retried { .. } | Record::Stashed { .. } => {}
        }
        Ok(())
    }

    fn append(&mut self, message: &Message) {
        let is_reply = message.role() == Role::Assistant && message.reply().is_some();
        if message.role() != Role::App {
            self.standing = Standing::Open;
        }
        // Whoever sends a refused image again wants it tried again.
        self.refused_images.retain(|refused| *refused != message.fingerprint());
        self.overflowed &= message.role() != Role::Assistant;
        if is_reply {
            self.turns = self.turns.saturating_add(1);
            self.batch = message.calls().map(PendingCall::new).collect();
        }
        if let Some(run) = &mut self.run {
            match (message.role(), message.label()) {
                _ if is_reply => {
                    run.turns = run.turns.saturating_add(1);
                    run.answered.clone_from(&run.asked);
                }
                (Role::User, _) => run.repetition = Repetition::default(),
                (Role::Note, Some(REPETITION_NOTE)) => run.repetition.warned = true,
                (Role::Note, Some(REFUSAL_NOTE)) => run.stop_continues = run.stop_continues.saturating_add(1),
                _ => {}
            }
        }
        self.messages.push(message.clone());
    }

    fn close_batch(&mut self) -> Option<()> {
        let results: Option<Vec<_>> = self.batch.iter().map(|pending| pending.result().cloned()).collect();
        self.messages.push(Message::tool_results(results.filter(|results| !results.is_empty())?));
        let batch = std::mem::take(&mut self.batch);
        self.run.iter_mut().for_each(|run| run.repetition.observe(&batch));
        Some(())
    }

    pub(crate) fn history_tokens(&self) -> usize {
        self.messages.tokens
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.meter
    }

    pub(crate) fn batch(&self) -> &[PendingCall] {
        &self.batch
    }

    pub(crate) fn run(&self) -> Option<&RunState> {
        self.run.as_deref()
    }

    pub(crate) fn is_configured(&self, model: &str, window: Option<usize>, preamble: u64) -> bool {
        self.setup.as_ref().is_some_and(|setup| (&*setup.0, setup.1, setup.2) == (model, window, preamble))
    }

    pub(crate) fn result_image_bytes(&self) -> usize {
        self.messages.result_image_bytes
    }

    pub(crate) fn has_refused_images(&self, message: &Message) -> bool {
        !self.refused_images.is_empty() && self.refused_images.contains(&message.fingerprint())
    }

    pub(crate) fn standing(&self) -> Standing {
        self.standing
    }

    pub(crate) fn overflowed(&self) -> bool {
        self.overflowed
    }

    pub(crate) fn has_joined(&self, budget: u64) -> bool {
        self.budget == Some(budget)
    }

    /// The last message that a model would see.
    pub(crate) fn last_sent(&self) -> Option<&Message> {
        self.messages().iter().rfind(|message| message.role() != Role::App)
    }

    pub(crate) fn last_reply(&self) -> Option<&Message> {
        self.messages().iter().rfind(|message| message.role() == Role::Assistant)
    }
}

impl From<Vec<Message>> for Conversation {
    /// A conversation that goes on from any history. Calls in it that lack results are not run.
    fn from(messages: Vec<Message>) -> Self {
        Self { messages: messages.into(), ..Self::default() }
    }
}

impl History {
    fn push(&mut self, message: Message) {
        self.tokens += message.tokens();
        self.result_image_bytes += image_bytes(message.results());
        self.list.push(message);
    }
}

impl From<Vec<Message>> for History {
    fn from(list: Vec<Message>) -> Self {
        let result_image_bytes = image_bytes(list.iter().flat_map(Message::results));
        Self { tokens: list.iter().map(Message::tokens).sum(), result_image_bytes, list }
    }
}

impl From<History> for Vec<Message> {
    fn from(history: History) -> Self {
        history.list
    }
}
