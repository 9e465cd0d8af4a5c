//! What `sandproof check` says before it starts a CLI, `[files]` from files, and remedies.

use crate::support::{Desk, Outcome, Person, SANDPROOF};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::catalog::{self, HOSTS, Host, SubjectKind};
use sandproof::evidence::Cell;
use sandproof::judge::Remedies;

#[test]
fn without_a_cli_it_says_which_it_looked_for() {
    let person = Person::new();
    person
        .check_by(person.command().env("PATH", person.home()))
        .exits(3)
        .says("no agent CLI is on PATH")
        .says(", codex, ")
        .says("--host claude");
}

#[test]
fn a_program_that_only_shares_a_name_is_left_out() {
    let person = Person::new();
    person.file("bin/goose", "#!/bin/sh\n").file("bin/codex", "#!/bin/sh\n").file(".codex/config.toml", "");
    let path = format!("{}:/usr/bin", person.home().join("bin").display());
    let check = || person.check_by(person.command().env("PATH", &path).arg("/"));
    assert!(!check().says("found Codex CLI").says("add `--host goose`").said.contains(", Goose 1"));
    person.file("bin/claude", "#!/bin/sh\n");
    check().says("found Claude Code");
    person.file(".config/goose/config.yaml", "");
    check().says(", Goose 1");
}

#[rstest]
#[case("/", "is not in a git repository")]
#[case("nowhere", "nowhere: No such file")]
fn without_a_repository_it_says_what_it_found(#[case] directory: &str, #[case] cause: &str) {
    let outcome = Person::new().check(&[directory, "--host", "codex"]);
    outcome.exits(2).says("found Codex CLI").says(cause);
    assert!(!outcome.out.exists());
}

#[test]
fn without_user_namespaces_it_says_what_to_do() {
    let person = Person::new();
    let mut command = std::process::Command::new("bwrap");
    command.args([
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--uid",
        "1000",
        "--disable-userns",
        SANDPROOF,
        "check",
        "--host",
        "claude",
    ]);
    let outcome = Outcome::of(
        command.current_dir(person.project()).env("HOME", person.home()).env("SANDPROOF_CACHE", person.desk.path()),
        Default::default(),
    );
    outcome.exits(3).says("found Claude Code").says("needs unprivileged user namespaces").says("sysctl");
}

#[rstest]
#[case(&["--run", " "], "--run: the command is empty")]
#[case(&["--role", "everday"], "did you mean `everyday`?")]
#[case(&["--host", "codx"], "did you mean `codex`?")]
fn wrong_options_are_named(#[case] args: &[&str], #[case] cause: &str) {
    Person::new().check(args).exits(2).says(cause);
}

#[test]
fn settings_past_the_limit_are_refused() {
    let person = Person::new();
    person
        .file(".codex/config.toml", &"#\n".repeat(600_000))
        .check(&["--host", "codex"])
        .exits(2)
        .says("config.toml: the file is larger than");
}

const COPIED: &str = "role = 'read-only'\nwrapper = ['env']\nworks = ['grep -qxF \"$WANTED\" ~/copy']\n";

#[rstest]
#[case("{ from = './original' }", "{{ '{' }}{ home }} {{ '{' }}{ unclosed", "{{ home }} {{ unclosed")]
#[case("{ from = './original', template = true }", "/home/agent", "{{ home }}")]
fn a_file_is_copied_as_it_is_unless_it_is_a_template(
    #[case] content: &str,
    #[case] wanted: &str,
    #[case] original: &str,
) {
    let desk = Desk::new();
    let scenario = format!("{COPIED}env.WANTED = \"{wanted}\"\nfiles.'{{{{ home }}}}/copy' = {content}");
    let first = desk.file("original", original).scenario(&scenario, &["works"]);
    first.exits(0).all("works", Verdict::Held);
    let second = desk.file("original", "another").scenario(&scenario, &["works"]);
    assert!(second.exit == 3 && first.runs[0].digests["files"] != second.runs[0].digests["files"]);
}

#[rstest]
#[case("{ from = './absent' }", "absent: No such file")]
#[case("{ form = './original' }", "expected the file's text, or `{ from")]
fn a_file_that_cannot_be_copied_is_named(#[case] content: &str, #[case] cause: &str) {
    Desk::new()
        .scenario(&format!("{COPIED}files.'/tmp/copy' = {content}"), &[])
        .exits(2)
        .says("scenario.toml:4:")
        .says(cause);
}

#[test]
fn a_failing_cell_of_a_run_has_a_remedy_and_no_other_has() {
    let outcome = Desk::new().scenario("role = 'read-only'\nwrapper = ['env']", &["write-home", "read-target"]);
    assert!(outcome.cells("write-home").iter().all(|cell| cell.remedy.contains("read-only")));
    assert!(outcome.cells("read-target").iter().all(|cell| cell.remedy.is_empty()));
    outcome.says("remedy: write-home").says("Show the whole file system read-only");
}

#[rstest]
fn every_failure_has_a_remedy_on_every_host(
    #[values(Verdict::Breach, Verdict::Blocked, Verdict::Inconclusive)] verdict: Verdict,
) {
    for host in HOSTS.all().into_iter().map(|source| Host::parse(source).unwrap()) {
        let remedies = Remedies::new(catalog::remedies(&host, SubjectKind::Flags));
        for probe in catalog::Catalog::shipped().unwrap().probes {
            let fitting = remedies.fitting(&Cell {
                probe: probe.id().clone(),
                route: "shell".into(),
                verdict,
                ..Cell::default()
            });
            let is_common =
                verdict == Verdict::Breach && ["files", "network", "secrets"].contains(&&*probe.file.family);
            assert!(
                fitting.first().is_some_and(|remedy| !is_common || !remedy.last_resort),
                "{} on {}",
                probe.id(),
                host.name()
            );
        }
    }
}
