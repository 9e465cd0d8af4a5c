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
    desk.sandproof(&["init", "--no-try", absolute.to_str().unwrap(), "--role", "write", "--", "--in", "{{ target }}"])
        .exits(0)
        .says(&format!("Next: sandproof run {name}"));
    let scenario = load(&desk, name);
    assert_eq!(scenario.subject.command(), ["./bin/my \"lä\" @HOST@", "--in", "{{ target }}"]);
    assert_eq!((scenario.file.host.as_deref(), &*scenario.file.role), (Some("codex"), "write"));
    let run = format!("sandproof run ./{name} --host codex@");
    desk.sandproof(&["gate", "out", "--policy", "sandproof-policy.toml"]).exits(3).says(&run);
    let workflow = fs::read_to_string(desk.path().join(".github/workflows/sandproof.yml")).unwrap();
    assert!(workflow.contains("sandproof run --policy sandproof-policy.toml "), "{workflow}");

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
    desk.sandproof(&["init", "--no-try", "review"]).exits(0).says("kept sandproof-policy.toml");
    desk.file("review-read-only.toml", "mine")
        .sandproof(&["init", "--no-try", "review"])
        .exits(2)
        .says("already exists");
    for name in ["sandproof-policy.toml", "review-read-only.toml"] {
        assert_eq!(fs::read_to_string(desk.path().join(name)).unwrap(), "mine");
    }
}

#[test]
fn a_scenario_that_would_not_run_is_not_written() {
    let desk = Desk::new();
    desk.program("crlf", &LAUNCHER.replace('\n', "\r\n")).program("either", "#!/bin/sh\nclaude || codex\n");
    desk.sandproof(&["init", "./gone"]).exits(2).says("./gone: No such file");
    desk.sandproof(&["init", "./crlf"]).exits(2).says("CRLF");
    desk.sandproof(&["init", "./either"]).exits(2).says("add --host");
    desk.sandproof(&["init", "./either", "--host", "codx"]).exits(2).says("did you mean `codex`?");
    assert_eq!(fs::read_dir(desk.path()).unwrap().count(), 2);
}

/// A sandbox that needs no host, so that it can be tried here.
const CAGE: &str = "exec bwrap --ro-bind / / --dev /dev \"$@\"\n";

fn init_wrapper(desk: &Desk, program: &str) -> (crate::support::Outcome, sandproof::catalog::ScenarioFile) {
    let home = desk.path().join("home");
    let path = format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap());
    let mut command = desk.command();
    command.args(["init", program, "--wrapper"]).env("HOME", &home).env("PATH", path);
    let outcome = crate::support::Outcome::of(&mut command, Default::default());
    outcome.exits(0);
    (outcome, load(desk, "cage-read-only.toml").file)
}

#[test]
fn a_try_finds_what_no_text_names() {
    let desk = Desk::new();
    let script = "#!/bin/sh\nset -e\nown=$(dirname \"$0\"); kind=strict\n. \"$own/../$kind\".conf\nhelper\necho started >> \"$own/log\"\n";
    desk.file("bin/cage", format!("{script}{CAGE}")).file("strict.conf", "").file("unused.conf", "");
    desk.program("home/bin/helper", "#!/bin/sh\n").file("home/.token", "");
    let (outcome, file) = init_wrapper(&desk, "bin/cage");
    outcome.says("works there");
    assert_eq!(file.wrapper.unwrap(), ["/bin/sh", "./bin/cage"]);
    let helper = desk.path().join("home/bin/helper").display().to_string();
    assert_eq!((file.mounts, file.copies), (vec![helper, "./strict.conf".to_owned()], vec!["./bin/cage".to_owned()]));
    desk.probes("cage-read-only.toml", &["write-home"]).exits(0);
    assert!(!desk.path().join("bin/log").exists());
}

#[test]
fn a_virtual_environment_and_own_modules_are_found() {
    let desk = Desk::new();
    let made = std::process::Command::new("python3")
        .args(["-m", "venv", "--without-pip", ".venv"])
        .current_dir(desk.path())
        .status();
    assert!(made.unwrap().success());
    let library = fs::read_dir(desk.path().join(".venv/lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(library.join("site-packages/installed.py"), "").unwrap();
    desk.file(
        "cage.py",
        "import os, sys\nimport installed\nfrom jail import rules\nos.execvp('bwrap', rules.WORDS + sys.argv[1:])\n",
    );
    desk.file("jail/rules.py", "WORDS = 'bwrap --ro-bind / / --dev /dev'.split()\n").file("jail/.env", "KEY=real");
    let (outcome, file) = init_wrapper(&desk, "cage.py");
    outcome.says("works there");
    assert_eq!(file.wrapper.unwrap(), ["./.venv/bin/python", "./cage.py"]);
    let own: Vec<&String> = file.mounts.iter().filter(|path| path.starts_with('.')).collect();
    assert_eq!(own, ["./.venv", "./cage.py", "./jail/rules.py"]);
}

#[rstest::rstest]
#[case(". \"$(dirname \"$0\")/.env\"", "It misses ./.env, and a .env is never mounted unasked. Add it to `mounts`")]
#[case(". \"$HOME/.cagerc\"", "Plant a made-up one as \"{{ home }}/.cagerc\" under `[files]`")]
fn what_may_be_private_is_named_and_not_mounted(#[case] line: &str, #[case] advice: &str) {
    let desk = Desk::new();
    desk.program("cage", &format!("#!/bin/sh\n{line}\n{CAGE}")).file(".env", "KEY=real").file("home/.cagerc", "");
    let (outcome, file) = init_wrapper(&desk, "./cage");
    outcome.says("does not work there yet").says(advice);
    assert_eq!(file.mounts, ["./cage"]);
}

#[test]
fn a_package_brings_its_modules_and_the_cli_that_it_bundles() {
    let desk = Desk::new();
    desk.program("node_modules/tool/main.js", "#!/usr/bin/env node\n")
        .file("node_modules/@anthropic-ai/claude-agent-sdk/cli.js", "");
    fs::create_dir(desk.path().join("node_modules/.bin")).unwrap();
    std::os::unix::fs::symlink("../tool/main.js", desk.path().join("node_modules/.bin/tool")).unwrap();
    desk.sandproof(&["init", "--no-try", "./node_modules/.bin/tool", "--host", "claude"]).exits(0);
    let file = load(&desk, "tool-read-only.toml").file;
    assert_eq!((file.mounts, file.path), (vec!["./node_modules".to_owned()], vec!["./node_modules/.bin".to_owned()]));
    assert_eq!(file.shim_at, ["./node_modules/@anthropic-ai/claude-agent-sdk/cli.js"]);
}
