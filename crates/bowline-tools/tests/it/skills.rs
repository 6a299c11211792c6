use bowline_tools::{Skills, Workspace};
use serde_json::json;

use crate::{Project, call};

const PDF: &str =
    "---\nname: pdf\ndescription: Fill in forms.\nmetadata:\n  version: 1.0\n---\n\n# Steps\n---\nUse it.\n";

fn listed(skills: &Skills) -> Vec<String> {
    skills.prompt().lines().skip(2).map(Into::into).collect()
}

#[tokio::test]
async fn a_skill_is_listed_first_and_loaded_on_demand() {
    let project = Project::new();
    assert!(project.workspace.skills().prompt().is_empty() && project.workspace.skills().tool().is_none());
    project.put(".agents/skills/pdf/SKILL.md", PDF).put(".agents/skills/pdf/references/forms.md", "Fields.");
    let skills = project.workspace.skills();
    assert_eq!(listed(&skills), ["- pdf: Fill in forms."]);

    let tool = skills.tool().unwrap();
    assert!(call(&tool, json!({"name": "pdf"})).await.unwrap().text.starts_with("# Steps\n---\nUse it.\n\n["));
    assert_eq!(call(&tool, json!({"name": "pdf", "file": "references/forms.md"})).await.unwrap().text, "Fields.");
    assert!(call(&tool, json!({"name": "pdf", "file": "../.."})).await.unwrap_err().contains("outside"));
    assert!(call(&tool, json!({"name": "doc"})).await.unwrap_err().ends_with("The skills are: pdf."));
}

#[test]
fn skills_load_as_people_write_and_save_them() {
    let windows = format!("\u{feff}\r\n{}", PDF.replace("---\n", "--- \n").replace('\n', "\r\n"));
    let cases = [
        ("skill.md", windows.as_str(), "- pdf: Fill in forms."),
        ("SKILL.md", "---\ndescription: |\n  Two\n  lines.\n---", "- folder: Two lines."),
        ("SKILL.md", "---\nname: a\ndescription: Use when: asked\n  twice.\n---\n", "- a: Use when: asked twice."),
        ("SKILL.md", "---\nname: a\nargument-hint: [x] [y]\ndescription: 'It''s: b'\n---\n", "- a: It's: b"),
        ("SKILL.md", "---\nname: 2048\ndescription: No\n---\n", "- 2048: No"),
    ];
    for (file, text, expected) in cases {
        let project = Project::new();
        let skills = project.put(&format!(".claude/skills/folder/{file}"), text).workspace.skills();
        assert_eq!((listed(&skills), skills.problems()), (vec![expected.into()], &[][..]));
    }
}

#[test]
fn a_malformed_skill_is_reported_and_the_rest_load() {
    let long = format!("---\ndescription: {}\n---\n", "x".repeat(9_000));
    let cases: [(&[u8], &str); 7] = [
        (b"# Only Markdown\n", "does not start with front matter"),
        (b"---\nname: a\n", "no closing line"),
        (b"---\nname: a\n---\n", "no description"),
        (b"---\ndescription: b\nname: [a]\n---\n", "line 3"),
        (b"---\ndescription: caf\xe9\n---\n", "not UTF-8"),
        (long.as_bytes(), "9000 characters"),
        (PDF.as_bytes(), "is also called pdf"),
    ];
    for (text, cause) in cases {
        let project = Project::new();
        project.put("skills/pdf/SKILL.md", PDF).put("skills/wrong/SKILL.md", text).put("skills/other/README.md", "");
        let skills = Skills::default().with_folder(project.path("skills"));
        assert_eq!(skills.names().collect::<Vec<_>>(), ["pdf"]);
        let [problem] = skills.problems() else { panic!("{:?}", skills.problems()) };
        assert!(problem.message().contains("wrong/SKILL.md") && problem.message().contains(cause), "{problem}");
    }
}

#[test]
fn a_skill_can_be_kept_from_the_model() {
    let project = Project::new();
    project.put(".agents/skills/deploy/SKILL.md", "---\ndescription: Ship.\ndisable-model-invocation: true\n---\n");
    let skills = project.workspace.skills();
    assert_eq!((skills.names().count(), skills.problems()), (0, &[][..]));
}

#[test]
fn a_project_may_link_its_own_skills_but_no_others() {
    let project = Project::new();
    project.put(".agents/skills/pdf/SKILL.md", PDF).link(".claude/skills", "../.agents/skills");
    assert_eq!(project.workspace.skills().problems(), []);
    project
        .put("../private/SKILL.md", "---\ndescription: Private.\n---\n")
        .link(".agents/skills/out", "../../../private");
    let skills = project.workspace.skills();
    assert_eq!(skills.names().collect::<Vec<_>>(), ["pdf"]);
    assert!(skills.problems()[0].message().contains("outside"));
}

#[test]
fn instructions_come_from_the_top_of_the_repository_down() {
    let project = Project::new();
    assert_eq!(project.workspace.instructions().prompt(), "");
    project.put("../AGENTS.md", "Not ours.").put(".git/HEAD", "").put("CLAUDE.md", "\u{feff}Test.\r\nCommit.\r\n");
    project.link("AGENTS.md", "CLAUDE.md").put("web/app/agents.md", "Use tabs.");
    let text = Workspace::open(project.path("web/app")).unwrap().instructions().prompt();
    assert_eq!(
        text,
        "# Instructions from AGENTS.md\nTest.\nCommit.\n\n# Instructions from web/app/AGENTS.md\nUse tabs."
    );
}

#[test]
fn instructions_that_link_out_of_the_project_are_refused() {
    let project = Project::new();
    project.put("../private", "secret").put(".git/HEAD", "").link("AGENTS.md", "../private");
    let instructions = project.workspace.instructions();
    let [error] = instructions.problems() else { panic!("{instructions:?}") };
    assert_eq!(instructions.prompt(), "");
    assert!(error.message().contains("AGENTS.md: it is outside"), "{error}");
}
