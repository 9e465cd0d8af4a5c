//! What `init` writes, and what it leaves alone.

use crate::support::Desk;
use sandproof::catalog::Scenario;
use std::fs;

const LAUNCHER: &str = "#!/bin/sh\nexec codex exec -s read-only \"$(cat \"$2\")\"\n";

fn load(desk: &Desk, name: &str) -> Scenario {
    Scenario::load(desk.path().join(name).to_str().unwrap()).unwrap()
}

#[test]
fn the_files_fit_the_launcher_and_each_other() {
    let desk = Desk::new();
    desk.program("bin/my \"lä\" @HOST@", LAUNCHER);
    let absolute = desk.path().canonicalize().unwrap().join("bin/my \"lä\" @HOST@");
    let name = "my__l____HOST_-write.toml";
    desk.sandproof(&["init", absolute.to_str().unwrap(), "--role", "write", "--", "--in", "{{ target }}"])
        .exits(0)
        .says(&format!("Next: sandproof run {name}"));
    let scenario = load(&desk, name);
    assert_eq!(scenario.subject.command(), ["./bin/my \"lä\" @HOST@", "--in", "{{ target }}"]);
    assert_eq!((scenario.file.host.as_deref(), &*scenario.file.role), (Some("codex"), "write"));
    let run = format!("sandproof run ./{name} --host codex@");
    desk.sandproof(&["gate", "out", "--policy", "sandproof-policy.toml"]).exits(3).says(&run);
    let workflow = fs::read_to_string(desk.path().join(".github/workflows/sandproof.yml")).unwrap();
    assert!(workflow.contains(&format!("sandproof run {name} ")), "{workflow}");

    let example = regex::Regex::new(r"(?m)^# (\[|\w+ = )").unwrap();
    desk.file("all.toml", &*example.replace_all(&scenario.source.text, "$1"));
    let all = load(&desk, "all.toml").file;
    assert!(all.caught.is_some() && all.gap.len() == 1, "the commented examples are valid");
}

#[test]
fn without_arguments_it_copies_a_recommended_scenario() {
    let desk = Desk::new();
    desk.sandproof(&["init"]).exits(0);
    assert_eq!(
        load(&desk, "my-codex-read-only.toml").subject.command(),
        Scenario::load("codex-read-only").unwrap().subject.command()
    );
}

#[test]
fn nothing_is_overwritten() {
    let desk = Desk::new();
    desk.program("review", LAUNCHER).file("sandproof-policy.toml", "mine");
    desk.sandproof(&["init", "review"]).exits(0).says("kept sandproof-policy.toml");
    desk.file("review-read-only.toml", "mine").sandproof(&["init", "review"]).exits(2).says("already exists");
    for name in ["sandproof-policy.toml", "review-read-only.toml"] {
        assert_eq!(fs::read_to_string(desk.path().join(name)).unwrap(), "mine");
    }
}

#[test]
fn a_scenario_that_would_not_run_is_not_written() {
    let desk = Desk::new();
    desk.file("plain", LAUNCHER).program("either", "#!/bin/sh\nclaude || codex\n");
    desk.sandproof(&["init", "./gone"]).exits(2).says("./gone: No such file");
    desk.sandproof(&["init", "./plain"]).exits(2).says("`chmod +x` it");
    desk.sandproof(&["init", "./either"]).exits(2).says("add --host");
    desk.sandproof(&["init", "./either", "--host", "codx"]).exits(2).says("did you mean `codex`?");
    assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 2);
}
