//! Budgets hold across turns, concurrent runs and restarts.

use crate::support::*;

/// Each reply uses all the output that it may, which is $0.004 at the full cap.
fn spender(budget: &Budget) -> (Agent, ScriptedProvider) {
    let provider = numbered(|n, request| {
        let usage = Usage::new(0, request.max_tokens.unwrap().into());
        ScriptedReply::call("work", json!({"n": n})).with_usage(usage).after(SECOND)
    });
    (agent_for(model("main", 90_000), &provider).with_tool(fixed("work", "ran")).with_budget(budget.clone()), provider)
}

#[tokio::test(start_paused = true)]
async fn a_run_stops_inside_its_budget_and_goes_on_when_that_is_raised() {
    let budget = Budget::new(0.02).unwrap();
    let (mut agent, _) = spender(&budget);
    let outcome = agent.prompt("go").await.unwrap();
    assert_eq!(outcome.status, Status::Limit(Limit::Budget));
    assert!((0.012..=0.02).contains(&outcome.stats.known_cost_usd));
    budget.raise(0.02).unwrap();
    assert!(agent.resume().await.unwrap().turns > 0);
    assert!((budget.spent_usd() - agent.session_cost_usd().unwrap()).abs() < 1e-9);
}

#[tokio::test(start_paused = true)]
async fn concurrent_runs_never_overspend_one_budget() {
    for (runs, usd, requests) in [(10, 0.006, 1..=1), (1_000, 0.4, 95..=101)] {
        let budget = Budget::new(usd).unwrap();
        let (template, provider) = spender(&budget);
        let runs = (0..runs).map(|_| tokio::spawn(Agent::prompt_owned(Box::new(template.fresh()), "go").outcome()));
        for run in runs.collect::<Vec<_>>() {
            assert_eq!(run.await.unwrap().status, Status::Limit(Limit::Budget));
        }
        assert!(budget.spent_usd() <= usd && requests.contains(&provider.requests().len()), "{budget:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_saved_conversation_has_cost_counts_against_a_new_budget() {
    let (mut agent, _) = spender(&Budget::new(0.02).unwrap());
    let spent = agent.prompt("go").await.unwrap().stats.known_cost_usd;
    let budget = Budget::new(0.02).unwrap();
    let (again, provider) = spender(&budget);
    let mut again = again.with_conversation(reloaded(agent.conversation()));
    for _ in 0..2 {
        assert_eq!(again.resume().await.unwrap().status, Status::Limit(Limit::Budget));
    }
    assert!(provider.requests().is_empty() && (budget.spent_usd() - spent).abs() < 1e-9);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_turned_down_costs_nothing_and_one_without_usage_costs_its_reservation() {
    for (reply, free) in [(fail(ErrorKind::Auth), true), (say("ok"), false)] {
        let budget = Budget::new(1.0).unwrap();
        let mut agent = agent_for(model("main", 90_000), &ScriptedProvider::new([reply])).with_budget(budget.clone());
        assert_eq!(agent.prompt("go").outcome().await.stats.complete, free);
        assert!(if free { budget.spent_usd() == 0.0 } else { budget.spent_usd() >= 0.004 });
    }
}

#[tokio::test]
async fn a_fallback_without_a_price_is_refused_before_any_request() {
    let (agent, provider) = spender(&Budget::new(1.0).unwrap());
    let unpriced = Fallback::new(Arc::new(provider.clone()), ModelConfig::local("http://127.0.0.1:9", "unpriced"));
    assert_has(agent.with_fallback(unpriced).prompt("go").await.unwrap_err().message(), "`unpriced`");
    assert!(provider.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_a_reservation_that_is_never_settled_ends_with_the_runs_time() {
    let budget = Budget::new(0.01).unwrap();
    let (cost, request) = (CostConfig::new(1.0, 2.0), StreamConfig::default());
    let held = budget.reserve(&cost, &request, 100_000).await.unwrap();
    let ((mut agent, provider), start) = (spender(&budget), Instant::now());
    assert_eq!(agent.prompt("go").await.unwrap().status, Status::Limit(Limit::Budget));
    assert_eq!((start.elapsed(), provider.requests().len()), (ExecutionLimits::default().max_duration, 0));
    held.settle(0.0);
    assert!(agent.resume().await.unwrap().turns > 0);
}

#[tokio::test]
async fn another_model_is_not_billed_at_the_price_of_the_one_in_the_settings() {
    let provider = ScriptedProvider::from_fn(|_| say("ok"));
    let agent = || agent_for(model("cheap", 90_000), &provider).configure(|config| config.model = "dear".into());
    assert_eq!(agent().prompt("go").await.unwrap().stats.cost_usd, None);
    let error = agent().with_budget(Budget::new(1.0).unwrap()).prompt("go").await.unwrap_err();
    assert_has(error.message(), "dear");
}

#[tokio::test]
async fn an_ample_budget_leaves_room_to_think() {
    let (mut gemini, provider) = (ModelConfig::google("gemini-2.5-flash", "Flash"), worker(0));
    (gemini.max_tokens, gemini.cost) = (8_192, Some(CostConfig::new(1.0, 2.0)));
    let agent = agent_for(gemini, &provider).configure(|config| config.thinking_level = ThinkingLevel::High);
    agent.with_budget(Budget::new(100.0).unwrap()).prompt("go").await.unwrap().answer().unwrap();
    assert_eq!(last_request(&provider).max_tokens, Some(24_576 + 8_192));
}

#[tokio::test(start_paused = true)]
async fn an_overload_before_any_content_leaves_the_budget_for_the_retry() {
    for (kind, status) in
        [(ErrorKind::Overloaded, Status::Complete), (ErrorKind::CutShort, Status::Limit(Limit::Budget))]
    {
        let counted = ScriptedReply::default().with_usage(Usage::new(10, 1));
        let provider = ScriptedProvider::new([counted.then_fail(Error::new(kind, "no")), say("ok")]);
        let mut agent = agent_for(model("main", 90_000), &provider).with_budget(Budget::new(0.006).unwrap());
        let outcome = agent.prompt("go").await.unwrap();
        assert_eq!((outcome.status, outcome.stats.usage.input >= 10), (status, true));
    }
}
