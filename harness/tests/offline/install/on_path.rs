//! `installed`: the version of the user's own copy, which is never run.

use super::machine::{Machine, NATIVE, assert_unable, package};
use rstest::rstest;
use std::os::unix::fs::PermissionsExt;

const PIP: &str = "kind = 'pip'\npackage = 'my-tool'\npython = '3'\n[[layout]]\nprogram = 'bin/tool'";

const WHEEL: &str = "kind = 'pip'\npackage = 'sdk'\nreleases = { '7.0.0' = '0.1.0' }\nlayout = [{ keep = 'sdk/bin', program = 'tool' }]";

#[rstest]
#[case::wheel(WHEEL, "site/sdk/bin/tool", ("site/sdk-0.1.0.dist-info/METADATA", ""), "7.0.0")]
#[case::unknown_wheel(WHEEL, "site/sdk/bin/tool", ("site/sdk-0.2.0.dist-info/METADATA", ""), "")]
#[case::npm(NATIVE, "v20.1.0/tool/bin/cli.js", ("v20.1.0/tool/package.json", r#"{"name":"tool","version":"1.2.3"}"#), "1.2.3")]
#[case::platform(NATIVE, "p/tool", ("p/package.json", r#"{"name":"tool","version":"1.2.3-linux-x64"}"#), "1.2.3")]
#[case::other_package(NATIVE, "p/tool", ("p/package.json", r#"{"name":"toolbox","version":"1.2.3"}"#), "")]
#[case::pip(PIP, "venv/bin/tool", ("venv/lib/python3.12/site-packages/my_tool-3.0.3.dist-info/METADATA", ""), "3.0.3")]
#[case::versions(NATIVE, "share/tool/versions/2.1.3", ("other", ""), "2.1.3")]
#[case::file_name(NATIVE, ".tool/downloads/tool-1.0.5-beta.2-linux-x86_64", ("other", ""), "1.0.5-beta.2")]
#[case::nodes_version(NATIVE, "tool/.nvm/versions/node/v20.1.0/bin/tool", ("other", ""), "")]
fn reads_the_version_or_says_that_it_cannot(
    #[case] table: &str,
    #[case] program: &str,
    #[case] beside: (&str, &str),
    #[case] version: &str,
) {
    let machine = Machine::new();
    let program = machine.write(program, "#!/bin/sh\necho >\"$CALLS\"");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    machine.link("tool", &program);
    machine.write(beside.0, beside.1);
    let found = machine.cache().resolve("tool", &package(table), &"installed".parse().unwrap());
    match version {
        "" => assert_unable(&found.unwrap_err(), &["bin/tool", "name the version"]),
        _ => assert_eq!(found.unwrap(), [version.parse().unwrap()]),
    }
    assert_eq!(machine.calls(), 0);
}

#[test]
fn a_host_that_is_not_on_path_is_named() {
    let found = Machine::new().cache().resolve("tool", &package(NATIVE), &"installed".parse().unwrap());
    assert_unable(&found.unwrap_err(), &["no `tool` is on PATH"]);
}

#[rstest]
#[case::nothing_else(".other", "1.2.3")]
#[case::in_the_home(".tool", "1.0.5")]
fn the_program_that_the_node_launcher_prefers_gives_the_version(#[case] directory: &str, #[case] version: &str) {
    let prefers =
        r"prefers = { variable = 'TOOL_HOME', directory = '.tool', program = 'tool', version = 'is ([0-9.]+)' }";
    let machine = Machine::new();
    let launcher = machine.write("node_modules/tool/cli.js", "#!/bin/sh\n");
    std::fs::set_permissions(&launcher, std::fs::Permissions::from_mode(0o755)).unwrap();
    machine.link("tool", &launcher);
    machine.write("node_modules/tool/package.json", r#"{"name":"tool","version":"1.2.3"}"#);
    machine.write(&format!("home/{directory}/tool"), "\0\0This is 1.0.5\0");
    let found =
        machine.cache().resolve("tool", &package(&format!("{prefers}\n{NATIVE}")), &"installed".parse().unwrap());
    assert_eq!(found.unwrap(), [version.parse().unwrap()]);
}

#[test]
fn behind_a_front_lies_the_program_that_counts() {
    let machine = Machine::new();
    let front = machine.write("node_modules/front/cli.js", "#!/bin/sh\n");
    machine.write("node_modules/front/package.json", r#"{"name":"front","version":"0.2.0"}"#);
    machine.write("node_modules/tool/package.json", r#"{"name":"tool","version":"1.2.3"}"#);
    let (program, package) =
        (machine.write("node_modules/tool/bin/tool", ""), package(&format!("fronts = ['front']\n{NATIVE}")));
    assert_eq!(sandproof::install::installed_version(&front, &package), "1.2.3".parse().ok());
    assert_eq!(sandproof::install::unpacked(&front, &package).unwrap().program, program);
}
