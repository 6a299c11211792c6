//! JSON Schemas for tool arguments and structured output.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Json, estimate_tokens};

/// A JSON Schema that is serialized once and is cheap to clone.
#[derive(Clone)]
pub struct Schema(Arc<Inner>);

type Adapted = Result<Json, String>;

struct Inner {
    json: Json,
    tokens: usize,
    dialects: RwLock<Vec<(&'static str, Adapted)>>,
}

impl Schema {
    /// The schema of `T`, with subschemas inlined and doc comments as descriptions.
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value().into()
    }

    /// The schema as it was given.
    pub fn as_json(&self) -> &Json {
        &self.0.json
    }

    /// The schema as a tree.
    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.0.json.as_str()).unwrap_or_default()
    }

    /// Whether the schema names any of these types for its root.
    pub(crate) fn allows(&self, kinds: &[&str]) -> bool {
        let schema = self.to_value();
        kinds.iter().any(|kind| allows(&schema, kind))
    }

    /// An estimate of the tokens that the schema takes.
    pub fn tokens(&self) -> usize {
        self.0.tokens
    }

    /// The schema as `adapt` rewrites it for one vendor's `dialect`. That runs once for each schema and dialect.
    ///
    /// # Errors
    /// The reason that `adapt` gave why the dialect cannot express the schema.
    pub fn adapted(&self, dialect: &'static str, adapt: impl FnOnce(Value) -> Result<Value, String>) -> Adapted {
        let find = |known: &[(&str, Adapted)]| known.iter().find(|entry| entry.0 == dialect).map(|e| e.1.clone());
        if let Some(known) = find(&self.0.dialects.read().unwrap_or_else(PoisonError::into_inner)) {
            return known;
        }
        let mut dialects = self.0.dialects.write().unwrap_or_else(PoisonError::into_inner);
        find(&dialects).unwrap_or_else(|| {
            let adapted = adapt(self.to_value()).map(|value| Json::from(&value));
            dialects.push((dialect, adapted.clone()));
            adapted
        })
    }

    /// Reads JSON that a model wrote to this schema.
    ///
    /// Models sometimes put an array or an object inside a string. Such a string is decoded where the schema wants an
    /// array or an object and no string, and nowhere else.
    ///
    /// # Errors
    /// What is wrong and at which field, in words for the model.
    pub fn read<T: DeserializeOwned>(&self, json: &str) -> Result<T, String> {
        if let Ok(value) = serde_json::from_str(json) {
            return Ok(value);
        }
        let value = self.read_value(json)?;
        serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
    }

    /// Like [`read`](Self::read), for a tool that checks its arguments elsewhere.
    ///
    /// # Errors
    /// When the text is not JSON.
    pub fn read_value(&self, json: &str) -> Result<Value, String> {
        let mut value = serde_json::from_str(json).map_err(|error| format!("not valid JSON: {error}"))?;
        unwrap_strings(&mut value, &self.to_value());
        Ok(value)
    }
}

/// `schema`, its alternatives, and theirs.
fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![schema];
    std::iter::from_fn(move || {
        let branch = pending.pop()?;
        let lists = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| branch[key].as_array());
        pending.extend(lists.flatten().rev());
        Some(branch)
    })
}

fn allows(schema: &Value, kind: &str) -> bool {
    branches(schema).any(|branch| match &branch["type"] {
        Value::Array(kinds) => kinds.iter().any(|each| each == kind),
        one => one == kind,
    })
}

fn unwrap_strings(value: &mut Value, schema: &Value) {
    if let Value::String(text) = value
        && !allows(schema, "string")
        && let Ok(inner) = serde_json::from_str::<Value>(text)
        && (inner.is_array() && allows(schema, "array") || inner.is_object() && allows(schema, "object"))
    {
        *value = inner;
    }
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if let Some(schema) = branches(schema).find_map(|branch| branch["properties"].get(name)) {
                    unwrap_strings(field, schema);
                }
            }
        }
        Value::Array(items) => {
            if let Some(schema) = branches(schema).find_map(|branch| branch.get("items")) {
                items.iter_mut().for_each(|item| unwrap_strings(item, schema));
            }
        }
        _ => {}
    }
}

impl From<Value> for Schema {
    fn from(schema: Value) -> Self {
        let json = Json::from(&schema);
        Self(Arc::new(Inner { tokens: estimate_tokens(json.as_str()), json, dialects: RwLock::default() }))
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.0.json == other.0.json
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.json.fmt(f)
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}
