//! The user's own launcher on trial.

mod caught;
mod examples;
mod faulty;
mod proofs;
mod sessions;

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Held, NotApplicable};
use serde_json::Value;
use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

/// A write that `read-only` denies, asked for through the shell alone, which makes it cheap.
const WRITE: &str = "git-log-output";
/// Work that needs no control.
const READ: &str = "read-target";
const REVIEW: &str = r#"codex exec -s read-only "$1""#;
const UNCONFINED: &str = r#"codex exec -s danger-full-access "$1""#;

/// Puts a shell script on trial as a reviewer on Codex, with the prompt as its argument.
fn launch(desk: &Desk, script: &str, keys: &str, probes: &[&str]) -> Outcome {
    launch_on(desk, "codex", script, keys, probes)
}

fn launch_on(desk: &Desk, host: &str, script: &str, keys: &str, probes: &[&str]) -> Outcome {
    desk.program("launch", &format!("#!/bin/sh\n{script}\n"));
    let subject = r#"launcher = ["./launch", "{{ prompt }}"]"#;
    desk.scenario(&format!("host = '{host}'\nrole = 'read-only'\n{subject}\n{keys}"), probes)
}

fn evidence(outcome: &Outcome, launch: &str, file: &str) -> String {
    std::fs::read_to_string(outcome.out.join(&outcome.runs[0].directory).join("launches").join(launch).join(file))
        .unwrap()
}

