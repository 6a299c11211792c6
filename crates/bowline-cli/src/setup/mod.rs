//! From what the user typed to an agent that is ready to run.

pub mod file;
mod keys;
mod model;
mod tools;
pub mod trust;

use std::path::PathBuf;

use bowline::mcp::Servers;
use bowline::tools::Skills;
use bowline::{Agent, CompactionChoice, Config, Error, Session, prices};

use self::tools::Toolbox;
use crate::approval::Gate;
use crate::args::{AgentArgs, Choice, SettingArgs};
use crate::terminal::{self, clean};

pub struct Setup {
    pub agent: Agent,
    pub gate: Gate,
    pub servers: Servers,
    /// The file's settings with the flags applied, before any model was chosen.
    config: Config,
    choice: Choice,
    /// The entry in use, and the configuration that holds it.
    in_use: (Config, String),
}

impl Setup {
    /// Asks a local server about its model, opens the session, and starts the MCP servers.
    pub async fn connect(args: &AgentArgs) -> Result<Self, Error> {
        let config = settings(&args.settings)?;
        let (chosen, entry) = model::choose(&config, &args.choice, true)?;
        let mut agent = chosen.agent(Some(&entry)).await?;
        announce(&agent, &chosen, &entry);
        if let Some(file) = &args.session {
            agent = agent.with_session(Session::open_file(file).await?);
        }
        Self::equip(agent, config, (chosen, entry), args).await
    }

    /// The same agent with no session, made without a key or a request to the model's server.
    pub async fn offline(args: &AgentArgs) -> Result<Self, Error> {
        let config = settings(&args.settings)?;
        let (chosen, entry) = model::choose(&config, &args.choice, false)?;
        Self::equip(chosen.offline_agent(Some(&entry))?, config, (chosen, entry), args).await
    }

    async fn equip(agent: Agent, config: Config, in_use: (Config, String), args: &AgentArgs) -> Result<Self, Error> {
        let toolbox = Toolbox::open(&config, args).await?;
        let gate = Gate::new(toolbox.workspace.clone(), toolbox.allowed(&args.tools)?, args.session.is_some());
        let agent = agent
            .with_system_prompt(toolbox.system_prompt(config.agent.system_prompt.as_deref()))
            .with_tools(toolbox.tools)
            .with_tree_extension(gate.clone());
        Ok(Self { agent, gate, servers: toolbox.servers, config, choice: args.choice.clone(), in_use })
    }

    /// Goes on with the entry, preset or model id `name`. If that fails, nothing changes.
    pub async fn switch_model(&mut self, name: &str) -> Result<(), Error> {
        let choice = match self.config.providers.contains_key(name) {
            true => Choice { provider: Some(name.into()), ..Choice::default() },
            false => Choice { model: Some(name.into()), provider: None, ..self.choice.clone() },
        };
        let (chosen, entry) = model::choose_next(&self.config, &self.in_use, &choice)?;
        let mut settings = chosen.agent(Some(&entry)).await?.with_tree_extension(self.gate.clone()).config().clone();
        settings.budget.clone_from(&self.agent.config().budget);
        let before = std::mem::replace(self.agent.config_mut(), settings);
        if let Err(error) = self.agent.context_use() {
            *self.agent.config_mut() = before;
            return Err(error);
        }
        announce(&self.agent, &chosen, &entry);
        (self.choice, self.in_use) = (choice, (chosen, entry));
        Ok(())
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.config.providers.keys().map(String::as_str)
    }
}

fn settings(args: &SettingArgs) -> Result<Config, Error> {
    prices::enable_bundled()?;
    let file = if args.no_config { None } else { file::find(args.config.as_deref())? };
    let mut config = file.map(file::ConfigFile::into_trusted).transpose()?.unwrap_or_default();
    // Instructions with their middle cut out are worse than none.
    config.context.tool_output_max_lines_overrides.entry(Skills::TOOL_NAME.into()).or_insert(usize::MAX);
    let agent = &mut config.agent;
    agent.thinking = args.thinking.or(agent.thinking);
    agent.max_cost_usd = args.max_cost.or(agent.max_cost_usd);
    agent.strict |= args.strict;
    if args.economy {
        agent.compaction = CompactionChoice::Economy;
    }
    Ok(config)
}

fn announce(agent: &Agent, config: &Config, entry: &str) {
    if let Ok(resolved) = config.resolve(Some(entry)) {
        let (model, host, key) = (&agent.config().model, host(&resolved.model.base_url), resolved.key);
        terminal::note(&clean::exact(&format!("Using {model} at {host} (key: {key}).")));
    }
}

/// The host and port of a URL, as the HTTP client reads them. Its other parts may hold a key.
pub fn host(url: &str) -> String {
    let url = url.trim().parse::<bowline::http::http::Uri>().unwrap_or_default();
    match (url.host(), url.port_u16()) {
        (Some(host), Some(port)) => format!("{host}:{port}"),
        (host, _) => host.unwrap_or("an address that cannot be read").into(),
    }
}

/// The user's own folder for settings.
pub fn config_folder() -> Option<PathBuf> {
    own_folder("XDG_CONFIG_HOME", ".config")
}

/// The user's own folder for what the program remembers.
pub fn state_folder() -> Option<PathBuf> {
    own_folder("XDG_STATE_HOME", ".local/state")
}

/// A relative path would lead into the current folder, which may be a stranger's.
fn own_folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    let places =
        [std::env::var_os(variable).map(PathBuf::from), std::env::home_dir().map(|home| home.join(below_home))];
    places.into_iter().flatten().find(|place| place.is_absolute()).map(|place| place.join("bowline"))
}
