//! Errors that point at a line of the file, and never show a key.

use std::collections::HashMap;

use toml::de::{DeTable, DeValue};

use crate::Error;

/// Each field repeats the path of its table. Under a longer one, errors give the line of the table.
const LONGEST_PATH: usize = 256;

/// What is wrong with one field, and how to cure it.
pub(super) struct Fault {
    field: &'static str,
    message: String,
}

impl Fault {
    pub fn at(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }

    pub fn of(field: &'static str, error: &Error) -> Self {
        Self::at(field, error.message())
    }

    /// An error that begins with the name of its field.
    pub fn among(fields: &[&'static str], error: &Error) -> Self {
        Self::of(fields.iter().find(|field| error.message().contains(**field)).unwrap_or(&""), error)
    }
}

/// The name of a file and the line of each table and field in it. It is empty for a `Config` made in code.
#[derive(Clone, Debug, Default)]
pub(super) struct Source {
    origin: String,
    lines: HashMap<String, usize>,
}

impl Source {
    pub fn new(origin: &str, text: &str, root: &DeTable<'_>) -> Self {
        let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let (mut lines, mut tables) = (HashMap::new(), vec![(String::new(), root)]);
        while let Some((prefix, table)) = tables.pop() {
            for (key, value) in table {
                let path = format!("{prefix}{}", key.get_ref());
                if let (DeValue::Table(inner), ..=LONGEST_PATH) = (value.get_ref(), path.len()) {
                    tables.push((format!("{path}."), inner));
                }
                lines.insert(path, breaks.partition_point(|at| *at < key.span().start) + 1);
            }
        }
        Self { origin: origin.into(), lines }
    }

    /// serde would also read a struct from a list, whose values have no names to say what they do.
    pub fn check_tables(&self, root: &DeTable<'_>) -> Result<(), Error> {
        let refuse = |path: String, line| {
            let cure = "give its fields by name, as `field = value`";
            Err(printable(&format!("{}:{line}: [{path}] must be a table; {cure}", self.origin)))
        };
        let line = |path: &str| self.lines.get(path).copied().unwrap_or(1);
        for group in ["providers", "mcp", "agent", "context", "limits"] {
            let Some(value) = root.get(group) else { continue };
            let Some(table) = value.get_ref().as_table() else { return refuse(group.into(), line(group)) };
            let stray = table.iter().find(|(_, entry)| !entry.get_ref().is_table()).map(|(name, _)| name.get_ref());
            if let ("providers" | "mcp", Some(name)) = (group, stray) {
                return refuse(format!("{group}.{}", shown(name)), line(&format!("{group}.{name}")));
            }
        }
        Ok(())
    }

    /// `fault` in the table at the dotted path `table`, which is empty for the top of the file.
    pub fn error(&self, table: &str, fault: Fault) -> Error {
        let field = format!("{table}.{}", fault.field);
        let line = self.lines.get(field.trim_start_matches('.')).or_else(|| self.lines.get(table));
        let place = match line {
            _ if self.origin.is_empty() => String::new(),
            Some(line) => format!("{}:{line}: ", self.origin),
            None => format!("{}: ", self.origin),
        };
        let table = if table.is_empty() { String::new() } else { format!("[{table}] ") };
        printable(&format!("{place}{table}{}", fault.message))
    }
}

/// The parser's error without its excerpt of the file, and without the values that it quotes.
pub(super) fn syntax_error(origin: &str, text: &str, error: &toml::de::Error) -> Error {
    let before = text.as_bytes().get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
    let message = error.message().trim();
    let mut names = message.split('`').skip(1).step_by(2);
    let cause = match (names.next(), message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some(field), ..) if message.starts_with("unknown field") => {
            format!("unknown field `{}`; {}", shown(field), suggest(field, names))
        }
        (_, Some((start, _)), Some((_, end))) => format!("{start}a string, expected{end}"),
        _ => message.into(),
    };
    let cause =
        ["u32", "u64", "usize"].iter().fold(cause, |cause, kind| cause.replace(kind, "a whole number, 0 or more"));
    printable(&format!("{origin}:{line}: {}", cause.replace("f64", "a number").replace("f32", "a number")))
}

/// An error in which no text from the file can act on a terminal.
fn printable(message: &str) -> Error {
    let escaped = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    Error::config(message.chars().map(escaped).collect::<String>())
}

/// A name that the user typed, unless it looks like a key that was pasted in the wrong place.
pub(super) fn shown(name: &str) -> String {
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase()) && name.contains('_');
    let is_key = name.len() >= 20 && name.contains(|c: char| c.is_ascii_digit()) && !is_variable;
    if is_key || name.starts_with("sk-") { "<hidden>".into() } else { name.escape_debug().to_string() }
}

/// The nearest of `known`, or all of them where none is near.
pub(super) fn suggest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let (typed, known): (String, Vec<_>) = (typed.to_lowercase().chars().take(64).collect(), known.collect());
    let likeness = |name: &&str| (strsim::jaro_winkler(&typed, &name.to_lowercase()) * 1000.0) as u32;
    match known.iter().copied().max_by_key(likeness) {
        Some(nearest) if likeness(&nearest) >= 800 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of {}", known.join(", ")),
        None => "there is none to choose from".into(),
    }
}
