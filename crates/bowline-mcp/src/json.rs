//! The `mcpServers` JSON that most clients share.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bowline_core::Error;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::ServerConfig;

/// Some clients keep their history in the same file.
const LARGEST_FILE: u64 = 64 << 20;

/// Reads the servers of the JSON file at `path`, as [`parse_json`] does.
///
/// # Errors
/// A configuration error that names the file and the cause.
pub fn read_json(path: impl AsRef<Path>) -> Result<BTreeMap<String, ServerConfig>, Error> {
    let path = path.as_ref();
    let parsed = match File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST_FILE + 1))) {
        Ok(text) if text.len() as u64 > LARGEST_FILE => Err(Error::config("it is larger than the limit of 64 MiB")),
        Ok(text) => parse_json(&text),
        Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            Err(Error::config("it is not UTF-8; save it as UTF-8"))
        }
        Err(cause) => Err(Error::config(cause.to_string())),
    };
    parsed.map_err(|error| error.map_message(|cause| format!("{}: {cause}", path.display())))
}

/// Reads the servers under `mcpServers`, or under VS Code's `servers`. Disabled servers are left out, and other
/// clients' settings are ignored with a logged warning.
///
/// ```
/// let servers = bowline_mcp::parse_json(r#"{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}"#)?;
/// assert_eq!(servers["time"].args, ["mcp-server-time"]);
/// # Ok::<(), bowline_core::Error>(())
/// ```
///
/// # Errors
/// A configuration error that names the line, or the server and the field.
pub fn parse_json(text: &str) -> Result<BTreeMap<String, ServerConfig>, Error> {
    let file: &RawValue = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::config(format!("not valid JSON: {cause}")))?;
    // Only the servers become a tree, which takes many times the memory of its text.
    let file: BTreeMap<String, &RawValue> = serde_json::from_str(file.get()).unwrap_or_default();
    let entries = file.get("mcpServers").or(file.get("servers"));
    let entries = entries.and_then(|json| serde_json::from_str::<Map<String, Value>>(json.get()).ok());
    let entries = entries.ok_or_else(|| Error::config("there is no `mcpServers` object"))?;
    let mut servers = BTreeMap::new();
    for (name, entry) in &entries {
        let invalid = |cause| Error::config(format!("MCP server `{name}`: {cause}"));
        let fields = entry.as_object().ok_or_else(|| invalid("expected an object".into()))?;
        if is_enabled(fields).map_err(invalid)? {
            servers.insert(name.clone(), server(name, fields).map_err(invalid)?);
        }
    }
    Ok(servers)
}

fn is_enabled(fields: &Map<String, Value>) -> Result<bool, String> {
    let flag = |name, default| match fields.get(name) {
        None | Some(Value::Null) => Ok(default),
        Some(value) => value.as_bool().ok_or(format!("{name}: expected true or false")),
    };
    Ok(flag("enabled", true)? && !flag("disabled", false)?)
}

fn server(name: &str, fields: &Map<String, Value>) -> Result<ServerConfig, String> {
    let mut known = Map::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let key = key.trim().to_ascii_lowercase();
        let key = match key.as_str() {
            "serverurl" | "httpurl" => "url",
            "command" | "args" | "env" | "cwd" | "url" | "headers" | "type" => &key,
            "startup_timeout_seconds" | "timeout_seconds" => &key,
            "enabled" | "disabled" => continue,
            _ => {
                tracing::warn!(server = name, "ignored the setting `{key}` of an MCP server");
                continue;
            }
        };
        known.insert(key.into(), value.clone());
    }
    serde_path_to_error::deserialize(Value::Object(known)).map_err(|cause| cause.to_string())
}
