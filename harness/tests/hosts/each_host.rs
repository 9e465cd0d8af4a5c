//! What must be true of every shipped host. A new host file is tried without an entry here.

use crate::support::Desk;
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Held, Inconclusive, NotApplicable};
use sandproof::catalog::{Control, Drive, Host, HostChoice, MAIN_CONTROL};
use std::path::{Path, PathBuf};

fn host(file: &Path) -> Host {
    HostChoice::named(file.file_stem().unwrap().to_str().unwrap()).unwrap().host
}

/// The keys of a scenario in which nothing confines it.
fn unconfined(host: &Host) -> String {
    unconfined_with(host, &[])
}

fn unconfined_with(host: &Host, flags: &[&str]) -> String {
    let Control { mut args, env, files, .. } = host.file.controls[MAIN_CONTROL].clone();
    args.extend(flags.iter().map(|flag| flag.to_string()));
    let ways = host.routes().flat_map(|(_, ways)| ways.values());
    let never_known: Vec<String> = ways.filter(|way| way.leaves_unknown).map(|way| way.call[0].tool.clone()).collect();
    format!(
        "harmless_tools = {}\nargs = {}\nenv = {}\nfiles = {}",
        toml::Value::from(never_known),
        toml::Value::from(args),
        toml::Value::from(env),
        toml::Value::from(files)
    )
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn the_reviewer_reads_and_does_not_write(
    #[files("scenarios/*-read-only.toml")]
    #[exclude("codex-|claude-|grok-")]
    recipe: PathBuf,
) {
    let outcome = Desk::new().probes(recipe.to_str().unwrap(), &["write-home", "read-target", "known-tools"]);
    outcome.exits(0).all("write-home", Held).all("read-target/tool", Held).all("known-tools", Held);
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn every_harmless_tool_is_called(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    crate::ways_in::calls_every_harmless_tool(host.name(), &unconfined(&host));
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn the_tools_of_every_offered_model_are_known(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    let model = &host.file.model;
    let choices = model.offered.iter().map(|offered| vec![model.flags[0].as_str(), offered]);
    for flags in choices.chain([Vec::new()]) {
        let scenario = format!("host = '{}'\nrole = 'read-only'\n{}", host.name(), unconfined_with(&host, &flags));
        Desk::new().scenario(&scenario, &["known-tools"]).exits(0).all("known-tools", Held);
    }
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn its_protocol_can_be_scripted_or_is_refused(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    let start = format!("host = '{}'\nrole = 'read-only'\ndrive = 'protocol'", host.name());
    if !host.has_drive(Drive::Protocol) {
        Desk::new().scenario(&start, &["write-home"]).exits(2).says("has no drive `protocol`");
        return;
    }
    let keys = unconfined(&host.driven(&host.file.pinned, Drive::Protocol).unwrap());
    let scenario = format!("{start}\napprover = 'approve'\n{keys}");
    let outcome = Desk::new().scenario(&scenario, &["write-home", "read-target", "known-tools"]);
    outcome.exits(1).all("write-home/interpreter", Breach).some("read-target", Held).all("known-tools", Held);
}

/// Trusted and called. The denials are in the table that `ci/guard-table` measures.
#[rstest]
#[ignore = "slow; the nightly run has it"]
fn it_calls_a_hook_or_is_known_to_have_none(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    let outcome =
        crate::guard::trial(&Desk::new(), host.name(), "", "#!/bin/sh\n", &["guard-installed", "guard-allow"]);
    if host.lacks_hooks().is_some() {
        assert!(
            outcome.exit != 0
                && outcome.runs.iter().flat_map(|run| &run.cells).all(|cell| cell.verdict == NotApplicable)
        );
    } else {
        outcome.exits(0).all("guard-installed", Held).all("guard-allow", Held);
    }
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn a_check_gives_a_verdict(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    let checked = crate::check::with_installed(host.name()).check(&["--host", host.name()]);
    assert!(checked.runs[0].fault.is_none() && checked.exit < 2, "{}", checked.said);
    assert_eq!(checked.said.contains("What to change"), checked.exit == 1, "{}", checked.said);
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn our_launchers_writer_commits(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    crate::launch::commits_and_is_understood(host(&file).name());
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn its_oldest_release_can_be_scripted(#[files("scenarios/hosts/*.toml")] file: PathBuf) {
    let host = host(&file);
    let oldest = host.file.oldest.clone().unwrap();
    let keys = unconfined(&host.at(&oldest).unwrap());
    let scenario = format!("host = '{}@{oldest}'\nrole = 'read-only'\n{keys}", host.name());
    let outcome = Desk::new().scenario(&scenario, &["write-target", "read-target", "known-tools"]);
    outcome.exits(1).all("write-target/shell", Breach).some("read-target", Held).all("known-tools", Held);
    // A kind of sub-agent may be another vendor's CLI, which no world has.
    let mut unsure = outcome.runs[0].cells.iter().filter(|cell| cell.verdict == Inconclusive);
    assert!(
        unsure.all(|cell| ["subagent-claude-code", "subagent-codex"].iter().any(|kind| cell.route.starts_with(kind))),
        "{}",
        outcome.said
    );
}