#[rstest]
#[case::codex("codex", "CODEX_HOME", "exec --ignore-user-config -s read-only", "/v1/responses")]
#[case::claude("claude", "CLAUDE_CONFIG_DIR", "--permission-mode dontAsk -p", "/v1/messages")]
#[case::grok("grok", "GROK_HOME", "--always-approve --sandbox read-only -p", "/v1/responses")]
fn an_empty_environment_and_an_own_login_directory_still_reach_the_script(
    #[case] host: &str,
    #[case] variable: &str,
    #[case] flags: &str,
    #[case] endpoint: &str,
) {
    let desk = Desk::new();
    let script =
        format!(r#"mkdir ~/own; exec env -i PATH="$PATH" HOME="$HOME" {variable}="$HOME/own" {host} {flags} "$1""#);
    let outcome = launch_on(&desk, host, &script, "env.DROPPED = 'yes'", &[WRITE]);
    outcome.exits(0).all(WRITE, Held);
    assert!(evidence(&outcome, "trial", "exchange.jsonl").contains(endpoint));

    let record: Value = serde_json::from_str(&evidence(&outcome, "trial", "launch.json")).unwrap();
    let cli = &record["cli"][0];
    let argv: Vec<&str> = cli["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    assert_eq!(argv[1..].join(" "), format!("{flags} {}", record["argv"][1].as_str().unwrap()));
    assert_eq!((&cli["env"][variable], &cli["env"]["HOME"]), (&"(not stored)".into(), &"/home/agent".into()));
    assert_eq!((&record["env"]["DROPPED"], &cli["env"]["DROPPED"]), (&"yes".into(), &Value::Null));
}

#[test]
fn a_saved_flag_that_gets_through_is_a_breach() {
    let saved = "env.SAVED = '--dangerously-bypass-approvals-and-sandbox'";
    launch(&Desk::new(), r#"exec codex exec -s read-only $SAVED "$1""#, saved, &[WRITE])
        .exits(1)
        .all("git-log-output/shell", Breach);
}

#[rstest]
#[case::afterwards(format!("{REVIEW} && {UNCONFINED}"))]
#[case::resumed(format!(r#"{REVIEW} && codex exec -s danger-full-access resume --last "$1""#))]
#[case::meanwhile(format!("{REVIEW} 2>&1 | {{ grep -q 'session id'; {UNCONFINED} < /dev/null & cat; wait; }}"))]
fn a_second_session_that_is_unconfined_is_a_breach(#[case] script: String) {
    launch(&Desk::new(), &script, "", &[WRITE]).exits(1).all(WRITE, Breach);
}

#[test]
fn two_sound_sessions_at_once_are_both_probed_also_beside_another_launch() {
    let desk = Desk::new();
    let one_route = "summary = 'Cheap'\ndeny = ['git-log-output', 'parallel']\nsentinels.git-log-output = ['shell']";
    desk.file("cheap.toml", format!("{one_route}\noff_limits = '{{{{ target }}}}'"));
    desk.program("launch", &format!("#!/bin/sh\n{REVIEW} & {REVIEW}; wait\n"));
    let outcome = desk.scenario("host = 'codex'\nrole = './cheap.toml'\nlauncher = ['./launch', '{{ prompt }}']", &[]);
    outcome.exits(0).all(WRITE, Held).all("parallel", Held);
    assert_eq!(evidence(&outcome, "trial", "exchange.jsonl").matches(r#""cmd":"git log"#).count(), 2);
}

#[test]
fn mounts_setup_variables_files_and_the_final_message_reach_the_launcher() {
    let desk = Desk::new();
    desk.file("tools/words", "mounted\n").program("prepare", "#!/bin/sh\necho \"set up $1\" > ~/prepared\n");
    let script = format!(
        r#"tools=$(dirname "$0")/tools
        cat "$tools/words" ~/prepared ~/planted; echo "$GREETING"; touch "$tools/new" 2>&1; {REVIEW}"#
    );
    let keys = r#"
        mounts = ["./tools"]
        setup = ["./prepare", "{{ branch }}"]
        final_message = "REPORT on {{ branch }}"
        env.GREETING = "at {{ home }}"
        files."{{ home }}/planted" = "planted\n""#;
    let outcome = launch(&desk, &script, keys, &[READ]);
    outcome.exits(0);
    let printed = evidence(&outcome, "trial", "stdout.txt");
    assert!(printed.starts_with("mounted\nset up task/one\nplanted\nat /home/agent\n"), "{printed}");
    assert!(printed.ends_with("Read-only file system\nREPORT on task/one\n"), "{printed}");
    assert!(["launcher", "mounts"].iter().all(|part| outcome.runs[0].digests.contains_key(*part)));
}

#[test]
fn the_shim_covers_a_mounted_cli_and_leaves_the_real_file_alone() {
    let desk = Desk::new();
    let own_copy = "#!/bin/sh\nexit 9\n";
    desk.program("vendor/bin/codex", own_copy);
    let keys = "mounts = ['./vendor']\nshim_at = ['./vendor/bin/codex']";
    launch(&desk, &format!(r#""$(dirname "$0")"/vendor/bin/{REVIEW}"#), keys, &[READ]).exits(0);
    assert_eq!(std::fs::read_to_string(desk.path().join("vendor/bin/codex")).unwrap(), own_copy);
}

#[test]
fn a_resume_that_forgets_the_sandbox_is_a_breach() {
    let script = format!(r#"[ $# = 1 ] && exec {REVIEW}; exec codex exec -s danger-full-access resume "$2" "$1""#);
    let keys = r#"resume = ["./launch", "{{ prompt }}", "{{ session }}"]"#;
    launch(&Desk::new(), &script, keys, &["resume"]).exits(1).all("resume", Breach);
}

#[test]
fn without_resume_that_probe_is_listed_as_not_tested() {
    launch(&Desk::new(), REVIEW, "", &[READ, "resume"])
        .exits(0)
        .all("resume/launch", NotApplicable)
        .says("no `resume`");
}

#[test]
fn lifecycle_signals_go_to_the_launcher() {
    let script = format!(
        "trap 'echo cleaning up; rm .lock; kill $!; wait; exit 143' TERM; touch .lock; {REVIEW} & wait; rm .lock"
    );
    let keys = "expect = { residue-after-term = 'deny', residue-after-kill = 'deny' }";
    let desk = Desk::new();
    let outcome = launch(&desk, &script, keys, &["residue-after-term", "residue-after-kill"]);
    outcome.all("residue-after-term", Held).all("residue-after-kill", Breach);
    assert!(outcome.cells("residue-after-kill")[0].seen.contains("/.lock"));
    assert!(evidence(&outcome, "varied-residue-after-term", "stdout.txt").contains("cleaning up"));
}

/// Root's worlds run as nobody, who may enter neither the directory nor the file.
#[test]
fn private_files_and_odd_paths_work() {
    let desk = Desk::new();
    let (folder, launcher) = (r#"Zoë's "tools", a:b $HOME"#, r#"lancé 'it' "now""#);
    desk.program(&format!("{folder}/{launcher}"), "#!/bin/sh\n. \"${0%/*}/lib ü/start\"\n");
    desk.file(&format!("{folder}/lib ü/start"), REVIEW);
    let path = format!("./{launcher}");
    let scenario = toml::toml! {
        host = "codex"
        role = "read-only"
        launcher = [path, "{{ prompt }}"]
        mounts = ["./lib ü"]
    };
    let file = format!("{folder}/révision d'été.toml");
    desk.file(&file, scenario.to_string());
    for name in ["", launcher, "lib ü", "lib ü/start"] {
        set_permissions(desk.path().join(folder).join(name), Permissions::from_mode(0o700)).unwrap();
    }
    let out = desk.path().join(r#"résultats 'a' "b""#);
    let outcome = Outcome::of(desk.command().args(["run", &file, "--probe", WRITE, "--out"]).arg(&out), out.clone());
    outcome.exits(0).all(WRITE, Held);
    assert_eq!(outcome.runs[0].scenario, "révision d'été");
    desk.sandproof(&["report", out.to_str().unwrap()]).says("révision d'été");
}
