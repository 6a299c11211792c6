//! `bowline inspect`: a stored session, turn by turn.

mod cache;

use std::path::Path;

use bowline::{
    CallState, Conversation, Error, FileStore, LedgerEntry, Message, Purpose, Record, Recovery, Role, SessionEntry,
    SessionStore,
};
use futures_util::TryStreamExt;

use self::cache::CacheWatch;
use crate::exit::Exit;
use crate::terminal::{Out, clean, count};
use crate::view::describe_call;

/// How many characters of a message are shown.
const WIDTH: usize = 100;

pub async fn inspect(file: &Path) -> Result<Exit, Error> {
    if !file.exists() {
        return Err(Error::config(format!("there is no session file {}", file.display())));
    }
    let (mut out, mut report) = (Out::new(), Report::default());
    let read = replay(file, |entry, record| {
        for line in report.lines(entry, record) {
            out.text(&format!("{line}\n"));
        }
    });
    let totals = read.await.map(|conversation| out.text(&totals(&conversation)));
    // What came before any damage is still worth seeing.
    out.finish().and(totals).map(|()| Exit::Success)
}

/// Rebuilds a session's conversation without locking or changing its file, and shows `see` each record.
pub async fn replay(file: &Path, mut see: impl FnMut(&SessionEntry, &Record)) -> Result<Conversation, Error> {
    let (store, id) = FileStore::for_file(file)?;
    let (mut entries, mut conversation) = (store.read(&id), Conversation::default());
    while let Some(entry) = entries.try_next().await? {
        for record in &entry.records {
            conversation.apply(record)?;
            see(&entry, record);
        }
    }
    Ok(conversation)
}

#[derive(Default)]
struct Report {
    runs: usize,
    turns: usize,
    cache: CacheWatch,
}

impl Report {
    fn lines(&mut self, entry: &SessionEntry, record: &Record) -> Vec<String> {
        let missed = self.cache.observe(entry, record).map(|why| format!("    cache missed: {why}"));
        let line = match record {
            Record::RunStarted { .. } => {
                self.runs += 1;
                format!("run {}", self.runs)
            }
            Record::Message(message) => return self.message(message),
            Record::Billed(bill) => self.bill(bill),
            Record::Retried { model, error, recovery } => {
                let next = if *recovery == Recovery::FallBack { "fell back" } else { "retried" };
                format!("    {next} after {}", clean::brief(&format!("{model}: {error}"), 2 * WIDTH))
            }
            Record::Call { state: CallState::Done(result), .. } if result.is_error => {
                format!("    call failed: {}", clean::brief(&result.text(), WIDTH))
            }
            Record::Compacted { reason: Some(reason), .. } => format!("  compacted ({reason})"),
            Record::Compacted { reason: None, .. } => "  history restored or repaired".into(),
            Record::RunEnded { status, elapsed } => {
                format!(
                    "  {} after {:.1} s: {}",
                    status.name(),
                    elapsed.as_secs_f64(),
                    clean::exact(&status.to_string())
                )
            }
            _ => return Vec::new(),
        };
        std::iter::once(line).chain(missed).collect()
    }

    fn message(&mut self, message: &Message) -> Vec<String> {
        let speaker = match message.role() {
            Role::User => "  user",
            Role::Note => "  note",
            Role::Assistant => "    said",
            Role::Tool | Role::App => return Vec::new(),
        };
        self.turns += usize::from(message.reply().is_some());
        let text = message.text();
        let said = (!text.trim().is_empty()).then(|| format!("{speaker}: {}", clean::brief(text.trim(), WIDTH)));
        said.into_iter().chain(message.calls().map(|call| format!("    called {}", describe_call(call)))).collect()
    }

    fn bill(&self, bill: &LedgerEntry) -> String {
        let what = match bill.purpose {
            Purpose::Turn => format!("turn {}", self.turns + 1),
            Purpose::Summary => "summary".into(),
            Purpose::SubAgent => "sub-agent".into(),
            _ => "other request".into(),
        };
        let (usage, model) = (bill.usage, clean::exact(&bill.model));
        let cost = bill.cost_usd.map_or("cost unknown".into(), |usd| format!("${usd:.6}"));
        format!(
            "  {what}: {model}, {} in ({} from cache, {} to cache), {} out, {cost}{}",
            usage.prompt_tokens(),
            usage.cache_read,
            usage.cache_write,
            usage.output,
            if bill.complete { "" } else { ", usage incomplete" }
        )
    }
}

fn totals(conversation: &Conversation) -> String {
    let open = match conversation.approvals().len() {
        _ if !conversation.has_open_run() => "",
        0 => "The last run has not ended. `bowline run --session FILE` finishes it.\n",
        _ => "The last run waits for approval. `bowline run --session FILE` asks for it.\n",
    };
    format!("total: {}, {}\n{open}", count(conversation.turns(), "turn"), conversation.ledger().stats())
}
