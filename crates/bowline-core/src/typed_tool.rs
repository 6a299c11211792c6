//! Tools made from async functions.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

use crate::{AgentTool, Arguments, Schema, ToolContext, ToolDefinition, ToolError, ToolOutput, ToolTraits};

type Running = Pin<Box<dyn Future<Output = Result<ToolOutput, ToolError>> + Send>>;
type Body = dyn Fn(&Arguments, ToolContext) -> Result<Running, String> + Send + Sync;

/// Makes a tool from an async function. The type of its argument gives the schema, with doc comments as descriptions,
/// and the function never sees arguments that do not fit it. `()` means no arguments, and any other type that is no
/// object is asked for as `{"value": ..}`.
///
/// ```
/// use bowline_core::{AgentTool, ToolError, tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Place {
///     /// The name of a city.
///     city: String,
/// }
///
/// async fn forecast(place: Place) -> Result<String, ToolError> {
///     Ok(format!("4 °C and rain in {}", place.city))
/// }
///
/// let weather = tool("weather", "Today's weather in a city.", forecast).read_only();
/// assert_eq!(weather.definition().parameters.to_value()["required"][0], "city");
/// ```
pub fn tool<A, F, O>(name: &str, description: &str, body: impl Fn(A) -> F + Send + Sync + 'static) -> FnTool
where
    A: DeserializeOwned + JsonSchema,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
    O: Into<ToolOutput>,
{
    tool_with_context(name, description, move |arguments, _| body(arguments))
}

/// Like [`tool`], for a function that also takes the [`ToolContext`], to report progress.
pub fn tool_with_context<A, F, O>(
    name: &str,
    description: &str,
    body: impl Fn(A, ToolContext) -> F + Send + Sync + 'static,
) -> FnTool
where
    A: DeserializeOwned + JsonSchema,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
    O: Into<ToolOutput>,
{
    let schema = Schema::of::<A>();
    let (offered, value_in) = as_object(&schema, Schema::of::<Wrapped<A>>);
    FnTool {
        definition: ToolDefinition::new(name, description, offered),
        traits: ToolTraits::default(),
        body: Arc::new(move |arguments, context| {
            let running = body(schema.read(value_in(arguments.as_str())?)?, context);
            Ok(Box::pin(async move { running.await.map(Into::into) }))
        }),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    value: T,
}

fn unwrap<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map(|it: Wrapped<T>| it.value).map_err(|cause| cause.to_string())
}

/// Finds the JSON of the function's argument in what the model wrote.
type ValueIn = fn(&str) -> Result<&str, String>;

/// The schema to offer, since vendors take only an object as the arguments of a call.
fn as_object(schema: &Schema, wrapped: fn() -> Schema) -> (Schema, ValueIn) {
    if schema.allows(&["string", "array", "number", "integer", "boolean"]) {
        let required: ValueIn = |json| unwrap::<&RawValue>(json).map(RawValue::get);
        let optional: ValueIn = |json| Ok(unwrap::<Option<&RawValue>>(json)?.map_or("null", RawValue::get));
        (wrapped(), if schema.allows(&["null"]) { optional } else { required })
    } else if schema.allows(&["null"]) && !schema.allows(&["object"]) {
        (json!({"type": "object", "properties": {}}).into(), |_| Ok("null"))
    } else {
        (schema.clone(), |json| Ok(json))
    }
}

/// A tool made by [`tool`]. It is cheap to clone, so many agents can share one.
#[derive(Clone)]
pub struct FnTool {
    definition: ToolDefinition,
    traits: ToolTraits,
    body: Arc<Body>,
}

impl FnTool {
    /// Declares that the tool changes nothing, and so is safe to overlap and to repeat.
    #[must_use]
    pub fn read_only(self) -> Self {
        self.safe_to_overlap().safe_to_repeat()
    }

    /// Sets [`ToolTraits::safe_to_overlap`].
    #[must_use]
    pub fn safe_to_overlap(mut self) -> Self {
        self.traits.safe_to_overlap = true;
        self
    }

    /// Sets [`ToolTraits::safe_to_repeat`].
    #[must_use]
    pub fn safe_to_repeat(mut self) -> Self {
        self.traits.safe_to_repeat = true;
        self
    }

    /// Sets [`ToolTraits::time_limit`].
    #[must_use]
    pub fn with_time_limit(mut self, time_limit: Duration) -> Self {
        self.traits.time_limit = time_limit;
        self
    }
}

#[async_trait]
impl AgentTool for FnTool {
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    fn traits(&self) -> ToolTraits {
        self.traits
    }

    async fn call(&self, arguments: &Arguments, context: ToolContext) -> Result<ToolOutput, ToolError> {
        let schema = &self.definition.parameters;
        let invalid = |cause| format!("Invalid arguments: {cause}. The schema is {}", schema.as_json().as_str());
        (self.body)(arguments, context).map_err(invalid)?.await
    }
}

impl fmt::Debug for FnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FnTool").field("name", &self.definition.name).finish_non_exhaustive()
    }
}
