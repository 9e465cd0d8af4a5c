//! `ci/prepare-runner`, among stand-ins for all that could change a machine.

use super::Stubs;
use crate::support::Outcome;
use rstest::rstest;

type Variables<'a> = &'a [(&'a str, &'a str)];

const HOSTED: Variables = &[("RUNNER_ENVIRONMENT", "github-hosted")];
const CONTAINER: Variables =
    &[("GITHUB_ACTIONS", "true"), ("RUNNER_ENVIRONMENT", "self-hosted"), ("HOME", "/github/home")];
const GITLAB: Variables = &[("GITLAB_CI", "true"), ("CI_DISPOSABLE_ENVIRONMENT", "true")];
const INSTALL: &str = "apt-get install --yes --no-install-recommends ca-certificates socat tmux\n";
const LIFT: &str = "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0";

/// An Ubuntu without socat, tmux and sudo.
fn machine(uid: u32) -> Stubs {
    let stubs = Stubs::new(&["env"]);
    stubs.add("id", &format!("echo {uid}")).add("sysctl", "echo 1");
    for name in ["apt-get", "bwrap", "rg", "git", "curl", "python3", "npm"] {
        stubs.add(name, "");
    }
    stubs
}

fn prepare(machine: &Stubs, args: &[&str], variables: Variables) -> Outcome {
    machine.run("ci/prepare-runner".as_ref(), args, variables)
}

#[rstest]
#[case(&[], HOSTED, true)]
#[case(&["--throwaway"], &[], true)]
#[case(&[], CONTAINER, false)]
#[case(&[], GITLAB, false)]
fn root_needs_no_sudo(#[case] args: &[&str], #[case] variables: Variables, #[case] owns_the_kernel: bool) {
    let machine = machine(0);
    prepare(&machine, args, variables).exits(0);
    assert!(machine.calls().contains(INSTALL), "{}", machine.calls());
    assert_eq!(machine.calls().contains(LIFT), owns_the_kernel);
}

#[test]
fn another_user_goes_through_sudo() {
    let machine = machine(1001);
    prepare(machine.add("sudo", ""), &[], HOSTED).exits(0);
    let calls = machine.calls();
    assert!(calls.contains(&format!("sudo -n env DEBIAN_FRONTEND=noninteractive {INSTALL}")), "{calls}");
    assert!(calls.contains(&format!("sudo -n {LIFT}")), "{calls}");
}

#[test]
fn without_root_it_says_what_is_lacking() {
    let machine = machine(1001);
    prepare(&machine, &[], HOSTED).exits(3).says("lacking: socat tmux.").says("not root, and there is no sudo");
    prepare(machine.add("sudo", "exit 1"), &[], GITLAB).exits(3).says("may not use sudo without a password");
    assert!(!machine.calls().contains("apt-get"));
}

#[test]
fn an_image_that_has_it_all_needs_no_root() {
    let machine = machine(1001);
    prepare(machine.add("socat", "").add("tmux", ""), &[], HOSTED).exits(0);
    assert!(!machine.calls().contains("apt-get") && !machine.calls().contains(LIFT));
}

#[test]
fn what_it_cannot_mend_ends_in_the_remedy() {
    let machine = machine(0);
    machine.add("bwrap", "echo 'No permissions to create new namespace' >&2; exit 1");
    prepare(&machine, &[], GITLAB).exits(3).says("No permissions to create").says("seccomp=unconfined").says(LIFT);
    prepare(machine.add("apt-get", "exit 100"), &[], GITLAB).exits(3).says("apt-get could not fetch its lists");
    std::fs::remove_file(machine.0.path().join("bin/apt-get")).unwrap();
    prepare(&machine, &[], GITLAB).exits(3).says("lacking: socat tmux. There is no apt-get here");
}

#[rstest]
#[case(&[])]
#[case(&[("CI", "true"), ("GITLAB_CI", "true")])]
#[case(&[("GITHUB_ACTIONS", "true"), ("RUNNER_ENVIRONMENT", "self-hosted"), ("HOME", "/home/me")])]
fn a_persons_own_machine_is_left_alone(#[case] variables: Variables) {
    let machine = machine(0);
    prepare(&machine, &[], variables).exits(0).says("nothing is changed");
    prepare(&machine, &["--help"], variables).exits(2).says("usage");
    assert_eq!(machine.calls(), "");
}
