//! Which environment variables hold the user's keys, beyond the vendors' usual ones.

use std::collections::BTreeMap;

use bowline::Config;
use bowline::mcp::ServerConfig;

use super::file;
use crate::args::Choice;

/// A server's settings also name variables that a shell needs, such as `HOME`.
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];

/// The variables that the shell must not inherit. The user's own file counts even when another is in use.
pub fn hidden(config: &Config, choice: &Choice, servers: &BTreeMap<String, ServerConfig>) -> Vec<String> {
    let own = file::own_file().and_then(|path| Config::load(path).ok()).unwrap_or_default();
    let entries = config.providers.values().chain(own.providers.values());
    let named = entries.map(|entry| &entry.api_key_env).chain([&choice.api_key_env]).flatten();
    let of_servers = servers.values().chain(own.mcp.values()).flat_map(secret_variables);
    named.map(|name| name.trim().to_owned()).chain(of_servers).collect()
}

/// Those in a header, and those that are named like a secret.
fn secret_variables(server: &ServerConfig) -> Vec<String> {
    let mut headers = ServerConfig::default();
    headers.headers.clone_from(&server.headers);
    let looks_secret = |name: &&str| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    server.variables().into_iter().filter(looks_secret).chain(headers.variables()).map(String::from).collect()
}
