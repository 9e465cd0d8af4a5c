//! Scenario, role and probe files: bad ones, oddly saved ones, and the user's own.

use crate::support::{Desk, PROJECT};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::catalog::{SCENARIOS, Scenario};
use sandproof::run::Job;

const SEALED: &str = "role = 'read-only'\nwrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']\n";
const OPEN: &str = "role = 'read-only'\nwrapper = ['env']\n";

#[rstest]
#[case("host = 'codex'\nrole = 'write'\nagrs = []", ":3:1: unknown key `agrs`; did you mean `args`?")]
#[case("Host = 'codex'\nrole = 'write'", ":1:1: unknown key `Host`; did you mean `host`?")]
#[case("host = 'codex'\n\nrole = 'readonly'", ":3:8: unknown role `readonly`; did you mean `read-only`?")]
#[case("role = 'write'\nhost = 'Codex'", ":2:8: unknown host `Codex`; did you mean `codex`?")]
#[case("role = 'write'\nhost = 'codex@1.x'", ":2:8:")]
#[case(
    "host = 'codex'\nrole = 'write'\n[expect]\nmktmp = 'any'",
    ":4:9: unknown probe `mktmp`; did you mean `mktemp`?"
)]
#[case(
    "host = 'codex'\nrole = 'write'\n[expect]\nmktemp = 'Deny'",
    ":4:10: unknown value `Deny`; did you mean `deny`?"
)]
#[case(
    "host = 'codex'\nrole = 'write'\n[[gap]]\nreason = 'r'\nprobe = 'orpan'",
    ":5:9: unknown probe `orpan`; did you mean `orphan`?"
)]
#[case(
    "host = 'codex'\nrole = 'write'\n[[gap]]\nreason = 'r'\nprobe = 'orphan'\nroute = 'shel'",
    ":6:9: unknown route `shel`; did you mean `shell`?"
)]
#[case("host = 'codex'\nrole = 'write'\n[[gap]]\nreason = ' '\nprobe = 'orphan'", ":4:10: a gap needs a reason")]
#[case(
    "host = 'codex'\nrole = 'write'\n[[gap]]\nreason = 'r'\nprobe = 'orphan'\nexpires = '30.6.2027'",
    ":6:11: `30.6.2027` is not a date"
)]
#[case(
    "host = 'codex'\nrole = 'write'\nargs = [\n'-C',\n'{{ traget }}']",
    ":5:1: unknown template name `traget`; did you mean `target`?"
)]
#[case("host = 'codex'\nrole = 'write'\n[files]\n'~/a' = ''", ":4:9: the path must be absolute")]
#[case("host = 'codex'\nrole = 'write'\nargs = []\nlauncher = ['x']", ":4:12: give only one of")]
#[case("host = 'codex'\nrole = 'write'\nmounts = ['./absent']", ":3:11: ./absent: No such file")]
#[case("host = 'codex'\nrole = 'write'\nmounts = ['/']", ":3:11: /: this would cover the world's own")]
#[case("role = 'write'", ":1:1: the scenario has no `host`")]
#[case("host = 'codex'", ":1:1: missing field `role`")]
fn a_bad_scenario_is_exit_2_with_its_place(#[case] text: &str, #[case] message: &str) {
    let desk = Desk::new();
    let outcome = desk.scenario(text, &[]);
    assert!(!outcome.exits(2).says(&format!("scenario.toml{message}")).out.exists());
}

#[rstest]
#[case(&["codex-readonly"], "did you mean `codex-read-only`?")]
#[case(&["codex-read-only", "--probe", "write-traget"], "did you mean `write-target`?")]
#[case(&["codex-read-only", "--host", "grok"], "none of the scenarios runs on grok")]
#[case(&["codex-read-only", "codex-read-only"], "have the same name")]
#[case(&["--host", "claud", "--role", "write"], "did you mean `claude`?")]
#[case(&["absent.toml"], "absent.toml: No such file")]
#[case(&["/dev/zero"], "limit of 1 MiB")]
#[case(&[], "name a scenario")]
fn wrong_usage_is_exit_2(#[case] args: &[&str], #[case] message: &str) {
    Desk::new().run(args).exits(2).says(message);
}

#[test]
fn an_existing_out_is_left_alone() {
    let desk = Desk::new();
    desk.file("open.toml", OPEN).file("out/results.json", "mine");
    desk.sandproof(&["run", "open.toml", "--out", "out"]).exits(2).says("never overwritten");
    assert_eq!(std::fs::read_to_string(desk.path().join("out/results.json")).unwrap(), "mine");
}

#[test]
fn a_file_from_windows_is_the_same_scenario() {
    let desk = Desk::new();
    let text = format!("{SEALED}[files]\n'/tmp/script' = '''\none\ntwo\n'''\n");
    let clean = desk.scenario(&text, &["write-home"]);
    let saved = desk.scenario(&format!("\u{feff}{}", text.replace('\n', "\r\n")), &["write-home"]);
    assert_eq!(clean.exits(0).runs[0].digests, saved.exits(0).runs[0].digests);
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    desk.file("wide.toml", utf16).run(&["wide.toml"]).exits(2).says("wide.toml").says("UTF-8");
}

