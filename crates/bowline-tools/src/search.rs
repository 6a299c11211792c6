//! `search`, on ripgrep's engine.

use std::io;
use std::path::Path;

use bowline_core::ToolError;
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::blocking::Cancel;
use crate::folder::{Folder, cannot};
use crate::read::character_start;
use crate::schema::terse;
use crate::walk::{MOST_LINES, walk};

/// A file with a longer line is skipped, and named.
const LONGEST_LINE: usize = 64 << 20;
const EXCERPT_BYTES: usize = 300;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = terse)]
pub(crate) struct Search {
    /// Regular expression.
    pattern: String,
    /// File or folder. Default: "."
    path: Option<String>,
    /// Only files like this, such as "*.py".
    glob: Option<String>,
    ignore_case: Option<bool>,
}

pub(crate) fn search(folder: &Folder, call: Search, cancel: &Cancel) -> Result<String, ToolError> {
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .case_insensitive(call.ignore_case.unwrap_or(false))
        .build(&call.pattern)
        .map_err(|cause| {
            format!("Invalid pattern: {cause}\nIt matches within one line. Escape ( [ {{ and * with \\.")
        })?;
    let path = call.path.as_deref().unwrap_or(".");
    let found = search_under(folder, path, call.glob.as_deref(), &matcher, cancel);
    Ok(found.map_err(|cause| cannot("search", path, &cause))?)
}

fn search_under(
    folder: &Folder,
    path: &str,
    glob: Option<&str>,
    matcher: &RegexMatcher,
    cancel: &Cancel,
) -> io::Result<String> {
    let start = folder.resolve(path)?;
    let is_one_file = !folder.dir.metadata(&start)?.is_dir();
    if is_one_file {
        folder.open_file(&start)?;
    }
    let findings = walk(folder, &start, glob, cancel, || {
        // A matcher of its own spares each thread the others' locks.
        let matcher = matcher.clone();
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LONGEST_LINE))
            .build();
        move |path: &Path| {
            let mut found = Matches { matcher: &matcher, path, is_named: is_one_file, lines: Vec::new() };
            searcher.search_reader(&matcher, cancel.watch(folder.open_listed_file(path)?), &mut found)?;
            Ok(found.lines)
        }
    })?;
    Ok(findings.into_text("[No matches. Binary and ignored files are not searched.]"))
}

/// What one file adds to the result.
struct Matches<'a> {
    matcher: &'a RegexMatcher,
    path: &'a Path,
    is_named: bool,
    lines: Vec<String>,
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let (path, number) = (self.path.display(), found.line_number().unwrap_or_default());
        self.lines.push(format!("{path}:{number}:{}", excerpt(self.matcher, found.bytes())));
        Ok(self.lines.len() <= MOST_LINES)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        if self.is_named || !self.lines.is_empty() {
            self.lines.push(format!("[{} has a zero byte, so it was not searched to its end.]", self.path.display()));
        }
        Ok(false)
    }
}

/// The line, or the part of a long one that holds its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    let line = line.trim_ascii_end();
    if line.len() <= EXCERPT_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = character_start(line, found.saturating_sub(EXCERPT_BYTES / 3));
    let end = character_start(line, line.len().min(start + EXCERPT_BYTES));
    let dots = |cut| if cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), String::from_utf8_lossy(&line[start..end]), dots(end < line.len()))
}
