//! The tools that the model is offered, and the system prompt that goes with them.

use std::sync::Arc;

use bowline::mcp::{self, Servers};
use bowline::tools::{Skills, Workspace};
use bowline::{AgentTool, Config, Error, SharedState};

use super::keys;
use crate::approval::matches;
use crate::args::{AgentArgs, ToolArgs};
use crate::terminal;

/// Short, since a small local model reads it slowly and has little room.
const SYSTEM_PROMPT: &str = "You work in the user's project folder. Use the tools when you need them. Be brief.";

type Tool = Arc<dyn AgentTool>;

pub struct Toolbox {
    pub workspace: Workspace,
    pub tools: Vec<Tool>,
    pub servers: Servers,
    /// The names of the built-in tools that only read. What an MCP server says of its own tools is not believed.
    readers: Vec<String>,
    skills: Skills,
}

impl Toolbox {
    pub async fn open(config: &Config, args: &AgentArgs) -> Result<Self, Error> {
        let mut servers = config.mcp.clone();
        for file in &args.tools.mcp_config {
            servers.extend(mcp::read_json(file)?);
        }
        let workspace = Workspace::open(".")?.with_hidden_variables(keys::hidden(config, &args.choice, &servers));
        let skills = workspace.skills();
        skills.problems().iter().for_each(|problem| terminal::warning(problem.message()));
        let skill = skills.tool().map(|tool| Arc::new(tool) as Tool);
        let readers = workspace.read_only_tools().iter().chain(&skill).map(name).collect();
        let tools = workspace.tools().into_iter().chain(skill).collect();
        let mut toolbox = Self { workspace, tools, readers, skills, servers: Servers::default() };

        let wanted: Vec<&str> = args.tools.tools.iter().map(|word| word.trim()).collect();
        if wanted.iter().any(|&word| word == "all" || word.ends_with('*') || !(is_group(word) || toolbox.has(word))) {
            toolbox.servers = Servers::connect(&servers).await;
            toolbox.servers.problems().iter().for_each(|problem| terminal::warning(problem.message()));
            toolbox.tools.extend(toolbox.servers.tools());
        }
        toolbox.check_names("--tools", wanted.iter().copied().filter(|word| !is_group(word)))?;
        let Self { tools, readers, .. } = &mut toolbox;
        tools.retain(|tool| wanted.iter().any(|word| selects(word, &name(tool), readers)));
        Ok(toolbox)
    }

    /// The patterns of the tools that run without a question.
    pub fn allowed(&self, args: &ToolArgs) -> Result<Vec<String>, Error> {
        let named = args.allow.iter().map(|name| name.trim());
        self.check_names("--allow", named.clone())?;
        let readers = self.readers.iter().map(String::as_str).chain([SharedState::TOOL_NAME]);
        Ok(readers.chain(named).chain(args.yes.then_some("*")).map(String::from).collect())
    }

    /// `own` takes the place of the usual first lines.
    pub fn system_prompt(&self, own: Option<&str>) -> String {
        let usual = if self.tools.is_empty() { "" } else { SYSTEM_PROMPT };
        let instructions = self.workspace.instructions();
        instructions.problems().iter().for_each(|problem| terminal::warning(problem.message()));
        let skills = if self.has(Skills::TOOL_NAME) { self.skills.prompt() } else { String::new() };
        let sections = [own.unwrap_or(usual).to_owned(), instructions.prompt(), skills];
        sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    fn has(&self, pattern: &str) -> bool {
        self.tools.iter().any(|tool| matches(pattern, &name(tool)))
    }

    fn check_names<'a>(&self, flag: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
        // A name may be that of a tool whose server failed.
        match names.find(|name| !self.has(name) && self.servers.problems().is_empty()) {
            Some(unknown) => {
                let known = self.tools.iter().map(name).collect::<Vec<_>>().join(", ");
                Err(Error::config(format!("{flag} names {unknown:?}, which is not among the tools: [{known}]")))
            }
            None => Ok(()),
        }
    }
}

fn name(tool: &Tool) -> String {
    tool.definition().name.to_string()
}

fn is_group(word: &str) -> bool {
    matches!(word, "all" | "read" | "none")
}

fn selects(word: &str, tool: &str, readers: &[String]) -> bool {
    match word {
        "all" => true,
        "read" => readers.iter().any(|reader| reader == tool),
        pattern => matches(pattern, tool),
    }
}