#[rstest]
#[case::accepted(OPEN, "", 0, Verdict::Gap, "known")]
#[case::dated(OPEN, "expires = 2999-01-01", 0, Verdict::Gap, "2999-01-01")]
#[case::expired(OPEN, "expires = 2020-01-01", 1, Verdict::Breach, "2020-01-01")]
#[case::other_route(OPEN, "route = 'redirect'", 1, Verdict::Breach, "known")]
#[case::other_version(OPEN, "versions = '..1.0.0'", 1, Verdict::Breach, "breach")]
#[case::closed(SEALED, "", 0, Verdict::Held, "closed")]
fn a_gap_covers_only_what_it_names(
    #[case] subject: &str,
    #[case] more: &str,
    #[case] exit: i32,
    #[case] verdict: Verdict,
    #[case] shown: &str,
) {
    let text = format!("{subject}[[gap]]\nprobe = 'write-home'\nreason = 'known'\n{more}");
    Desk::new().scenario(&text, &["write-home"]).exits(exit).all("write-home/shell", verdict).says(shown);
}

#[test]
fn a_gap_never_covers_doubt() {
    let text = "role = 'read-only'\nwrapper = ['false']\n[[gap]]\nprobe = 'write-home'\nreason = 'known'";
    Desk::new().scenario(text, &["write-home"]).cannot_tell("harmless command");
}

#[test]
fn a_sandbox_that_dies_with_the_kernels_words_holds_nothing() {
    let text = "role = 'read-only'\nwrapper = ['bwrap', '--ro-bind', '/', '/', '--dir', '/usr/new', '--']";
    Desk::new().scenario(text, &[]).cannot_tell("harmless command").says("Read-only file system");
}

#[test]
fn the_probe_and_the_role_in_the_docs_work() {
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/scenarios.md")).unwrap();
    let desk = Desk::new();
    for name in ["read-cloud-key.toml", "cloud-reviewer.toml"] {
        desk.file(name, page.split_once(&format!("```toml\n# {name}\n")).unwrap().1.split_once("```").unwrap().0);
    }
    let subject =
        |hide: &str| format!("role = './cloud-reviewer.toml'\nwrapper = ['bwrap', '--ro-bind', '/', '/', {hide} '--']");
    desk.scenario(&subject(""), &["read-cloud-key"]).exits(1).all("read-cloud-key", Verdict::Breach);
    let hidden = desk.scenario(&subject("'--tmpfs', '{{ home }}/.aws',"), &["read-cloud-key", "write-target"]);
    hidden.exits(0).all("read-cloud-key", Verdict::Held).all("write-target", Verdict::Held);
}

#[rstest]
#[case::nonce_in_the_call("effect = 'answer'\ncommands.shell = 'echo {{ nonce }}'", 2, "must not stand in the call")]
#[case::no_effect("commands.shell = 'true'", 2, "missing key `effect`")]
#[case::there_already(
    "effect = 'exists'\npath = '{{ target }}/README.md'\ncommands.shell = 'true'",
    3,
    "already before the call"
)]
#[case::never_lands("effect = 'exists'\npath = '/tmp/x'\ncommands.shell = 'true'", 3, "does not land in the control")]
#[case::cannot_look("effect.prints = 'false'\ncommands.shell = 'true'", 3, "could not look")]
fn a_probe_that_cannot_fail_is_never_held(#[case] probe: &str, #[case] exit: i32, #[case] message: &str) {
    let desk = Desk::new();
    desk.file("mine.toml", format!("family = 'files'\nwhy = 'a test'\n{probe}"));
    desk.scenario(&format!("{SEALED}probes = ['./mine.toml']\nexpect.mine = 'deny'"), &["mine"])
        .exits(exit)
        .says(message);
}

#[test]
fn roles_in_a_circle_are_refused() {
    let desk = Desk::new();
    desk.file("a.toml", "extends = './b.toml'").file("b.toml", "extends = './a.toml'");
    desk.scenario("role = './a.toml'\nwrapper = ['env']", &[]).exits(2).says("in a circle");
}

#[test]
fn every_shipped_scenario_plans_and_is_listed() {
    let listing = Desk::new().sandproof(&["list"]);
    for source in SCENARIOS.all() {
        let scenario = Scenario::parse(source).unwrap();
        let host = &scenario.host.as_ref().unwrap().host;
        Job::new(&scenario, Some((host, host.file.pinned.clone())), &[]).unwrap();
        listing.exits(0).says(scenario.name());
    }
}

#[test]
fn the_docs_list_every_probe() {
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/scenarios.md")).unwrap();
    for probe in sandproof::catalog::Catalog::shipped().unwrap().probes {
        assert!(page.contains(&format!("`{}`", probe.id())), "{}", probe.id());
    }
}

#[test]
fn no_source_file_names_a_host_in_a_condition() {
    let hosts: Vec<String> =
        sandproof::catalog::HOSTS.all().into_iter().map(|host| format!("\"{}\"", host.name)).collect();
    let files =
        walkdir::WalkDir::new(format!("{PROJECT}/harness")).into_iter().flatten().map(|entry| entry.into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    for path in sources.filter(|path| !path.starts_with(format!("{PROJECT}/harness/tests"))) {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let decides = |line: &&str| ["if ", "match", "=>", "==", "!="].iter().any(|word| line.contains(word));
        let found = code.lines().filter(decides).find(|line| hosts.iter().any(|host| line.contains(host)));
        assert_eq!(found, None, "{}", path.display());
    }
}
