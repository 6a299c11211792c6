//! Resolves an agent's settings, and refuses those that cannot work, before anything is sent or stored.

use std::collections::HashMap;
use std::sync::Arc;

use bowline_context::{ContextConfig, Meter, SharedState, overhead_tokens};
use bowline_core::{CostConfig, Error, ModelConfig, RetryConfig, StreamConfig, ToolDefinition};
use bowline_pricing::Budget;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Executor, Reporter};
use crate::context::{Equipment, Tool};
use crate::machine::{ModelRules, Rules};
use crate::sub_agent::Inheritance;
use crate::{Agent, AgentLoopConfig, Extension, callbacks};

impl<'a> Executor<'a> {
    /// An executor for `agent`. Only its settings, system prompt and tools are used, not its conversation.
    ///
    /// # Errors
    /// When the settings cannot work.
    pub fn new(agent: &'a Agent, reporter: Reporter) -> Result<Self, Error> {
        Self::assemble(agent.config(), &agent.context().equipment, reporter)
    }

    /// Like [`new`](Self::new), for a run whose steps are spread over processes. A [`Budget`] counts in one process
    /// only, so an agent that has one is refused here, and a sub-agent when it is called.
    ///
    /// # Errors
    /// When the settings cannot work.
    pub fn distributed(agent: &'a Agent, reporter: Reporter) -> Result<Self, Error> {
        let mut executor = Self::new(agent, reporter)?;
        Arc::make_mut(&mut executor.shared).distributed = true;
        executor.check().map(|()| executor)
    }

    pub(crate) fn assemble(
        config: &'a AgentLoopConfig,
        equipment: &'a Equipment,
        reporter: Reporter,
    ) -> Result<Self, Error> {
        let shared = Arc::new(inherit(config, equipment, reporter));
        let fetcher = (!equipment.tools.is_empty()).then(|| Tool::new(Arc::new(shared.store.tool())));
        let hooks = name_hooks(callbacks::own_hooks(config).chain(shared.guards.iter().cloned()));
        let tools: Vec<&Tool> = equipment.tools.iter().chain(&fetcher).collect();
        let rules = rules(config, &equipment.system_prompt, &tools, !hooks.is_empty(), &shared);
        let executor = Self { config, equipment, rules, fetcher, hooks, shared };
        executor.check().map(|()| executor)
    }

    fn check(&self) -> Result<(), Error> {
        self.rules.limits.validate()?;
        if self.shared.distributed && !self.budgets().is_empty() {
            return Err(Error::config(
                "a budget counts in one process, so it cannot hold for a run that is spread over workers; \
                 remove it, and cap the run with max_total_tokens",
            ));
        }
        if self.config.max_tokens == Some(0) {
            return Err(Error::config("max_tokens is 0, so the model could say nothing"));
        }
        let names: Vec<&str> = self.equipment.tools.iter().map(|tool| &*tool.definition.name).collect();
        let twice = names.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
        if let Some(name) = twice.or(names.into_iter().find(|name| *name == SharedState::TOOL_NAME)) {
            return Err(Error::config(format!("two tools are named {name:?}; rename or remove one")));
        }
        for route in 0..=self.rules.fallbacks.len() {
            let (model, rules) = (self.model_config(route), self.rules.model(route));
            rules.context.validate()?;
            if let Some(model) = model {
                let temperature = model.temperature.is_some() || route == 0 && self.config.temperature.is_some();
                model.check_sampling(temperature, model.seed.is_some())?;
            }
            if !self.budgets().is_empty() {
                Budget::can_price(&rules.id, self.cost(route))?;
            }
        }
        Meter::default().check(&self.rules.frame(0))
    }

    pub(super) fn model_config(&self, route: usize) -> Option<&ModelConfig> {
        self.fallback(route).map(|fallback| &fallback.model_config).or(self.config.model_config.as_ref())
    }

    /// The price of the model that is asked. That of a `model_config` for another model says nothing about it.
    pub(super) fn cost(&self, route: usize) -> Option<&CostConfig> {
        self.model_config(route).filter(|model| model.id == self.rules.model(route).id)?.cost.as_ref()
    }
}

