//! `write_file` and `edit_file`. A change is first planned, and then either shown as a diff or written.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bowline_core::ToolError;
use cap_std::fs::Metadata;
use cap_tempfile::TempFile;
use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;

use crate::blocking::Cancel;
use crate::folder::{Folder, cannot, read_up_to, too_large};
use crate::schema::terse;
use crate::text::{self, DIFF_TIME, LARGEST_FILE};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteFile {
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = terse)]
pub(crate) struct EditFile {
    path: String,
    /// Exact text that is in the file once.
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

/// A call that changes one file.
pub(crate) trait Change {
    const TOOL: &str;

    fn path(&self) -> &str;

    /// The file's new bytes and a report for the model, given its bytes now, if it exists.
    fn apply(&self, old: Option<&[u8]>) -> io::Result<(Vec<u8>, String)>;
}

impl Change for WriteFile {
    const TOOL: &str = "write_file";

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(&self, old: Option<&[u8]>) -> io::Result<(Vec<u8>, String)> {
        let (new, done) = match old {
            Some(old) => (text::rewritten(old, &self.content)?, "Replaced"),
            None => (self.content.clone().into_bytes(), "Created"),
        };
        let report = format!("{done} {} ({} bytes).", self.path, new.len());
        Ok((new, report))
    }
}

impl Change for EditFile {
    const TOOL: &str = "edit_file";

    fn path(&self) -> &str {
        &self.path
    }

    fn apply(&self, old: Option<&[u8]>) -> io::Result<(Vec<u8>, String)> {
        let all = self.replace_all.unwrap_or(false);
        Ok(match text::edited(old.ok_or(ErrorKind::NotFound)?, &self.old_text, &self.new_text, all)? {
            (new, 1) => (new, format!("Edited {}.", self.path)),
            (new, places) => (new, format!("Edited {} in {places} places.", self.path)),
        })
    }
}

/// Makes the change. `turn` keeps calls that overlap from each starting with the same old bytes.
pub(crate) fn write(
    folder: &Folder,
    turn: &Mutex<()>,
    change: &impl Change,
    cancel: &Cancel,
) -> Result<String, ToolError> {
    let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
    let plan = Plan::new(folder, change, cancel)?;
    plan.write(folder, cancel).map_err(|cause| cannot("change", change.path(), &cause))?;
    Ok(plan.report)
}

/// The change as a unified diff.
pub(crate) fn diff(folder: &Folder, change: &impl Change, cancel: &Cancel) -> Result<String, ToolError> {
    let plan = Plan::new(folder, change, cancel)?;
    // The file that really changes, which a link may hide.
    let name = plan.path.strip_prefix(".").unwrap_or(&plan.path).display();
    let shown = |bytes| String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned();
    let (old_name, old) = match &plan.old {
        Some((bytes, _)) => (format!("a/{name}"), shown(bytes)),
        None => ("/dev/null".into(), String::new()),
    };
    let new = shown(&plan.new);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    // The lines are compared with their endings, so that a change of one is shown.
    Ok(format!("--- {old_name}\n+++ b/{name}\n{}", diff.unified_diff().to_string().replace("\r\n", "\n")))
}

struct Plan {
    path: PathBuf,
    old: Option<(Vec<u8>, Metadata)>,
    new: Vec<u8>,
    report: String,
}

impl Plan {
    fn new(folder: &Folder, change: &impl Change, cancel: &Cancel) -> Result<Self, String> {
        let plan = || {
            if change.path().ends_with(std::path::is_separator) {
                return Err(io::Error::other("the path names a folder, not a file"));
            }
            let path = folder.resolve(change.path())?;
            let old = existing(folder, &path, cancel)?;
            let (new, report) = change.apply(old.as_ref().map(|(bytes, _)| bytes.as_slice()))?;
            if new.len() > LARGEST_FILE { Err(too_large(LARGEST_FILE)) } else { Ok(Self { path, old, new, report }) }
        };
        plan().map_err(|cause| cannot("change", change.path(), &cause))
    }

    /// Writes a new file beside the old one and renames it, so that a reader or a crash sees one or the other.
    fn write(&self, folder: &Folder, cancel: &Cancel) -> io::Result<()> {
        let (parent, name) = self.path.parent().zip(self.path.file_name()).ok_or(ErrorKind::InvalidFilename)?;
        cancel.check()?;
        folder.dir.create_dir_all(parent)?;
        let parent = folder.dir.open_dir(parent)?;
        let mut file = TempFile::new(&parent)?;
        if let Some((_, old)) = &self.old {
            #[cfg(unix)]
            keep_owner(file.as_file(), old);
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(&self.new)?;
        file.as_file().sync_all()?;
        cancel.check()?;
        file.replace(name)
    }
}

fn existing(folder: &Folder, path: &Path, cancel: &Cancel) -> io::Result<Option<(Vec<u8>, Metadata)>> {
    let file = match folder.open_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let metadata = file.metadata()?;
    // A rename would go through regardless.
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    Ok(Some((read_up_to(cancel.watch(file), LARGEST_FILE)?, metadata)))
}

/// Only root may give a file away, and others may pick among their own groups, so either step may fail.
#[cfg(unix)]
fn keep_owner(file: &cap_std::fs::File, old: &Metadata) {
    use cap_std::fs::MetadataExt;
    let _ = std::os::unix::fs::fchown(file, None, Some(old.gid()));
    let _ = std::os::unix::fs::fchown(file, Some(old.uid()), None);
}
