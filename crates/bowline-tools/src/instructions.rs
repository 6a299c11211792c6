//! `AGENTS.md`: a project's instructions for agents.

use std::path::Path;

use bowline_core::Error;

use crate::folder::Folder;

const NAME: &str = "AGENTS.md";

/// Every `AGENTS.md` from the top of a Git repository down to a workspace.
#[derive(Clone, Debug, Default)]
pub struct Instructions {
    sections: Vec<String>,
    problems: Vec<Error>,
}

impl Instructions {
    pub(crate) fn read(folder: &Path) -> Self {
        let top = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
        let mut found = Self::default();
        for (level, inside) in folder.ancestors().map_while(|level| Some((level, level.strip_prefix(top).ok()?))) {
            // The text goes to a vendor unasked, so a link in a cloned repository must not reach the user's other files.
            let text = Folder::open(top).and_then(|repository| repository.read_document(inside, NAME));
            match text.as_ref().map(|text| text.as_deref().unwrap_or_default().trim()) {
                Ok("") => {}
                Ok(text) => found.sections.push(format!("# Instructions from {}\n{text}", inside.join(NAME).display())),
                Err(cause) => {
                    found.problems.push(Error::config(format!("cannot read {}: {cause}", level.join(NAME).display())));
                }
            }
        }
        found.sections.reverse();
        found
    }

    /// A section for the system prompt, which is empty when there are no instructions.
    pub fn prompt(&self) -> String {
        self.sections.join("\n\n")
    }

    /// Why files were left out: one is unreadable, not text, over 1 MiB, or a link out of the repository.
    pub fn problems(&self) -> &[Error] {
        &self.problems
    }
}