/// Joins the agent's own guards, budget and store to those of the run above it.
fn inherit(config: &AgentLoopConfig, equipment: &Equipment, reporter: Reporter) -> Inheritance {
    let above = equipment.inheritance.as_ref();
    let own_store = || {
        let store = config.tool_output_sink.as_ref().unwrap_or(&equipment.store);
        equipment
            .journal
            .as_ref()
            .map_or_else(|| store.clone(), |journal| store.with_backing(Arc::new(journal.clone())))
    };
    let mut budgets = above.map(|above| above.budgets.clone()).unwrap_or_default();
    budgets.extend(config.budget.clone());
    // Runs that reserve in one order cannot wait for each other in a circle.
    budgets.sort_by_key(Budget::id);
    budgets.dedup_by_key(|budget| budget.id());
    Inheritance {
        guards: callbacks::guards(config).chain(above.into_iter().flat_map(|above| above.guards.clone())).collect(),
        budgets,
        store: above.map_or_else(own_store, |above| above.store.clone()),
        strict: config.strict || above.is_some_and(|above| above.strict),
        distributed: above.is_some_and(|above| above.distributed),
        depth: above.map_or(0, |above| above.depth + 1),
        reporter,
    }
}

fn name_hooks(hooks: impl Iterator<Item = Arc<dyn Extension>>) -> Vec<(String, Arc<dyn Extension>)> {
    let mut seen = HashMap::<String, usize>::new();
    let name = |hook: Arc<dyn Extension>| match seen.entry(hook.name().into()).and_modify(|n| *n += 1).or_insert(1) {
        1 => (hook.name().into(), hook),
        nth => (format!("{} #{nth}", hook.name()), hook),
    };
    hooks.map(name).collect()
}

fn rules(
    config: &AgentLoopConfig,
    system_prompt: &str,
    tools: &[&Tool],
    has_hooks: bool,
    shared: &Inheritance,
) -> Rules {
    let model_rules = |id: &str, model: Option<&ModelConfig>, retry: RetryConfig, cap: Option<u32>| ModelRules {
        id: id.into(),
        retry,
        context: config.context_config.clone().unwrap_or_else(|| ContextConfig::for_model(model)),
        window: model.map(|model| model.context_window as usize),
        max_output: StreamConfig {
            model: id.into(),
            model_config: model.cloned(),
            max_tokens: cap,
            thinking_level: config.thinking_level,
            ..StreamConfig::default()
        }
        .output_cap()
        .unwrap_or(0) as usize,
    };
    let fallbacks = config.fallbacks.iter().filter(|_| !shared.strict);
    let definitions: Vec<ToolDefinition> = tools.iter().map(|tool| tool.definition.clone()).collect();
    Rules {
        primary: model_rules(&config.model, config.model_config.as_ref(), config.retry_config, config.max_tokens),
        fallbacks: fallbacks
            .map(|f| model_rules(&f.model_config.id, Some(&f.model_config), f.retry_config, None))
            .collect(),
        overhead: overhead_tokens(system_prompt, &definitions),
        preamble: fingerprint(system_prompt, &definitions),
        trigger: config.compaction_strategy.as_ref().map(|strategy| strategy.trigger()).unwrap_or_default(),
        limits: config.execution_limits.unwrap_or_default(),
        tools: tools.iter().map(|tool| (tool.definition.name.clone(), tool.traits)).collect(),
        tool_execution: config.tool_execution,
        has_hooks,
        max_stop_continues: config.max_stop_continues,
        turn_delay: config.turn_delay,
        label: config.run_label.clone(),
    }
}

fn fingerprint(system_prompt: &str, tools: &[ToolDefinition]) -> u64 {
    let parts = tools.iter().flat_map(|tool| -> [&[u8]; 3] {
        [tool.name.as_bytes(), tool.description.as_json(), tool.parameters.as_json().as_bytes()]
    });
    parts.fold(xxh3_64(system_prompt.as_bytes()), |seed, part| xxh3_64_with_seed(part, seed))
}
