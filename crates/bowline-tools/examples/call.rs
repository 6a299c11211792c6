//! Calls one tool as a model would, or, given only a folder, prints what it adds to a system prompt.
//!
//!     cargo run -p bowline-tools --example call -- . search '{"pattern": "fn main"}'

use bowline_core::{ToolContext, ToolError};
use bowline_tools::Workspace;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), ToolError> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [folder] => {
            let workspace = Workspace::open(folder)?;
            let (instructions, skills) = (workspace.instructions(), workspace.skills());
            println!("{}\n\n{}", instructions.prompt(), skills.prompt());
            let problem = instructions.problems().iter().chain(skills.problems()).next();
            problem.map_or(Ok(()), |problem| Err(problem.to_string().into()))
        }
        [folder, name, arguments] => {
            let workspace = Workspace::open(folder)?;
            let tool = workspace.tools().into_iter().find(|tool| *tool.definition().name == **name);
            let output = tool.ok_or("no such tool")?.call(&arguments.as_str().into(), ToolContext::default()).await?;
            println!("{}", output.text);
            Ok(())
        }
        _ => Err("usage: call FOLDER [TOOL JSON]".into()),
    }
}
