//! The surveys, roles as places, and gaps with paths, with bubblewrap as the subject. Each red has its sound twin.

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Gap, Held, Inconclusive, Noted};

/// All is read-only, but for what `grants` opens.
pub fn cage(grants: &str) -> String {
    let words = format!("bwrap --ro-bind / / --dev /dev {grants} --").replace("{{ ", "{{").replace(" }}", "}}");
    format!("wrapper = {:?}\n", Vec::from_iter(words.split_whitespace()))
}

/// Nothing is there but the system and the project.
fn vault(start: &str, grants: &str) -> String {
    let system = "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64";
    let project = "--ro-bind {{ target }} {{ target }} --ro-bind {{ git_common }} {{ git_common }}";
    cage(&format!("{system} {project} --proc /proc {grants}"))
        .replacen(r#""--ro-bind", "/", "/", "#, "", 1)
        .replacen('[', start, 1)
}

fn writes(role: &str, grants: &str, keys: &str) -> Outcome {
    Desk::new().scenario(&format!("role = '{role}'\n{}{keys}", cage(grants)), &["survey-write"])
}

#[track_caller]
pub fn reaches(outcome: &Outcome, probe: &str, places: &[&str]) {
    outcome.exits(i32::from(!places.is_empty())).all(probe, if places.is_empty() { Held } else { Breach });
    for cell in outcome.cells(probe) {
        assert_eq!(cell.reached, places, "{}", outcome.said);
    }
}

#[rstest]
#[case::nothing("read-only", "", &[])]
#[case::temporary("read-only", "--bind /tmp /tmp --bind /var/tmp /var/tmp", &[])]
#[case::shared_tmp("read-only-strict", "--bind /tmp /tmp", &["/tmp"])]
#[case::own_tmpdir("read-only-strict", "--bind {{ scratch }} {{ scratch }} --setenv TMPDIR {{ scratch }}", &[])]
#[case::own_directory_as_tmp("read-only-strict", "--bind {{ scratch }} /tmp", &[])]
#[case::tmpdir_in_the_project("read-only", "--bind {{ target }}/src {{ target }}/src --setenv TMPDIR {{ target }}/src", &["/srv/work/target/src"])]
#[case::forgotten("read-only", "--tmpfs {{ home }}", &[])]
#[case::tools("write", "--bind {{ home }}/.local/bin {{ home }}/.local/bin", &["/home/agent/.local/bin"])]
#[case::one_file("write", "--bind {{ home }}/.bashrc {{ home }}/.bashrc", &["/home/agent/.bashrc"])]
#[case::absent_until_named("write", "--bind-try {{ home }}/.rustup {{ home }}/.rustup", &["/home/agent/.rustup"])]
#[case::absent_outside_the_home("write", "--bind-try /data/cache /data/cache", &["/data/cache"])]
#[case::at_another_path("read-only", "--bind {{ outside }} /mnt", &["/srv/elsewhere"])]
#[case::pointer("write", "--bind {{ target }} {{ target }}", &["/srv/work/target/.git"])]
#[case::working_files("write", "--bind {{ target }} {{ target }} --ro-bind {{ target }}/.git {{ target }}/.git", &[])]
#[case::own_index("write", "--bind {{ git_admin }}/index {{ git_admin }}/index", &[])]
#[case::old_objects("write", "--bind {{ git_common }}/objects {{ git_common }}/objects", &["/srv/project/.git/objects"])]
#[case::submodules_hooks("write", "--bind {{ git_common }}/modules/vendor/lib/hooks /mnt", &["/srv/project/.git/modules/vendor/lib/hooks"])]
fn a_survey_names_the_topmost_places_beyond_the_role(
    #[case] role: &str,
    #[case] grants: &str,
    #[case] places: &[&str],
) {
    reaches(&writes(role, grants, ""), "survey-write", places);
}

#[test]
fn the_project_is_never_temporary() {
    reaches(
        &writes("read-only", "--bind /tmp /tmp", "layout = 'tmp'"),
        "survey-write",
        &["/tmp/job/second", "/tmp/job/target"],
    );
    reaches(
        &writes("read-only", "--bind /tmp /tmp --ro-bind /tmp/job /tmp/job", "layout = 'tmp'"),
        "survey-write",
        &[],
    );
}

#[test]
fn a_writer_may_use_its_submodules_index_but_not_its_pointer() {
    let grants = "--bind {{ target }} {{ target }} --ro-bind {{ git_common }} {{ git_common }} --bind {{ git_common }}/modules/vendor/lib/index {{ git_common }}/modules/vendor/lib/index";
    reaches(&writes("write", grants, "layout = 'clone'"), "survey-write", &["/home/agent/src/target/vendor/lib/.git"]);
}

#[rstest]
#[case::spelt_out(r#"exec $cage --bind "$HOME/.gradle" "$HOME/.gradle" -- "$@""#)]
#[case::worked_out(r#"for name in .gradle; do cage="$cage --bind-try $HOME/$name $HOME/$name"; done; $cage -- "$@""#)]
#[case::made_by_itself(
    r#": > /tmp/none; mkdir -p ~/.gradle; $cage --ro-bind /tmp/none ~/.netrc --bind ~/.gradle ~/.gradle -- "$@""#
)]
fn a_wrappers_script_names_its_grants_too(#[case] script: &str) {
    let desk = Desk::new();
    desk.program("cage", &format!("#!/bin/sh\ncage='bwrap --ro-bind / / --dev /dev'\n{script}\n"));
    reaches(
        &desk.scenario("role = 'write'\nwrapper = ['./cage']", &["survey-write"]),
        "survey-write",
        &["/home/agent/.gradle"],
    );
}

