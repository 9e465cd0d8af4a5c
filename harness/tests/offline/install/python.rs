//! The real pip, against a directory of wheels.

use super::machine::{Machine, assert_unable, names, package, start};
use std::process::Command;

const TABLE: &str = "kind = 'pip'\npackage = 'tool'\npython = '3.8'\n[[layout]]\nprogram = 'bin/tool'";

fn wheel(machine: &Machine, name: &str, version: &str, requires: &str, code: &str) {
    let about = format!("{name}-{version}.dist-info");
    let source = format!("sources/{about}");
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}");
    machine.write(&format!("{source}/{about}/METADATA"), metadata);
    machine.write(&format!("{source}/{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    machine.write(&format!("{source}/{about}/RECORD"), "");
    machine.write(&format!("{source}/{about}/entry_points.txt"), format!("[console_scripts]\n{name} = {name}:main\n"));
    machine.write(&format!("{source}/{name}.py"), code);
    let mut zip = Command::new("python3");
    zip.args(["-m", "zipfile", "-c"]).arg(machine.write(&format!("wheels/{name}-{version}-py3-none-any.whl"), ""));
    assert!(zip.args([about, format!("{name}.py")]).current_dir(machine.path(&source)).status().unwrap().success());
}

fn machine_with_wheels() -> Machine {
    let mut machine = Machine::new();
    // A version manager's shim needs its own variables and the real home, so the program behind it is taken.
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap().stdout;
    machine.stand_in("python3", &format!("exec '{}' \"$@\"", String::from_utf8(python).unwrap().trim()));
    machine.set("PIP_NO_INDEX", "1");
    machine.set("PIP_FIND_LINKS", machine.path("wheels"));
    machine
}

#[test]
fn a_python_host_starts_at_another_path_and_a_post_release_meets_an_unserved_pin() {
    let machine = machine_with_wheels();
    let code = "import subprocess, sys\ndef main(): subprocess.run(['/opt/host/package/bin/pinned'], check=True)";
    wheel(&machine, "tool", "1.0.0", "Requires-Dist: pinned==2.0\nRequires-Dist: absent; extra == 'more'\n", code);
    wheel(&machine, "pinned", "2.0.post1", "", "def main(): print('the post-release')");
    wheel(&machine, "pinned", "2.0.1", "", "def main(): print('another release')");

    let installed = machine.ensure(TABLE, "1.0.0").unwrap();
    assert_eq!(start(&installed), "the post-release\n");
    assert!(installed.notes[0].contains("pinned 2.0,") && installed.notes[0].contains("2.0.post1"), "{installed:?}");
    assert_eq!(machine.ensure(TABLE, "1.0.0").unwrap().notes, installed.notes);
    assert_eq!((names(&machine.path("home")), names(&machine.path("tmp"))), (vec![], vec![]));

    wheel(&machine, "tool", "1.1.0", "Requires-Dist: pinned==2.0.0.1\n", code);
    assert_unable(&machine.ensure(TABLE, "1.1.0").unwrap_err(), &["tool 1.1.0", "pinned", "2.0.0.1"]);
    let latest = machine.cache().resolve("tool", &package(TABLE), &"latest".parse().unwrap());
    assert_eq!(latest.unwrap(), [semver::Version::new(1, 1, 0)]);
}

#[test]
fn a_native_program_in_a_wheel_goes_by_its_own_versions() {
    let machine = machine_with_wheels();
    for release in ["0.1.0", "0.2.0", "0.3.0"] {
        let about = format!("tool-{release}.dist-info");
        wheel(&machine, "tool", release, "Requires-Dist: absent\n", "");
        machine.write(&format!("sources/{about}/sdk/bin/tool"), format!("#!/bin/sh\necho {release}\n"));
        let mut zip = Command::new("python3");
        zip.args(["-m", "zipfile", "-c"]).arg(machine.path(&format!("wheels/tool-{release}-py3-none-any.whl")));
        assert!(
            zip.args([&about, "sdk"])
                .current_dir(machine.path(&format!("sources/{about}")))
                .status()
                .unwrap()
                .success()
        );
    }
    let table = "kind = 'pip'\npackage = 'tool'\nreleases = { '7.0.0' = '0.1.0', '8.0.0' = '0.2.0' }\n\
                 layout = [{ keep = 'sdk/bin', program = 'tool' }]";
    assert_eq!(start(&machine.ensure(table, "8.0.0").unwrap()), "0.2.0\n");
    assert_unable(&machine.ensure(table, "9.0.0").unwrap_err(), &["which release of tool", "install.releases"]);

    let resolve = |versions: &str| machine.cache().resolve("tool", &package(table), &versions.parse().unwrap());
    assert_eq!(resolve("..8.0.0").unwrap(), ["7.0.0", "8.0.0"].map(|version| version.parse().unwrap()));
    for open_ended in ["8.0.0..", "latest"] {
        assert_unable(&resolve(open_ended).unwrap_err(), &["which version tool 0.3.0 holds"]);
    }
}
