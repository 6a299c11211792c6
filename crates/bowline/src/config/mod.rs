//! Agents from a TOML file.

mod assemble;
mod entry;
mod kind;
mod resolve;
mod settings;
mod source;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use toml::de::{DeTable, Deserializer};

use crate::{Agent, Error};
pub use entry::{KeySource, Pricing, ProviderConfig};
pub use resolve::ResolvedProvider;
pub use settings::{AgentSettings, CompactionChoice, ContextSettings, LimitSettings};
use source::{Fault, Source, shown, suggest, syntax_error};

/// An agent on the default entry of a TOML file.
///
/// # Errors
/// As [`Config::load`] and [`Config::agent`].
pub async fn agent_from_file(path: impl AsRef<Path>) -> Result<Agent, Error> {
    Config::load(path)?.agent(None).await
}

/// A file of provider entries and settings. It can name any host and any variable, so load only one that you trust.
///
/// ```
/// let text = r#"
///     [providers.home]
///     kind = "local"
///     model = "qwen3"
///     context_window = 8192
/// "#;
/// let home = bowline::Config::parse(text, "example.toml")?.resolve(None)?;
/// assert_eq!((home.model.base_url.as_str(), home.compact_at), ("http://localhost:8080/v1", 6553));
/// # Ok::<(), bowline::Error>(())
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The entry to use when none is named. A file with one entry needs none.
    pub default_provider: Option<String>,
    /// The `[providers.NAME]` tables.
    pub providers: BTreeMap<String, ProviderConfig>,
    /// The `[agent]` table.
    pub agent: AgentSettings,
    /// The `[context]` table.
    pub context: ContextSettings,
    /// The `[limits]` table.
    pub limits: LimitSettings,
    /// The `[mcp.NAME]` tables. [`agent`](Self::agent) starts none of them.
    #[cfg(feature = "mcp")]
    pub mcp: BTreeMap<String, crate::mcp::ServerConfig>,
    /// One file serves the program and a library that is built without MCP.
    #[cfg(not(feature = "mcp"))]
    #[serde(rename = "mcp")]
    _mcp: serde::de::IgnoredAny,
    #[serde(skip)]
    source: Source,
}

impl Config {
    /// The largest file that is read, in bytes.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Reads and checks a file.
    ///
    /// # Errors
    /// When it cannot be read, and as [`parse`](Self::parse).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(&Self::read_text(&path)?, &path.as_ref().to_string_lossy())
    }

    /// The text of a file, for a caller that needs it beside what [`parse`](Self::parse) makes of it.
    ///
    /// # Errors
    /// When it cannot be read, is larger than [`MAX_BYTES`](Self::MAX_BYTES), or is not UTF-8.
    pub fn read_text(path: impl AsRef<Path>) -> Result<String, Error> {
        let (name, mut bytes) = (path.as_ref().to_string_lossy(), Vec::new());
        let read = File::open(&path).and_then(|file| file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
        check_size(read.map_err(|cause| Error::config(format!("cannot read {name}: {cause}")))?, &name)?;
        String::from_utf8(bytes).map_err(|_| Error::config(format!("{name} is not UTF-8; save it as UTF-8")))
    }

    /// Reads and checks the text of a file. `origin` names it in errors.
    ///
    /// # Errors
    /// The first fault, with its line, its cause and its cure. An error never shows a key.
    pub fn parse(text: &str, origin: &str) -> Result<Self, Error> {
        check_size(text.len(), origin)?;
        let root = DeTable::parse(text).map_err(|error| syntax_error(origin, text, &error))?;
        let source = Source::new(origin, text, root.get_ref());
        source.check_tables(root.get_ref())?;
        let config = Self::deserialize(Deserializer::from(root)).map_err(|error| syntax_error(origin, text, &error))?;
        let config = Self { source, ..config };
        config.check().map(|()| config)
    }

    fn check(&self) -> Result<(), Error> {
        for (name, entry) in &self.providers {
            resolve::check(name, entry, &self.providers).map_err(|fault| self.entry_error(name, fault))?;
        }
        self.default_provider.as_deref().map(|name| self.entry(name, "default_provider")).transpose()?;
        self.agent.check().map_err(|fault| self.source.error("agent", fault))?;
        self.context.over(None).map_err(|fault| self.source.error("context", fault))?;
        self.limits.limits().map(drop).map_err(|fault| self.source.error("limits", fault))
    }

    /// What the entry `name`, or the default one, comes to. This reads the environment and makes no request.
    ///
    /// # Errors
    /// When there is no such entry, or it cannot work. A missing key is no error here: see [`ResolvedProvider::key`].
    pub fn resolve(&self, name: Option<&str>) -> Result<ResolvedProvider, Error> {
        let name = name.or(self.default_provider.as_deref()).map_or_else(|| self.only_entry(), Ok)?;
        let entry = self.entry(name, "")?;
        let kind = resolve::check(name, entry, &self.providers);
        let resolved = kind.and_then(|kind| resolve::resolve(name, kind, entry, &self.context));
        let mut resolved = resolved.map_err(|fault| self.entry_error(name, fault))?;
        resolved.fallbacks.retain(|_| !self.agent.strict);
        Ok(resolved)
    }

    fn entry(&self, name: &str, field: &'static str) -> Result<&ProviderConfig, Error> {
        self.providers.get(name).ok_or_else(|| {
            let cure = suggest(name, self.providers.keys().map(String::as_str));
            self.source.error("", Fault::at(field, format!("there is no entry `{}`; {cure}", shown(name))))
        })
    }

    fn only_entry(&self) -> Result<&str, Error> {
        let names: Vec<&str> = self.providers.keys().map(String::as_str).collect();
        let problem = match names[..] {
            [only] => return Ok(only),
            [] => "there is no entry; add a table [providers.NAME] with a `kind`".into(),
            _ => format!("no entry is chosen; set `default_provider` to one of {}", names.join(", ")),
        };
        Err(self.source.error("", Fault::at("", problem)))
    }

    fn entry_error(&self, name: &str, fault: Fault) -> Error {
        self.source.error(&format!("providers.{name}"), fault)
    }
}

fn check_size(bytes: usize, origin: &str) -> Result<(), Error> {
    if bytes > Config::MAX_BYTES {
        return Err(Error::config(format!("{origin}: the file is larger than {} MiB", Config::MAX_BYTES >> 20)));
    }
    Ok(())
}
