//! Which model, key, prompt and tools the flags and files come to.

use bowline::Protocol;
use bowline_testkit::ScriptedReply;
use serde_json::json;

use crate::support::*;

#[test]
fn with_nothing_set_up_the_choices_are_explained() {
    Site::new().run("run hi").exits(2).says("ANTHROPIC_API_KEY").says("--base-url").says("bowline demo");
    Site::new().run("run hi --model gpt_6_sol").exits(2).says("OPENAI_API_KEY");
    Site::new().run("request hi --model claude_sonet").exits(2).says("not in `bowline models`");
}

#[test]
fn the_first_vendor_with_a_key_is_taken() {
    let hosts = [
        ("ANTHROPIC", "anthropic.com"),
        ("OPENAI", "openai.com"),
        ("GEMINI", "googleapis.com"),
        ("XAI", "x.ai"),
        ("MISTRAL", "mistral.ai"),
        ("DEEPSEEK", "deepseek.com"),
        ("ZAI", "z.ai"),
        ("DASHSCOPE", "aliyuncs.com"),
        ("GROQ", "groq.com"),
        ("MINIMAX", "minimax.io"),
        ("META", "meta.ai"),
    ];
    let mut site = Site::new();
    for (vendor, host) in hosts.iter().rev() {
        site = site.env(&format!("{vendor}_API_KEY"), "secret");
        // A budget needs a price, so each default model has one.
        site.run("request hi --max-cost 1").exits(0).prints(host).hides("secret");
    }
}

#[test]
fn every_preset_goes_to_its_own_vendor() {
    let site = Site::new().env("ANTHROPIC_API_KEY", "secret");
    for (name, preset) in bowline::ModelConfig::presets() {
        let request = site.request(&format!("--model {name}"));
        assert!(request["url"].as_str().unwrap().starts_with(&preset.base_url), "{name}");
        assert!(request.to_string().contains(&preset.id), "{name}");
    }
}

#[test]
fn a_local_server_is_asked_for_its_model_and_window_on_every_protocol() {
    for protocol in Protocol::ALL {
        let vendor = vendor_fn(protocol, |request| match request.method.as_str() {
            "GET" => ScriptedReply::raw(200, json!({"data": [{"id": "tiny", "max_model_len": 2048}]}).to_string()),
            _ => text("Hello."),
        });
        let site = Site::new().env("OPENAI_API_KEY", "secret").env("ANTHROPIC_API_KEY", "secret");
        let line = format!("run hi --json --base-url {}/v1/ --protocol {protocol}", vendor.base_url());
        let ended = site.run(&line).exits(0).says("Using tiny at 127.0.0.1");
        let context = ended.events().into_iter().find(|event| event["type"] == "context").unwrap();
        assert!(context["budget"].as_u64().unwrap() < 2048 && context["used"].as_u64().unwrap() < 1000, "{context}");
        assert!(!format!("{:?}", vendor.requests()).contains("secret"));
    }
}

#[test]
fn a_local_servers_key_is_sent_to_it_and_kept_from_the_shell() {
    let vendor = calling("bash", json!({"command": "env"}));
    let line = format!("run hi -y --base-url {} --model m --api-key-env MINE", vendor.base_url());
    Site::new().env("MINE", "secret").run(&line).exits(0).prints("HOME=").hides("secret");
    assert_eq!(vendor.requests().last().unwrap().headers["authorization"], "Bearer secret");
}

#[test]
fn a_model_flag_stays_on_a_gateway_and_leaves_another_vendor() {
    let gateway = "[providers.g]\nkind = 'openai'\nbase_url = 'http://127.0.0.1:9'\n";
    let request = Site::new().own_config(gateway).request("--model claude_opus_5");
    assert_eq!(request["url"], "http://127.0.0.1:9/chat/completions");
    assert_eq!(request["body"]["model"], "claude-opus-5");

    let site = Site::new().own_config("[providers.a]\nkind = 'anthropic'\n");
    assert_eq!(site.request("--model gpt_6_sol")["url"], "https://api.openai.com/v1/responses");
    assert_eq!(site.request("--model claude-other")["body"]["model"], "claude-other");
}

#[test]
fn a_preset_leaves_a_vendor_that_has_no_presets() {
    for kind in ["deepseek", "groq", "minimax", "meta"] {
        let site = Site::new().own_config(&format!("[providers.a]\nkind = '{kind}'\nmodel = 'm'\n"));
        assert_eq!(site.request("--model claude_sonnet_5_5")["url"], "https://api.anthropic.com/v1/messages", "{kind}");
    }
}

