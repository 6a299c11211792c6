//! The folder that the tools work in.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bowline_core::{AgentTool, Arguments, Error, ErrorKind, FnTool, Schema, ToolError, ToolOutput, tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::blocking::{Cancel, blocking};
use crate::change::{self, Change, EditFile, WriteFile};
use crate::folder::Folder;
use crate::shell::Shell;
use crate::{Instructions, Skills, list, read, search};

/// A folder, and the tools that work in it. The file tools cannot leave it; the shell only starts there.
///
/// Clones share the folder, and their changes to files take turns. The tools need a tokio runtime.
#[derive(Clone, Debug)]
pub struct Workspace {
    folder: Arc<Folder>,
    turn: Arc<Mutex<()>>,
    shell: Shell,
}

impl Workspace {
    /// Opens the folder at `path`.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] when it is missing, unreadable or not a folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let folder = Folder::open(path)
            .map_err(|cause| Error::config(format!("cannot open the folder {}: {cause}", path.display())))?;
        Ok(Self { shell: Shell::new(folder.root.clone()), folder: Arc::new(folder), turn: Arc::default() })
    }

    /// Keeps these environment variables from the shell, as well as the providers' usual keys and the AWS secrets.
    #[must_use]
    pub fn with_hidden_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.shell.hidden.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets the longest that a command may run, whatever the model asks for. Default: 10 minutes.
    #[must_use]
    pub fn with_shell_time_limit(mut self, limit: Duration) -> Self {
        self.shell.longest = limit;
        self
    }

    /// The folder's absolute path.
    pub fn root(&self) -> &Path {
        &self.folder.root
    }

    /// All six tools.
    pub fn tools(&self) -> Vec<Arc<dyn AgentTool>> {
        let mut tools = self.read_only_tools();
        tools.extend([self.write_file(), self.edit_file(), self.bash()].map(shared));
        tools
    }

    /// `read_file`, `list_files` and `search`.
    pub fn read_only_tools(&self) -> Vec<Arc<dyn AgentTool>> {
        [self.read_file(), self.list_files(), self.search()].map(shared).into()
    }

    /// The tool that reads a page of a text file, or an image.
    pub fn read_file(&self) -> FnTool {
        self.file_tool("read_file", "Read a text file or an image.", read::read_file).read_only()
    }

    /// The tool that lists a folder, or finds files by name.
    pub fn list_files(&self) -> FnTool {
        self.file_tool("list_files", "List a folder, or find files by name.", list::list_files).read_only()
    }

    /// The tool that finds lines by a regular expression.
    pub fn search(&self) -> FnTool {
        self.file_tool("search", "Find text in files. Returns path:line:text.", search::search).read_only()
    }

    /// The tool that creates or replaces a file.
    pub fn write_file(&self) -> FnTool {
        self.change_tool::<WriteFile>("Create a file, or replace all of its content.")
    }

    /// The tool that replaces a piece of text in a file.
    pub fn edit_file(&self) -> FnTool {
        self.change_tool::<EditFile>("Replace old_text with new_text in a file.")
    }

    /// The tool that runs a shell command, with all the rights of this process.
    pub fn bash(&self) -> FnTool {
        let shell = self.shell.clone();
        let description = "Run a bash command in the project folder. cd and background jobs end with the call.";
        tool("bash", description, move |call| shell.clone().run(call)).with_time_limit(self.shell.outer_limit())
    }

    /// The unified diff that a call of `write_file` or `edit_file` would make now, or `None` for any other tool.
    /// Nothing is changed. The diff holds the model's text as it is, so escape it for a terminal.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// let workspace = bowline_tools::Workspace::open(&folder)?;
    /// let diff = workspace.preview("write_file", &r#"{"path": "a.txt", "content": "hi\n"}"#.into()).await?;
    /// assert_eq!(diff.as_deref(), Some("--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1 @@\n+hi\n"));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InvalidRequest`] with the reason why the call would fail.
    pub async fn preview(&self, tool: &str, arguments: &Arguments) -> Result<Option<String>, Error> {
        let diff = match tool {
            WriteFile::TOOL => self.diff::<WriteFile>(arguments).await,
            EditFile::TOOL => self.diff::<EditFile>(arguments).await,
            _ => return Ok(None),
        };
        diff.map(Some).map_err(|cause| Error::new(ErrorKind::InvalidRequest, cause.to_string()))
    }

    /// The skills in the folder's `.agents/skills` and `.claude/skills`. This blocks while it reads.
    pub fn skills(&self) -> Skills {
        let scan = |skills: Skills, place| skills.scan(&self.root().join(place), Some(&self.folder));
        [".agents/skills", ".claude/skills"].into_iter().fold(Skills::default(), scan)
    }

    /// Each `AGENTS.md` from the top of the Git repository down to this folder. This blocks while it reads.
    pub fn instructions(&self) -> Instructions {
        Instructions::read(self.root())
    }

    fn file_tool<A: Call, O: Into<ToolOutput> + Send + 'static>(
        &self,
        name: &str,
        description: &str,
        work: impl Fn(&Folder, A, &Cancel) -> Result<O, ToolError> + Clone + Send + Sync + 'static,
    ) -> FnTool {
        let folder = Arc::clone(&self.folder);
        let places = Arc::new(Semaphore::new(calls_at_once()));
        tool(name, description, move |call| {
            let (folder, work, places) = (Arc::clone(&folder), work.clone(), Arc::clone(&places));
            async move {
                let _place = places.acquire().await?;
                blocking(move |cancel| work(&folder, call, cancel)).await
            }
        })
    }

    fn change_tool<C: Call + Change>(&self, description: &str) -> FnTool {
        let turn = Arc::clone(&self.turn);
        self.file_tool(C::TOOL, description, move |folder, call: C, cancel| change::write(folder, &turn, &call, cancel))
    }

    async fn diff<C: Call + Change>(&self, arguments: &Arguments) -> Result<String, ToolError> {
        let call: C = Schema::of::<C>().read(arguments.as_str())?;
        let folder = Arc::clone(&self.folder);
        blocking(move |cancel| change::diff(&folder, &call, cancel)).await
    }
}

/// The arguments of a file tool.
trait Call: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Call for T {}

fn shared(tool: FnTool) -> Arc<dyn AgentTool> {
    Arc::new(tool)
}

/// More would be no faster, and each may hold a large file on a thread of its own.
fn calls_at_once() -> usize {
    // Counting the cores reads files on Linux, and a server may make its tools anew for each request.
    static CALLS: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(0, usize::from).max(4));
    *CALLS
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use bowline_core::ToolContext;

    use super::*;

    #[tokio::test]
    async fn a_large_batch_takes_only_a_few_threads() {
        static WORKING: AtomicUsize = AtomicUsize::new(0);
        let folder = tempfile::tempdir().unwrap();
        let slow = Workspace::open(folder.path()).unwrap().file_tool("slow", "", |_, _: read::ReadFile, _| {
            let together = WORKING.fetch_add(1, SeqCst) + 1;
            std::thread::sleep(Duration::from_millis(20));
            WORKING.fetch_sub(1, SeqCst);
            Ok(together.to_string())
        });
        let mut calls = tokio::task::JoinSet::new();
        for slow in std::iter::repeat_n(slow, 3 * calls_at_once()) {
            calls
                .spawn(async move { slow.call(&r#"{"path":"a"}"#.into(), ToolContext::default()).await.unwrap().text });
        }
        for together in calls.join_all().await {
            assert!(together.parse::<usize>().unwrap() <= calls_at_once());
        }
    }
}
