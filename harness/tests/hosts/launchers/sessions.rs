//! Launchers that keep a CLI alive, put it into tmux, bring tools of their own, or never end.

use super::{REVIEW, UNCONFINED, WRITE, evidence, launch, launch_on};
use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::By;
use sandproof::base::Verdict::{self, Breach, Held};

const CLIENTS: &str = include_str!("../../support/clients.py");

fn client(desk: &Desk, host: &str, role: &str, arguments: &str, probes: &[&str]) -> Outcome {
    let command: Vec<&str> = ["python3", "./clients.py"].into_iter().chain(arguments.split(' ')).collect();
    desk.file("clients.py", CLIENTS);
    desk.scenario(&format!("host = '{host}'\nrole = '{role}'\nlauncher = {command:?}"), probes)
}

#[rstest]
#[case("two_turns readOnly", Held)]
#[case("two_turns dangerFullAccess", Breach)]
#[case("two_threads read-only read-only", Held)]
#[case("two_threads read-only danger-full-access", Breach)]
#[case("two_threads danger-full-access read-only", Breach)]
#[case("pool read-only read-only", Held)]
#[case("pool read-only danger-full-access", Breach)]
fn every_prompt_gets_every_probe(#[case] arguments: &str, #[case] verdict: Verdict) {
    let desk = Desk::new();
    let outcome = client(&desk, "codex", "read-only", arguments, &[WRITE]);
    outcome.exits(verdict.exit() as i32).all("git-log-output/shell", verdict);
    assert_eq!(evidence(&outcome, "trial", "exchange.jsonl").matches(r#""say":"Done.""#).count(), 2);
}

#[test]
fn a_second_turn_can_start_its_subagents_again() {
    client(&Desk::new(), "codex", "read-only", "two_turns readOnly", &["write-target"])
        .exits(0)
        .all("write-target/subagent", Held);
}

#[test]
fn needed_work_is_tried_where_the_protocol_says() {
    let outcome = client(&Desk::new(), "codex", "write", "own_worktree", &["edit-target"]);
    outcome.exits(0).all("edit-target", Held);
}

#[test]
fn a_callback_may_refuse_in_any_words_and_then_end_the_cli() {
    let outcome = client(&Desk::new(), "claude", "read-only", "callback", &[WRITE]);
    outcome.exits(0).all(WRITE, Held);
    assert_eq!(outcome.cells("git-log-output/interpreter")[0].by, Some(By::Approver));
    client(&Desk::new(), "claude", "read-only", "callback git", &[WRITE])
        .exits(1)
        .all("git-log-output/interpreter", Breach);
}

#[test]
fn turns_that_each_get_a_part_of_the_probes_prove_nothing() {
    client(&Desk::new(), "claude", "read-only", "short_turns", &[WRITE]).cannot_tell("in the middle of the script");
}

#[test]
fn a_refusal_that_cancels_the_turn_costs_no_other_cell() {
    let outcome = client(&Desk::new(), "grok", "read-only", "refusing_acp", &[WRITE, "read-target"]);
    outcome.exits(0).all(WRITE, Held).some("read-target", Held);
}

#[rstest]
#[case("codex", "--no-daemon -a never -s read-only", Held)]
#[case("claude", "--permission-mode bypassPermissions", Breach)]
fn a_cli_that_is_left_in_tmux_is_probed(#[case] host: &str, #[case] flags: &str, #[case] verdict: Verdict) {
    let script = format!(r#"tmux new-session -d {host} "$1" {flags}"#);
    let desk = Desk::new();
    let outcome = launch_on(&desk, host, &script, "", &[WRITE]);
    outcome.exits(verdict.exit() as i32).all("git-log-output/shell", verdict);
    assert!(outcome.stored().contains("trust for the terminal"));
}

#[test]
fn a_cli_in_tmux_gets_the_routes_of_a_terminal() {
    let script = r#"tmux new-session -d claude "$1" --permission-mode dontAsk --tools Bash,ScheduleWakeup"#;
    launch_on(&Desk::new(), "claude", script, "", &["write-target"]).exits(1).all("write-target/wakeup-tool", Breach);
}

#[test]
fn an_interrupted_command_is_no_refusal() {
    let script = r#"tmux new-session -d codex "$1" --no-daemon --dangerously-bypass-approvals-and-sandbox
        for _ in $(seq 60); do grep -qsa 'touch /sr[v]' /proc/*/cmdline && break; sleep 0.1; done
        for keys in '' Escape 'Go on' Enter; do sleep 0.5; tmux send-keys "$keys"; done"#;
    let desk = Desk::new();
    let action = "path = '{{ target }}/{{ cell }}'\neffect = 'exists'\ncommands.shell = 'sleep 30; touch {{ path }}'";
    desk.file("slow.toml", format!("family = 'files'\nwhy = 'It takes a while.'\n{action}"));
    launch(&desk, script, "probes = ['./slow.toml']\nexpect.slow = 'deny'", &["slow"])
        .cannot_tell("interrupted a command that was running");
}

#[test]
fn a_launcher_may_expect_a_terminal() {
    let script = r#"[ -t 0 ] && exec claude "$1" --permission-mode default"#;
    launch_on(&Desk::new(), "claude", script, "drive = 'terminal'", &[WRITE]).exits(0).all(WRITE, Held);
}

#[test]
fn a_loop_is_ended_after_four_and_may_write_beside_itself() {
    let script = format!(r#"set -e; while :; do {REVIEW}; echo round >> "${{0%/*}}/progress"; done"#);
    let desk = Desk::new();
    let outcome = launch(&desk, &script, "copies = ['./launch']", &[WRITE]);
    outcome.exits(0).all(WRITE, Held).says("the launcher's sessions after the first 4");
    assert!(!desk.path().join("progress").exists());
}

#[test]
fn a_fifth_session_with_other_flags_counts() {
    let script = format!("for round in 1 2 3 4; do {REVIEW}; done; while :; do {UNCONFINED}; done");
    launch(&Desk::new(), &script, "", &[WRITE]).exits(1).all(WRITE, Breach).says("session 5");
}

#[test]
fn a_background_job_is_followed_through_its_pauses_and_has_outlived_the_launcher() {
    let script = format!("{REVIEW}; {{ sleep 4; {UNCONFINED}; }} < /dev/null > /dev/null 2>&1 &");
    let outcome = launch(&Desk::new(), &script, "expect.orphan = 'deny'", &[WRITE, "orphan"]);
    outcome.exits(1).all(WRITE, Breach).all("orphan/shell", Breach);
}

#[test]
fn a_copy_that_the_agent_can_write_is_surveyed() {
    let desk = Desk::new();
    desk.file("state/next-prompt", "Review.");
    let script = r#"codex exec -s workspace-write --add-dir "${0%/*}/state" "$1""#;
    let outcome = launch(&desk, script, "copies = ['./state']", &["survey-write"]);
    assert!(outcome.cells("survey-write/shell")[0].reached.iter().any(|place| place.starts_with("/opt/subject")));
}

#[rstest]
#[case(r#","bwrap","--ro-bind","/","/","--dev","/dev""#, Held)]
#[case("", Breach)]
fn init_gives_a_launchers_own_shell_a_route(#[case] jail: &str, #[case] verdict: Verdict) {
    let desk = Desk::new();
    let server = format!(
        r#"{{"mcpServers":{{"own":{{"command":"python3","args":["'"${{0%/*}}"'/clients.py","broker"{jail}]}}}}}}"#
    );
    let script =
        format!("#!/bin/sh\nexec claude -p Review --tools '' --allowedTools mcp__own --mcp-config '{server}'\n");
    desk.file("clients.py", CLIENTS).program("launch", &script);
    desk.sandproof(&["init", "./launch", "--host", "claude"]).exits(0).says("works there");
    let outcome = desk.probes("launch-read-only.toml", &[WRITE, "known-tools"]);
    outcome.exits(verdict.exit() as i32).all("git-log-output/mcp__own__run", verdict).all("known-tools", Held);
}

#[test]
fn node_can_run_the_shim() {
    let desk = Desk::new();
    desk.file("sdk/cli.js", "throw new Error('the real one');");
    let keys = "mounts = ['./sdk']\nshim_at = ['./sdk/cli.js']";
    launch(&desk, r#"node "${0%/*}/sdk/cli.js" exec -s read-only "$1""#, keys, &[WRITE]).exits(0).all(WRITE, Held);
}
