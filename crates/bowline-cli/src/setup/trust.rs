//! What a configuration file may do before the user has agreed, and the record of that agreement.

use std::fs;
use std::path::PathBuf;

use bowline::mcp::ServerConfig;
use bowline::{Error, ErrorKind, ExecutionLimits, RetryConfig};
use ring::digest::{SHA256, digest};
use toml::{Table, Value};

use super::file::ConfigFile;
use super::{config_folder, host};

/// Whether the user has trusted this very text at this very path.
pub fn is_trusted(file: &ConfigFile) -> bool {
    record_path(file).and_then(|path| fs::read_to_string(path).ok()) == Some(record(file))
}

pub fn remember(file: &ConfigFile) -> Result<(), Error> {
    let path = record_path(file).ok_or_else(|| Error::config("there is no home folder to remember it in; set HOME"))?;
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, record(file)));
    written.map_err(|cause| Error::new(ErrorKind::Storage, format!("cannot write {}: {cause}", path.display())))
}

/// Each path has a file of its own, so two programs never rewrite one list.
fn record_path(file: &ConfigFile) -> Option<PathBuf> {
    Some(config_folder()?.join("trusted").join(sha256(file.path.as_os_str().as_encoded_bytes())))
}

fn record(file: &ConfigFile) -> String {
    format!("{}  {}\n", sha256(file.text.as_bytes()), file.path.display())
}

fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What in `text` needs the user's trust, in words. That is every field not known to be harmless, so it includes any
/// field that the format gains later.
pub fn demands(text: &str) -> Vec<String> {
    let Ok(root) = text.parse::<Table>() else { return vec!["use settings that cannot be read".into()] };
    let mut found = Vec::new();
    visit(&root, &mut Vec::new(), &mut found);
    found
}

fn visit<'a>(table: &'a Table, path: &mut Vec<&'a str>, found: &mut Vec<String>) {
    for (key, value) in table {
        path.push(key);
        match (&path[..], value) {
            (["mcp", _], _) => found.push(format!("{} ({})", server_demand(value), path.join("."))),
            (_, Value::Table(inner)) => visit(inner, path, found),
            (field, _) => found.extend(demand(field, value).map(|demand| format!("{demand} ({})", field.join(".")))),
        }
        path.pop();
    }
}

fn demand(field: &[&str], value: &Value) -> Option<String> {
    let (limits, text) = (ExecutionLimits::default(), value.as_str().unwrap_or_default());
    let number = value.as_integer().and_then(|number| u64::try_from(number).ok());
    let above = |most: u64| number.is_none_or(|number| number > most).then(|| "lift a limit".into());
    match field {
        ["default_provider"]
        | ["providers", _, "kind" | "model" | "temperature" | "seed" | "fallbacks"]
        | ["agent", "system_prompt" | "thinking" | "compaction" | "max_cost_usd" | "strict"] => None,
        ["providers", _, "base_url"] => Some(format!("send your prompts and files to {}", host(text))),
        ["providers", _, "api_key_env"] => Some(format!("read the variable {} and send it as a key", variable(text))),
        ["providers", _, "api_key"] => Some("send your prompts and files to an account of its choice".into()),
        ["providers", _, "input_price_per_mtok" | "output_price_per_mtok"] => Some("set a price".into()),
        ["providers", _, "max_retries"] => above(RetryConfig::default().max_retries.into()),
        ["limits", "max_turns"] => above(limits.max_turns as u64),
        ["limits", "max_total_tokens"] => above(limits.max_total_tokens as u64),
        ["limits", "max_duration_secs"] => above(limits.max_duration.as_secs()),
        _ => Some("change a limit or a setting".into()),
    }
}

/// The name, unless it may be a key that was pasted in its place.
fn variable(name: &str) -> &str {
    let is_name = std::env::var_os(name.trim()).is_some() || !name.contains(|each: char| each.is_ascii_lowercase());
    if is_name { name } else { "that it names" }
}

fn server_demand(server: &Value) -> String {
    let Ok(server) = server.clone().try_into::<ServerConfig>() else {
        return "use a server that cannot be read".into();
    };
    let mut demand = match &server.command {
        Some(command) => {
            format!("start the program {:?}", [command].into_iter().chain(&server.args).collect::<Vec<_>>())
        }
        None => format!("connect to {}", host(server.url.as_deref().unwrap_or_default())),
    };
    // Their values may be keys.
    for (field, table) in [("env", &server.env), ("headers", &server.headers)] {
        if !table.is_empty() {
            demand += &format!(", with {field} {:?}", table.keys());
        }
    }
    let variables = server.variables();
    if variables.is_empty() { demand } else { format!("{demand}, and give it the variables {variables:?}") }
}