#[test]
fn an_entrys_prices_do_not_pass_to_another_model() {
    let config = "[providers.a]\nkind = 'openai'\ninput_price_per_mtok = 1\noutput_price_per_mtok = 1\n";
    let site = Site::new().own_config(config);
    site.run("request hi --max-cost 1 --model gpt_5_5").exits(0);
    site.run("request hi --max-cost 1 --model unheard-of").exits(2).says("price");
    let gateway = format!("{config}base_url = 'http://127.0.0.1:9'\nmodel = 'GLM-5.3'\n");
    Site::new().own_config(&gateway).run("request hi --max-cost 1 --model GLM-5.3").exits(0);
}

#[test]
fn flags_choose_the_file_the_entry_and_the_thinking() {
    let named = "[providers.a]\nkind = 'anthropic'\n[agent]\nthinking = 'low'\n\
                 [providers.o]\nkind = 'openai_responses'\nmodel = 'gpt_6_sol'\n";
    let site = Site::new().own_config("not toml").file("named.toml", named);
    assert_eq!(site.request("--config named.toml --provider o")["body"]["reasoning"]["effort"], "low");
    assert_eq!(site.request("--config named.toml --provider o --thinking HIGH")["body"]["reasoning"]["effort"], "high");
    assert_eq!(site.request("--no-config")["method"], "POST");
    site.run("request hi").exits(2).says("bowline.toml:1");
}

#[test]
fn the_tools_flag_chooses_what_is_offered() {
    let vendor = vendor([]);
    let site = Site::on(&vendor);
    assert_eq!(tool_names(&site.request("")).len(), 7);
    assert_eq!(tool_names(&site.request("--tools read")), ["list_files", "read_file", "search", "shared_state"]);
    assert_eq!(tool_names(&site.request("--tools bash,edit*")), ["bash", "edit_file", "shared_state"]);
    let bare = site.request("--tools none");
    assert_eq!((tool_names(&bare).len(), bare["body"]["messages"].as_array().unwrap().len()), (0, 1));
    assert!(vendor.requests().is_empty());
}

#[test]
fn a_gateway_never_passes_for_free() {
    let vendor = vendor_fn(Protocol::Anthropic, |_| text("Hi.").with_usage(bowline::Usage::new(1_000_000, 0)));
    let cost = |flags: &str| {
        let line = format!("run hi --json --protocol anthropic --base-url {} {flags}", vendor.base_url());
        Site::new().env("MINE", "k").run(&line).exits(0).outcome()["cost_usd"].clone()
    };
    assert_eq!(cost("--model claude_sonnet_5_5"), json!(2.0));
    assert_eq!(cost("--model m --api-key-env MINE"), json!(null));
    assert_eq!(cost("--model m"), json!(0.0));
}

#[test]
fn a_long_skill_arrives_whole() {
    let vendor = calling("skill", json!({"name": "ship"}));
    let steps: String = (0..400).map(|step| format!("Step {step}.\n")).collect();
    let skill = format!("---\nname: ship\ndescription: How to ship.\n---\n{steps}");
    Site::on(&vendor).file(".agents/skills/ship/SKILL.md", skill).run("run hi").exits(0).prints(&steps);
}

#[test]
fn instructions_and_skills_come_from_the_folder() {
    let vendor = calling("skill", json!({"name": "ship"}));
    let site = Site::on(&vendor)
        .file("AGENTS.md", "Use tabs.")
        .file(".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: How to ship.\n---\nTag it first.")
        .file(".agents/skills/broken/SKILL.md", "no front matter");
    site.run("run hi").exits(0).prints("Tag it first.").says("broken/SKILL.md");
    let system = vendor.requests()[0].messages()[0]["content"].to_string();
    assert!(system.contains("Use tabs.") && system.contains("ship: How to ship."), "{system}");
}

#[test]
fn unreadable_instructions_are_named_and_the_others_kept() {
    let site = Site::new().file("../.git/HEAD", "").file("../AGENTS.md", b"caf\xe9").file("AGENTS.md", "Use tabs.");
    site.run("request hi").exits(0).says("AGENTS.md: it is not UTF-8").prints("Use tabs.");
}
