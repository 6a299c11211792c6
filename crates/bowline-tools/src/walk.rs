//! Walking a tree on several threads, with a result that is bounded and does not depend on their timing.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ignore::gitignore::GitignoreBuilder;
use ignore::{DirEntry, WalkBuilder, WalkState};

use crate::blocking::Cancel;
use crate::folder::Folder;

/// The most lines that a listing or a search returns.
pub(crate) const MOST_LINES: usize = 1_000;
const MOST_PROBLEMS: usize = 10;

/// Gives every regular file under the resolved path `start` that fits `glob` and is not ignored to a visitor, of which
/// each thread makes its own. Links are not followed. A file that is itself `start` is always given.
pub(crate) fn walk<V: FnMut(&Path) -> io::Result<Vec<String>> + Send>(
    folder: &Folder,
    start: &Path,
    glob: Option<&str>,
    cancel: &Cancel,
    new_visitor: impl Fn() -> V,
) -> io::Result<Findings> {
    let start: PathBuf = folder.root.join(start).components().collect();
    let fits = glob_filter(&start, glob.unwrap_or_default()).map_err(io::Error::other)?;
    start.ancestors().try_for_each(check_ignore_files)?;
    let findings = Arc::new(Mutex::new(Findings::default()));
    let (for_filter, root) = (Arc::clone(&findings), folder.root.clone());
    let may_enter = move |entry: &DirEntry| {
        let skip = |cause: &io::Error| lock(&for_filter).skip(relative(&root, entry.path()), cause);
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git"
            && fits(entry.path(), is_folder)
            && (!is_folder || check_ignore_files(entry.path()).inspect_err(skip).is_ok())
    };
    WalkBuilder::new(&start).hidden(false).filter_entry(may_enter).build_parallel().run(|| {
        let (mut visit, findings) = (new_visitor(), &findings);
        Box::new(move |entry| {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    let path = relative(&folder.root, entry.path());
                    if lock(findings).has_room_for(path) {
                        match visit(path) {
                            Ok(lines) => lock(findings).add(path, lines),
                            Err(cause) => lock(findings).skip(path, &cause),
                        }
                    }
                }
                Err(error) => {
                    if let Some((path, cause)) = failed_path(&error).zip(error.io_error()) {
                        lock(findings).skip(relative(&folder.root, path), cause);
                    }
                }
                _ => {}
            }
            if cancel.check().is_ok() { WalkState::Continue } else { WalkState::Quit }
        })
    });
    cancel.check()?;
    Ok(std::mem::take(&mut lock(&findings)))
}

/// Whether a file under `start` fits `glob`, or a folder may hold one that does. What fits a folder fits all within it.
fn glob_filter(start: &Path, glob: &str) -> Result<impl Fn(&Path, bool) -> bool + use<>, ignore::Error> {
    let (is_wanted, glob) = glob.strip_prefix('!').map_or((true, glob), |unwanted| (false, unwanted));
    let mut builder = GitignoreBuilder::new(".");
    let glob = builder.allow_unclosed_class(false).add_line(None, glob.trim_start_matches("./"))?.build()?;
    let start = start.to_owned();
    Ok(move |path: &Path, is_folder| {
        let levels = path.strip_prefix(&start).unwrap_or(path).ancestors();
        let mut levels = levels.filter(|level| level.file_name().is_some()).enumerate();
        let matches = levels.any(|(up, level)| glob.matched(level, is_folder || up > 0).is_ignore());
        glob.is_empty() || (is_folder && is_wanted) || matches == is_wanted
    })
}

/// The walker reads these files whole, which would never end on a pipe or a link to a device.
fn check_ignore_files(folder: &Path) -> io::Result<()> {
    let is_special = |name: &&str| folder.join(name).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    match [".gitignore", ".ignore"].into_iter().find(is_special) {
        Some(name) => Err(io::Error::other(format!("{} is a pipe or a device", folder.join(name).display()))),
        None => Ok(()),
    }
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}

fn relative<'a>(root: &Path, path: &'a Path) -> &'a Path {
    path.strip_prefix(root).unwrap_or(path)
}

fn lock(findings: &Mutex<Findings>) -> MutexGuard<'_, Findings> {
    findings.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first lines of a result in the order of their paths, whatever order they come in.
#[derive(Default)]
pub(crate) struct Findings {
    by_path: BTreeMap<PathBuf, Vec<String>>,
    lines: usize,
    problems: BTreeMap<PathBuf, String>,
    skipped: usize,
}

impl Findings {
    /// Whether lines from `path` could still be among the first. One line past the limit shows that there are more.
    fn has_room_for(&self, path: &Path) -> bool {
        self.lines <= MOST_LINES || self.by_path.last_key_value().is_some_and(|(last, _)| path < last.as_path())
    }

    pub(crate) fn add(&mut self, path: &Path, lines: Vec<String>) {
        if lines.is_empty() {
            return;
        }
        self.lines += lines.len();
        self.by_path.insert(path.into(), lines);
        while let Some(last) = self.by_path.last_entry()
            && self.lines - last.get().len() > MOST_LINES
        {
            self.lines -= last.remove().len();
        }
    }

    fn skip(&mut self, path: &Path, cause: &io::Error) {
        self.skipped += 1;
        self.problems.insert(path.into(), format!("[Skipped {}: {cause}.]", path.display()));
        if self.problems.len() > MOST_PROBLEMS {
            self.problems.pop_last();
        }
    }

    /// The text for the model, which is `none` where nothing was found.
    pub(crate) fn into_text(self, none: &str) -> String {
        let mut lines: Vec<String> = self.by_path.into_values().flatten().take(MOST_LINES).collect();
        if lines.is_empty() {
            lines.push(none.into());
        }
        if self.lines > MOST_LINES {
            lines.push(format!("[Only the first {MOST_LINES} are shown. Narrow it with path or glob.]"));
        } else {
            lines.extend(self.problems.into_values());
            if self.skipped > MOST_PROBLEMS {
                lines.push(format!("[Skipped {} more.]", self.skipped - MOST_PROBLEMS));
            }
        }
        lines.join("\n")
    }
}
