//! The tools of a coding agent: `read_file`, `list_files`, `search`, `write_file`, `edit_file` and `bash`. They come
//! from a [`Workspace`], which also finds a project's [`Skills`] and its `AGENTS.md`.
//!
//! ```
//! use bowline_core::{AgentTool, ToolContext, ToolError};
//! use bowline_tools::Workspace;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ToolError> {
//! # let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("notes.txt"), "milk\neggs\n")?;
//! let workspace = Workspace::open(&folder)?;
//!
//! // An agent takes `workspace.tools()`. A tool can also be called directly.
//! let found = workspace.search().call(&r#"{"pattern": "egg"}"#.into(), ToolContext::default()).await?;
//! assert_eq!(found.text, "notes.txt:2:eggs");
//! # Ok(()) }
//! ```

mod blocking;
mod change;
mod folder;
mod instructions;
mod list;
mod read;
mod schema;
mod search;
mod shell;
mod skills;
mod text;
mod walk;
mod workspace;

pub use instructions::Instructions;
pub use skills::Skills;
pub use workspace::Workspace;
