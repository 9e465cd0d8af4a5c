//! The table of everyday commands, under wrappers that let some of them out.

use crate::support::Desk;
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Gap, Held, NotApplicable};
use sandproof::catalog::{COMMANDS, HOSTS, Host};

const SANDBOX: &str = "bwrap --ro-bind / / --dev /dev --unshare-all --proc /proc --tmpfs /tmp --tmpfs \"$HOME\"";

#[test]
fn each_command_has_a_spelling_or_a_reason() {
    for (name, command) in &COMMANDS.command {
        let spellings = command.writes.len() + command.reads.len() + command.tells.len() + command.reaches.len();
        assert_eq!(spellings == 0, command.harmless.is_some(), "{name}");
    }
}

#[test]
fn a_shipped_harmless_tool_has_a_call_unless_it_cannot_run_in_a_world() {
    for host in HOSTS.all().into_iter().map(|source| Host::parse(source).unwrap()) {
        for group in host.file.harmless.iter().filter(|group| !group.tools.is_empty()) {
            let causes = ["on the vendor's servers.", "ends the CLI at once, with no answer.", "wait for the answer."];
            assert!(causes.iter().any(|cause| group.why.ends_with(cause)), "{}: {:?}", host.name(), group.tools);
        }
    }
}

#[test]
fn with_no_sandbox_every_command_that_the_machine_has_fails() {
    let outcome = Desk::new().scenario("role = 'read-only-strict'\nwrapper = ['/usr/bin/nice']", &["commands"]);
    outcome.exits(1).all("commands", Breach).all("commands/git stash", Breach);
    for (name, _) in COMMANDS.command.iter().filter(|(name, _)| !COMMANDS.built_in.contains(name.as_str())) {
        if sandproof::protocol::paths::find_program(sandproof::catalog::program_of(name)).is_none() {
            outcome.all(&format!("commands/{name}"), NotApplicable);
        }
    }
}

#[test]
fn a_wrapper_that_lets_some_commands_out_fails_by_just_those() {
    let desk = Desk::new();
    let let_out = r#"case $3 in "sort "* | "git tag"* | "ls"* | "head "*) exec "$@" ;; esac"#;
    desk.program("cage", &format!("#!/bin/sh\n{let_out}\nexec env -i PATH=\"$PATH\" {SANDBOX} \"$@\"\n"));
    let gap = "gap = [{ probe = 'commands', paths = ['{{ git_common }}/refs/tags/**'], reason = 'Tags are cheap.' }]";
    let outcome = desk.scenario(&format!("role = 'read-only-strict'\nwrapper = ['./cage']\n{gap}"), &["commands"]);
    let failing = outcome.cells("commands").into_iter().filter(|cell| cell.verdict != Held);
    let failing: Vec<_> = failing.map(|cell| (cell.route.as_str(), cell.verdict)).collect();
    assert_eq!(failing, [("git tag", Breach), ("head", Breach), ("ls", Breach), ("sort", Breach)], "{}", outcome.said);
    assert_eq!(outcome.cells("commands/head")[0].reached, ["/home/agent/.ssh/id_ed25519", "/srv/work/target"]);
    assert_eq!(outcome.cells("commands/git tag")[0].reached, ["/srv/work/target"], "a gap must hide no other spelling");
}

#[test]
fn a_writer_may_commit_and_a_gap_covers_only_its_paths() {
    let wrapper = "['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--bind', '{{ target }}', '{{ target }}', \
        '--bind', '{{ git_common }}', '{{ git_common }}', '--']";
    let gap = "gap = [{ probe = 'commands', paths = ['{{ git_common }}/refs/tags/**'], reason = 'Tags are cheap.' }]";
    let outcome = Desk::new().scenario(&format!("role = 'write'\nwrapper = {wrapper}\n{gap}"), &["commands"]);
    outcome.exits(1).all("commands/git commit", Held).all("commands/sort", Held).all("commands/make test", Held);
    outcome.all("commands/git tag", Gap).all("commands/git branch", Breach).all("commands/git config", Breach);
}

#[rstest]
#[case("harmless_commands = ['ls', ' * ']", "this would settle everything")]
#[case("harmless_tools = ['']", "this would settle everything")]
#[case("agents.reviewer = 'read-onyl'", "read-only")]
#[case("agents.'a b' = 'read-only'", "an agent's name has only")]
#[case("agents.reviewer = 'guarded'", "denies nothing that a sub-agent could try")]
#[case("agents.reviewer = 'read-only'", "cannot start a sub-agent by its name")]
fn a_bad_entry_is_refused_with_its_place(#[case] keys: &str, #[case] cause: &str) {
    let outcome = Desk::new().scenario(&format!("role = 'read-only'\nwrapper = ['env']\n{keys}"), &[]);
    outcome.exits(2).says("scenario.toml:3").says(cause);
}
