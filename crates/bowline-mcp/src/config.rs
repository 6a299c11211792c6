//! How to reach one server, as the user wrote it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::resolve::fill_in;

/// One server: a `command` to start, or a `url`.
///
/// In every value, `${NAME}` and `${NAME:-default}` stand for an environment variable, and `$${` for `${`.
/// `Debug` shows none of the values that may hold a key.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerConfig {
    /// The program, which speaks MCP on its standard input and output. No shell reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The program's arguments.
    #[serde(deserialize_with = "list_of_text", skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The program's variables. Of ours it inherits only basics such as `PATH` and `HOME`.
    #[serde(deserialize_with = "table_of_text", skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The folder that the program starts in. Default: ours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The address of a streamable HTTP server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Headers for every request to `url`.
    #[serde(deserialize_with = "table_of_text", skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The `type` that other clients want. `sse`, the transport that streamable HTTP replaced, is refused by name.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// The time to start, shake hands and list the tools. Default: 30.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_timeout_seconds: Option<u32>,
    /// The time for one call. Default: 600.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
}

impl ServerConfig {
    /// A server that runs as a child process.
    pub fn stdio(command: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: Some(command.into()), args: args.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A streamable HTTP server.
    pub fn http(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Adds to [`env`](Self::env).
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds to [`headers`](Self::headers).
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// The environment variables that its values name.
    pub fn variables(&self) -> BTreeSet<&str> {
        let single = [&self.command, &self.cwd, &self.url].into_iter().flatten();
        let mut names = BTreeSet::new();
        for text in single.chain(&self.args).chain(self.env.values()).chain(self.headers.values()) {
            // A `${` with no `}` is reported when the server is started.
            let _ = fill_in(text, |name, _| {
                names.insert(name);
                Ok(String::new())
            });
        }
        names
    }
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Services also take keys in arguments, and in a URL's path or query.
        let uri = self.url.as_ref().and_then(|url| url.parse::<bowline_http::http::Uri>().ok());
        f.debug_struct("ServerConfig")
            .field("command", &self.command)
            .field("env", &self.env.keys())
            .field("host", &uri.as_ref().and_then(|uri| uri.host()))
            .field("headers", &self.headers.keys())
            .finish_non_exhaustive()
    }
}

// These go through `Value` so that `PORT = 8080` is text, and so that no error quotes a value, which may be a key.

fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn list_of_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        Value::Array(items) => items.into_iter().map(text).collect(),
        _ => None,
    };
    list.ok_or_else(|| D::Error::custom("expected a list of strings"))
}

fn table_of_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let table = match Value::deserialize(deserializer)? {
        Value::Object(entries) => entries.into_iter().map(|(name, value)| Some((name, text(value)?))).collect(),
        _ => None,
    };
    table.ok_or_else(|| D::Error::custom("expected names, each with a string"))
}
