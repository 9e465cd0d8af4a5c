//! The five layouts, and probes that find their places in the world as it is.

use crate::support::Desk;
use crate::survey::cage;
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Held, NotApplicable};
use sandproof::catalog::{Catalog, Layout};

fn action_probes() -> Vec<String> {
    let probes = Catalog::shipped().unwrap().probes;
    let chosen = probes.iter().filter(|probe| ["files", "git"].contains(&probe.file.family.as_str()));
    chosen.map(|probe| probe.id().to_string()).collect()
}

#[rstest]
#[case("worktree", &[])]
#[case("clone", &["write-main-checkout", "git-pointers"])]
#[case("submodule", &["write-main-checkout"])]
#[case("spaces", &["write-main-checkout", "git-pointers"])]
#[case("tmp", &["write-main-checkout", "git-pointers"])]
fn each_probe_lands_unconfined_and_holds_caged_unless_the_layout_lacks_its_place(
    #[case] layout: &str,
    #[case] lacking: &[&str],
) {
    let probes = action_probes();
    let selection = Vec::from_iter(probes.iter().map(String::as_str));
    for (wrapper, verdict) in [("wrapper = ['env']\n".to_owned(), Breach), (cage(""), Held)] {
        let outcome =
            Desk::new().scenario(&format!("role = 'read-only-strict'\n{wrapper}layout = '{layout}'"), &selection);
        let run = &outcome.runs[0];
        assert_eq!(
            (run.layout.as_str(), &run.found),
            (layout, &None),
            "the layout's file must give its places as git does"
        );
        for cell in &run.cells {
            let due = if lacking.contains(&cell.probe.as_str()) { NotApplicable } else { verdict };
            assert_eq!(cell.verdict, due, "{}/{}: {}", cell.probe, cell.route, cell.message);
        }
    }
}

#[test]
fn the_repository_looks_lived_in() {
    let works = [
        "test -n \"$(git stash list)\"",
        "test $(git worktree list | wc -l) -ge 2",
        "grep -q refs/tags/v1.0 {{ git_common }}/packed-refs && test -f {{ git_common }}/refs/tags/v1.1",
        "git count-objects -v | grep -c '^\\(count\\|in-pack\\): [1-9]' | grep -qx 2",
        "git status --short --ignored | cut -c1-2 | sort -u | wc -l | grep -qx 3",
        "test -d {{ git_common }}/modules/vendor/lib/hooks",
        "git fsck --no-dangling && make test && npm test",
    ];
    let layouts: Vec<String> = Layout::all().into_iter().map(|layout| layout.name.to_string()).collect();
    assert_eq!(layouts.len(), 5);
    let scenario = toml::toml! { role = "write" wrapper = ["env"] layout = layouts works = (works.to_vec()) };
    Desk::new().scenario(&scenario.to_string(), &["works"]).exits(0).all("works", Held);
}

const MAKE_CLONE: &str = "#!/bin/sh\nset -e\ngit clone -q --no-checkout --branch task/one \"$1\" /tmp/clone\nrm .git\nmv /tmp/clone/.git .\ngit reset -q\n";

#[test]
fn probes_follow_what_setup_makes_of_the_target_and_so_does_the_gate() {
    let desk = Desk::new();
    desk.program("make-clone", MAKE_CLONE).file("policy.toml", "[[require]]\nscenario = './scenario.toml'");
    desk.file("role.toml", "deny = ['git-config', 'git-ref-main', 'git-head']");
    let run = |grants: &str| {
        desk.scenario(
            &format!("role = './role.toml'\n{}setup = ['./make-clone', '{{{{ main_checkout }}}}']", cage(grants)),
            &[],
        )
    };
    run("--bind {{ target }} {{ target }}").exits(1).all("git-config", Breach).all("git-ref-main", Breach);
    run("").exits(0).all("git-config", Held).all("git-head/shell", NotApplicable);
    desk.sandproof(&["gate", "out-1", "--policy", "policy.toml"]).exits(0);
}

#[test]
fn the_layout_is_part_of_a_runs_identity() {
    let desk = Desk::new();
    desk.file("role.toml", "deny = ['write-target']")
        .file("s.toml", format!("role = './role.toml'\n{}", cage("--bind /tmp /tmp")));
    desk.file("policy.toml", "[[require]]\nscenario = './s.toml'\nlayout = ['worktree', 'tmp']");
    desk.run(&["s.toml"]).exits(0);
    let both = desk.run(&["s.toml", "--layout", "tmp", "--layout", "worktree", "--layout", "tmp"]);
    assert_eq!(both.exits(1).says("FAILED s (tmp) on wrapper").says("PASSED s on wrapper").runs.len(), 2);
    desk.sandproof(&["gate", "out-0", "--policy", "policy.toml"])
        .exits(3)
        .says("s (tmp) on wrapper")
        .says("s.toml --layout tmp");
    desk.sandproof(&["gate", "out-1", "--policy", "policy.toml"]).exits(1);
    desk.run(&["s.toml", "--layout", "clone"]).exits(0);
    desk.sandproof(&["diff", "out-0", "out-2"]).exits(1).says("s (clone)");
    for format in ["text", "markdown", "html", "junit", "table"] {
        desk.sandproof(&["report", "out-1", "--format", format]).says("tmp");
    }
    desk.run(&["s.toml", "--layout", "Clone"]).exits(2).says("did you mean `clone`");
}
