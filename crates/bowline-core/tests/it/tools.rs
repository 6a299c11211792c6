//! Tools made from functions.

use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bowline_core::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Division {
    by: u32,
}

fn divide() -> FnTool {
    tool("divide", "Divides 12.", async |it: Division| Ok(12u32.checked_div(it.by).ok_or("by zero")?.to_string()))
}

fn call(tool: &dyn AgentTool, arguments: &str, context: ToolContext) -> Result<String, String> {
    let arguments = arguments.into();
    let polled = tool.call(&arguments, context).as_mut().poll(&mut Context::from_waker(Waker::noop()));
    let Poll::Ready(returned) = polled else { panic!("the tool waits") };
    returned.map(|output| output.text).map_err(|error| error.to_string())
}

#[test]
fn a_function_gets_typed_arguments_and_its_error_is_passed_on() {
    assert_eq!(call(&Arc::new(divide()), r#"{"by": 4}"#, ToolContext::default()), Ok("3".into()));
    assert_eq!(call(&divide(), r#"{"by": 0}"#, ToolContext::default()), Err("by zero".into()));
}

#[test]
fn arguments_that_do_not_fit_never_reach_the_function_and_the_error_shows_the_schema() {
    let strict =
        tool("strict", "", |_: Division| -> std::future::Ready<Result<String, ToolError>> { panic!("it ran") });
    for arguments in ["{}", r#"{"by": -1}"#, r#"{"by": "4"}"#] {
        let error = call(&strict, arguments, ToolContext::default()).unwrap_err();
        assert!(
            error.starts_with("Invalid arguments")
                && error.ends_with(strict.definition().parameters.as_json().as_str())
        );
    }
}

#[test]
fn a_tool_changes_things_unless_it_says_otherwise() {
    let safety = |tool: FnTool| (tool.traits().safe_to_overlap, tool.traits().safe_to_repeat);
    let tools = [divide(), divide().safe_to_overlap(), divide().safe_to_repeat(), divide().read_only()];
    assert_eq!(tools.map(safety), [(false, false), (true, false), (false, true), (true, true)]);
    assert_eq!(Arc::new(divide().with_time_limit(Duration::from_secs(1))).traits().time_limit.as_secs(), 1);
}

#[test]
fn the_context_carries_the_call_id_progress_and_a_scope() {
    let (sender, updates) = mpsc::channel();
    let context = ToolContext::new("c1", move |update| sender.send(update).unwrap()).with_scope(Arc::new(7u8));
    let tool = tool_with_context("echo", "", async |_: Division, context: ToolContext| {
        context.progress("half");
        Ok(format!("{} {:?} {:?}", context.call_id(), context.scope::<u8>(), context.scope::<u16>()))
    });
    assert_eq!(call(&tool, r#"{"by": 1}"#, context), Ok("c1 Some(7) None".into()));
    assert_eq!(updates.try_recv().unwrap(), "half");
}

#[test]
fn an_argument_that_is_no_object_is_offered_as_one() {
    let now = tool("now", "", async |()| Ok("noon"));
    assert_eq!(now.definition().parameters.as_json().as_str(), r#"{"type":"object","properties":{}}"#);
    assert_eq!(call(&now, "{}", ToolContext::default()), Ok("noon".into()));

    let sum = tool("sum", "", async |terms: Vec<u32>| Ok(terms.iter().sum::<u32>().to_string()));
    let schema = sum.definition().parameters.to_value();
    assert_eq!(
        (schema["type"].as_str(), schema["properties"]["value"]["type"].as_str()),
        (Some("object"), Some("array"))
    );
    for arguments in [r#"{"value": [1, 2]}"#, r#"{"value": "[1, 2]"}"#] {
        assert_eq!(call(&sum, arguments, ToolContext::default()), Ok("3".into()));
    }
    assert!(call(&sum, "{}", ToolContext::default()).unwrap_err().contains("missing field `value`"));
}

#[test]
fn an_optional_or_mixed_enum_reaches_its_tool() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    enum Command {
        /// All of them.
        List,
        Get {
            id: u32,
        },
    }
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "op")]
    enum Tagged {
        Add { n: u32 },
        Clear,
    }
    let mixed = tool("t", "", async |command: Option<Command>| {
        Ok(match command {
            Some(Command::Get { id }) => id.to_string(),
            other => format!("{other:?}"),
        })
    });
    for (arguments, got) in
        [(r#"{"value":"List"}"#, "Some(List)"), (r#"{"value":{"Get":{"id":7}}}"#, "7"), ("{}", "None")]
    {
        assert_eq!(call(&mixed, arguments, ToolContext::default()), Ok(got.into()));
    }
    let tagged = tool("t", "", async |op: Option<Tagged>| Ok(matches!(op, Some(Tagged::Add { n: 1 })).to_string()));
    assert_eq!(call(&tagged, r#"{"op":"Add","n":1}"#, ToolContext::default()), Ok("true".into()));
}
