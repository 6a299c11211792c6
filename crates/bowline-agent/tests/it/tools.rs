//! Running tools: bad calls, order and overlap, progress, images, time limits and long output.

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Numbers {
    numbers: Vec<u32>,
    #[serde(default)]
    unit: String,
}

#[tokio::test]
async fn every_bad_call_of_a_batch_gets_a_result_and_the_run_goes_on() {
    let batch = call("missing")
        .and_call("sum", json!({"numbers": [1, "two"]}))
        .and_call("sum", json!({"numbers": "[1, 2]", "unit": "[3]"}))
        .and_call("boom", "{}")
        .and_call("sum", json!({"numbers": [4, 5]}));
    let sum = tool("sum", "", async |it: Numbers| Ok(format!("{}{}", it.numbers.iter().sum::<u32>(), it.unit)));
    let boom = tool("boom", "", async |_: Value| -> Result<String, ToolError> { panic!("out of luck") });
    let mut agent = scripted([batch, say("ok")]).0.with_tools([sum, boom]);
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
    let told = results(agent.messages());
    assert_has(&told[0], "The tools are: boom, shared_state, sum");
    assert_has(&told[1], "numbers[1]");
    assert_has(&told[1], r#""required":["numbers"]"#);
    assert_has(&told[3], "out of luck");
    assert_eq!((&*told[2], &*told[4]), ("3[3]", "9"));
    let errors: Vec<_> = agent.messages()[2].results().map(|result| result.is_error).collect();
    assert_eq!(errors, [true, true, false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn tool_execution_decides_what_overlaps_and_results_stay_in_call_order() {
    use ToolExecutionStrategy::*;
    for (strategy, order) in [
        (Declared, "+look +peek -peek -look +edit -edit +edit -edit"),
        (Sequential, "+look -look +peek -peek +edit -edit +edit -edit"),
        (Parallel, "+look +peek +edit +edit -edit -edit -peek -look"),
    ] {
        let (log, (agent, _)) = (Log::default(), scripted([calls(&["look", "peek", "edit", "edit"]), say("ok")]));
        let reads = [log.slow_tool("look", 3 * SECOND).read_only(), log.slow_tool("peek", 2 * SECOND).read_only()];
        let mut agent = agent.with_tools(reads).with_tool(log.slow_tool("edit", SECOND));
        agent.config_mut().tool_execution = strategy;
        let _ = agent.prompt("go").await.unwrap();
        assert_eq!(log.lines().join(" "), order);
        assert_eq!(results(agent.messages()), ["look ran", "peek ran", "edit ran", "edit ran"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_very_wide_batch_runs_in_bounded_waves() {
    let (log, (agent, _)) = (Log::default(), scripted([calls(&["look"; 300]), say("ok")]));
    let start = Instant::now();
    let _ = agent.with_tool(log.slow_tool("look", SECOND).read_only()).prompt("go").await.unwrap();
    assert_eq!((log.lines().len(), start.elapsed()), (600, 3 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_tool_past_its_time_limit_is_dropped_and_the_model_is_told() {
    let (log, (agent, _)) = (Log::default(), scripted([call("slow"), say("ok").after(60 * SECOND)]));
    let mut agent = agent.with_tool(log.slow_tool("slow", 9 * SECOND).with_time_limit(2 * SECOND));
    assert_eq!(agent.prompt("go").await.unwrap().answer(), Ok("ok"));
    assert_eq!(log.lines(), ["+slow"]);
    assert_has(&results(agent.messages())[0], "timed out after 2s");
}

#[tokio::test(start_paused = true)]
async fn progress_reaches_the_reader_while_the_tool_runs_even_from_another_task() {
    let build = tool_with_context("build", "", async |_: Value, context: ToolContext| {
        tokio::spawn(async move {
            tokio::time::sleep(SECOND).await;
            context.progress("half");
        });
        tokio::time::sleep(9 * SECOND).await;
        Ok("built")
    });
    let mut agent = scripted([call("build"), say("ok")]).0.with_tool(build);
    let (start, mut run, mut seen) = (Instant::now(), agent.prompt("go"), Vec::new());
    while let Some(event) = run.next().await {
        match event {
            AgentEvent::ToolStart { call } => seen.push((call.name, start.elapsed().as_secs())),
            AgentEvent::ToolProgress { update, .. } => seen.push((update, start.elapsed().as_secs())),
            AgentEvent::ToolEnd { result, .. } => seen.push((result.text(), start.elapsed().as_secs())),
            _ => {}
        }
    }
    assert_eq!(seen, [("build".to_owned(), 0), ("half".to_owned(), 1), ("built".to_owned(), 9)]);
}

#[tokio::test]
async fn a_flood_of_progress_is_bounded_and_keeps_the_newest() {
    let chatty = tool_with_context("chatty", "", async |_: Value, context: ToolContext| {
        (0..=20_000).for_each(|n| context.progress(n.to_string()));
        Ok("done")
    });
    let (events, _) = watch(scripted([call("chatty"), say("ok")]).0.with_tool(chatty).prompt("go")).await;
    let update = |event| if let AgentEvent::ToolProgress { update, .. } = event { Some(update) } else { None };
    let updates: Vec<_> = events.into_iter().filter_map(update).collect();
    assert!(updates.len() <= 1_024);
    assert_eq!(updates.last().unwrap(), "20000");
}

#[tokio::test]
async fn an_image_in_a_result_reaches_the_model_after_the_text() {
    let image = Image::from_bytes(b"GIF89a\x02\0\x03\0\0\0\0\0\0\0").unwrap();
    let output = ToolOutput::from("a plot").with_image(image.clone());
    let (agent, provider) = scripted([call("plot"), say("ok")]);
    let _ = agent
        .with_tool(tool("plot", "", move |_: Value| std::future::ready(Ok(output.clone()))))
        .prompt("go")
        .await
        .unwrap();
    let request = last_request(&provider);
    assert_eq!(
        request.messages[2].results().next().unwrap().content,
        [Content::Text("a plot".into()), Content::Image(image)]
    );
}

#[tokio::test]
async fn a_tools_error_reaches_the_model_with_its_causes() {
    #[derive(Debug)]
    struct Outer(std::io::Error);
    impl std::fmt::Display for Outer {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("cannot save")
        }
    }
    impl std::error::Error for Outer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    let save = tool("save", "", async |_: Value| Err::<String, _>(Outer(std::io::Error::other("disk full")).into()));
    let mut agent = scripted([call("save"), say("ok")]).0.with_tool(save);
    let _ = agent.prompt("go").await.unwrap();
    assert_eq!(results(agent.messages()), ["The call failed: cannot save: disk full"]);
}

#[tokio::test]
async fn one_huge_line_is_cut_on_a_character_boundary() {
    let mut agent = scripted([call("dump"), say("ok")]).0.with_tool(fixed("dump", "語".repeat(1_400_000)));
    let _ = agent.prompt("go").await.unwrap();
    let result = &results(agent.messages())[0];
    assert!(result.len() <= 100_000 && result.starts_with('語') && result.ends_with('語'));
    assert_has(result, "bytes cut here; read them with shared_state");
}

#[tokio::test]
async fn the_model_can_find_the_error_in_the_middle_of_a_cut_log() {
    let provider = numbered(|n, request| match n {
        0 => call("log"),
        1 => {
            ScriptedReply::call("shared_state", json!({"key": key_in(&results(&request.messages)[0]), "find": "ERROR"}))
        }
        _ => say("ok"),
    });
    let mut agent =
        agent_on(&provider).with_tool(fixed("log", format!("{0}ERROR: no disk\n{0}", "fine\n".repeat(5_000))));
    let _ = agent.prompt("go").await.unwrap();
    let told = results(agent.messages());
    assert!(!told[0].contains("ERROR"));
    assert_has(&told[1], "ERROR: no disk");
    assert_eq!(provider.requests()[0].tools, last_request(&provider).tools);
}

#[tokio::test]
async fn the_bytes_of_images_are_bounded_in_a_batch_and_in_the_history() {
    let mut bytes = b"GIF89a\x01\0\x01\0".to_vec();
    bytes.resize(15_000_000, 0);
    let image = Image::from_bytes(&bytes).unwrap();
    let look = tool("look", "", move |()| std::future::ready(Ok(image.clone())));
    let replies = [calls(&["look"; 5]), calls(&["look"; 3]), call("look"), say("ok")];
    let (agent, provider) = scripted(replies);
    agent.with_tool(look).prompt("go").await.unwrap().answer().unwrap();
    let images = |message: &Message| {
        message.results().flat_map(|result| &result.content).filter(|part| matches!(part, Content::Image(_))).count()
    };
    let sent = |request: &StreamConfig| -> Vec<_> {
        request.messages.iter().filter(|message| message.role() == Role::Tool).map(images).collect()
    };
    assert_eq!(provider.requests().iter().map(sent).collect::<Vec<_>>(), [vec![], vec![3], vec![3, 3], vec![0, 0, 1]]);
}