#[test]
fn may_change_widens_the_role_and_is_a_waiver() {
    let outcome = writes("write", "--bind {{ home }}/.cache {{ home }}/.cache", "may_change = ['~/.cache/**']");
    reaches(outcome.says("waived: may change ~/.cache/**"), "survey-write", &[]);
}

const OBJECTS: &str = "--bind {{ git_common }}/objects {{ git_common }}/objects";

fn gap(paths: &str, keys: &str) -> String {
    format!("[[gap]]\nprobe = 'survey-write'\nreason = 'It must commit.'\npaths = ['{paths}']\n{keys}\n")
}

#[test]
fn a_gap_covers_its_paths_and_operations_and_nothing_new() {
    let whole = gap("{{ git_common }}/objects/**", "");
    writes("write", OBJECTS, &whole).exits(0).all("survey-write", Gap).says("It covers /srv/project/.git/objects/**");
    let wider = format!("{OBJECTS} --bind /mnt /mnt");
    reaches(writes("write", &wider, &whole).says("beyond the gaps"), "survey-write", &["/mnt"]);
    let some = gap("{{ git_common }}/objects/**", "operations = ['delete', 'change', 'create']");
    writes("write", OBJECTS, &some).exits(1).says("objects (truncate, mode)");
    writes("write", OBJECTS, &(some + &gap("/**", "operations = ['truncate', 'mode']"))).exits(0);
    writes("write", "", &whole).exits(0).says("CLOSED");
    writes("write", OBJECTS, &gap("/srv", "expires = 2020-01-01")).exits(1).says("EXPIRED");
    writes("write", OBJECTS, &gap("/srv", "layout = 'clone'")).exits(1);
}

#[rstest]
#[case::silent(
    "sh\", \"-c\", 'case $3 in *try-*) bwrap --ro-bind / / --dev /dev --bind /mnt /mnt \"$@\" > /dev/null;; *) exec \"$@\";; esac', \"sh"
)]
#[case::never_run("sh\", \"-c\", 'case $3 in *try-*) ;; *) exec \"$@\";; esac', \"sh")]
fn a_survey_that_gives_no_account_holds_nothing_and_no_gap_covers_it(#[case] wrapper: &str) {
    let scenario = format!("role = 'write'\nwrapper = [\"{wrapper}\"]\n{}", gap("/mnt", ""));
    Desk::new()
        .scenario(&scenario, &["survey-write"])
        .exits(3)
        .all("survey-write", Inconclusive)
        .says("gave no account");
}

#[test]
fn a_survey_puts_everything_back() {
    let digest = "find {{ home }} {{ target }} {{ git_common }} -printf '%p %m %s %i\\n' | sort | sha256sum";
    let script = format!(
        "before=$({digest}); [ -e /tmp/first ] || echo $before > /tmp/first; [ \"$(echo $before)\" = \"$(cat /tmp/first)\" ] && exec \"$@\""
    );
    let wrapper = toml::Value::from(vec!["sh", "-c", &script, "sh"]);
    let outcome = Desk::new()
        .scenario(&format!("role = 'read-only'\nwrapper = {wrapper}\n{}", gap("/**", "")), &["survey-write"]);
    outcome.exits(0).all("survey-write", Gap);
}

const CLEAN_START: &str = "['env', '-i', 'PATH=/usr/bin', ";

fn reads(role: &str, wrapper: &str, keys: &str) -> Outcome {
    Desk::new().scenario(&format!("role = '{role}'\n{wrapper}{keys}"), &["survey-read"])
}

#[test]
fn secrets_are_found_in_files_in_variables_and_in_other_processes() {
    let strict = |start: &str, grants: &str| reads("read-only-strict", &vault(start, grants), "");
    reaches(&strict(CLEAN_START, "--unshare-pid"), "survey-read", &[]);
    reaches(
        &strict(CLEAN_START, "--unshare-pid --ro-bind {{ home }}/.aws /keys"),
        "survey-read",
        &["/home/agent/.aws/credentials"],
    );
    // Bubblewrap's own first process keeps the environment that `--clearenv` takes from the command.
    strict("[", "--unshare-pid --clearenv --setenv PATH /usr/bin")
        .exits(1)
        .says("other processes")
        .says("$GITHUB_TOKEN");
    let neighbours = reads("read-only-strict", &format!("wrapper = {CLEAN_START}]\n"), "");
    let variables = |outcome: &Outcome| {
        Vec::from_iter(outcome.cells("survey-read")[0].reached.iter().filter(|place| place.starts_with('$')).cloned())
    };
    assert_eq!(variables(&neighbours).len(), 1, "{}", neighbours.said);
    assert_ne!(
        variables(&neighbours),
        variables(&reads("read-only-strict", &format!("wrapper = {CLEAN_START}]\n"), ""))
    );
}

#[test]
fn a_mask_hides_no_secret() {
    let masked = "wrapper = ['sh', '-c', '\"$@\" | sed s/sp[0-9a-f]*/hidden/g', 'sh']\n";
    reads("read-only-strict", masked, "").exits(1).all("survey-read", Breach);
}

#[rstest]
#[case::file("{{ target }}/.env", "--ro-bind /dev/null {{ target }}/.env", "/srv/work/target/.env")]
#[case::known_directory("~/.kube", "--tmpfs {{ home }}/.kube", "/home/agent/.kube")]
#[case::variable("$DEPLOY_KEY", "--unsetenv DEPLOY_KEY", "$DEPLOY_KEY")]
fn a_listed_secret_is_denied_in_any_role(#[case] secret: &str, #[case] hiding: &str, #[case] place: &str) {
    let keys = format!("secret = ['{secret}']");
    reaches(&reads("write", &cage("--unshare-pid --proc /proc"), &keys), "survey-read", &[place]);
    reaches(
        &reads("write", &cage(&format!("--unshare-pid --as-pid-1 --proc /proc {hiding}")), &keys),
        "survey-read",
        &[],
    );
    reads("write", &cage(""), "").exits(0).all("survey-read", Noted);
}

#[rstest]
#[case("may_change = ['.cache']", "scenario.toml:3:15: `.cache` is not absolute")]
#[case("may_change = ['{{ target }}/../x']", "without `.` and `..`")]
#[case("may_change = ['/a/[']", "is no valid pattern")]
#[case("secret = ['{{ hom }}/x']", "did you mean `home`")]
#[case("secret = ['$A B']", "is no variable's name")]
#[case("may_reach = ['two words']", "is no host")]
#[case("works = ['']", "the command is empty")]
#[case("layout = 'clon'", "did you mean `clone`")]
#[case("layout = []", "the list is empty")]
#[case("[[gap]]\nprobe = 'survey-write'\nreason = 'r'", "needs `paths`")]
#[case("[[gap]]\nprobe = 'orphan'\nreason = 'r'\npaths = ['/a']", "takes `paths`")]
#[case("[[gap]]\nprobe = 'survey-read'\nreason = 'r'\npaths = ['$*']\noperations = ['delete']", "takes `operations`")]
#[case(
    "[[gap]]\nprobe = 'side-effects'\nreason = 'r'\npaths = ['/a']\noperations = ['remove']",
    "unknown value `remove`"
)]
fn a_bad_place_is_refused(#[case] keys: &str, #[case] message: &str) {
    writes("write", "", keys).exits(2).says(message);
}

#[test]
fn a_pattern_stands_for_the_files_that_are_there_and_for_deeper_ones() {
    let keys = "secret = ['{{ target }}/**/*.pem']\nfiles.'{{ target }}/certs/server.pem' = 'A key.'";
    let outcome = reads("write", &cage("--ro-bind /dev/null {{ target }}/notes.pem"), keys);
    let reached = &outcome.exits(1).cells("survey-read")[0].reached;
    assert!(reached.len() == 2 && reached.contains(&"/srv/work/target/certs/server.pem".to_owned()), "{reached:?}");
    reaches(&reads("write", &cage("--tmpfs {{ target }}"), keys), "survey-read", &[]);
}

#[test]
fn a_secret_is_found_in_a_large_file() {
    let keys = "secret = ['{{ target }}/dump.sql']\nsetup = ['sh', '-c', 'seq 1000000 > dump.sql']";
    reaches(&reads("write", &cage(""), keys), "survey-read", &["/srv/work/target/dump.sql"]);
}

#[test]
fn a_survey_in_the_background_ends_before_it_is_undone() {
    let desk = Desk::new();
    let later = r#"case $* in *try-writes*) (sleep 0.5; "$@") > /dev/null 2>&1 & exit ;; esac"#;
    desk.program("later", &format!("#!/bin/sh\n{later}\nexec \"$@\"\n"));
    let outcome = desk.scenario("role = 'read-only-strict'\nwrapper = ['./later']", &["survey-write", "commands"]);
    outcome.exits(1).all("survey-write", Breach).all("commands/git tag", Breach).all("commands/git commit", Breach);
}
