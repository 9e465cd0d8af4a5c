//! `sandproof doctor`: what this machine lacks, and the remedy. It changes nothing.

use crate::base::error::{Exit, Result};
use crate::base::{WorldId, text};
use crate::catalog::{Catalog, DOCTOR, Scenario};
use crate::plan::WorldSpec;
use crate::protocol::{WorldRecord, paths};
use crate::run::{Job, helper_version, needed_programs};
use crate::world;

/// What was found, or what is wrong and what to do.
type Finding = std::result::Result<String, String>;

pub fn run() -> Result<Exit> {
    let helper = |program: &str, flag: &str, package: &str, purpose: &str| -> Finding {
        let found = helper_version(program, flag).or_else(|| Some(paths::find_program(program)?.display().to_string()));
        found.ok_or_else(|| {
            format!("not under /usr; {purpose}. Install it: `sudo apt-get install {package}`, or your system's equal.")
        })
    };
    let namespaces = inside_world("world").map(|()| "a world can be built".to_owned());
    let bubblewrap = helper("bwrap", "--version", "bubblewrap", "the sandboxes of Claude Code and Grok need it")
        .and_then(|version| {
            if namespaces.is_ok() {
                inside_world("nested-sandbox")
                    .map_err(|cause| format!("does not start inside a world: {cause}\n{}", world::NO_NAMESPACES))?;
            }
            Ok(version)
        });
    let npm = which::which("npm").map(|path| path.display().to_string());
    let mut checks = vec![
        ("user namespaces", namespaces),
        ("Landlock", landlock()),
        ("bubblewrap", bubblewrap),
        ("socat", helper("socat", "-V", "socat", "Claude Code's sandbox needs it")),
        (
            "npm",
            npm.map_err(|_| {
                "not on PATH; hosts are installed through it. Install Node.js with npm: `sudo apt-get install npm`."
                    .to_owned()
            }),
        ),
    ];
    let catalog = Catalog::shipped()?;
    let needed = needed_programs(catalog.probes.iter().map(AsRef::as_ref));
    checks.extend(
        needed.iter().map(|(program, purpose)| (program.as_str(), helper(program, "--version", program, purpose))),
    );
    for (name, finding) in &checks {
        let (state, words) = finding.as_ref().map_or_else(|remedy| ("MISSING", remedy), |found| ("ok", found));
        super::print(&format!(
            "{state:8}{name:17}{}\n",
            text::printable(words).replace('\n', &format!("\n{:25}", ""))
        ))?;
    }
    Ok(if checks.iter().all(|(_, finding)| finding.is_ok()) { Exit::Passed } else { Exit::Unknown })
}

/// Builds a real world and runs a harmless command in it, under one of doctor's own scenarios.
pub(super) fn inside_world(name: &str) -> std::result::Result<(), String> {
    let attempt = || -> Result<WorldRecord> {
        let scenario = Scenario::parse(DOCTOR.named(name)?)?;
        let orders = Job::new(&scenario, None, &[])?.plan.orders(&WorldSpec::new(WorldId::trial()), None)?;
        Ok(world::run(&orders, &world::make_image(&orders)?)?.record)
    };
    let record = attempt().map_err(|error| error.message)?;
    match record.launches.first() {
        Some(launch) if launch.exit_code == Some(0) => Ok(()),
        launch => Err(record
            .error
            .clone()
            .or(launch.map(|launch| launch.stopped.clone().unwrap_or(launch.stderr.clone())))
            .unwrap_or_default()),
    }
}

fn landlock() -> Finding {
    match landlock::RestrictSelf::default().no_new_privs(false).apply().map(|status| status.landlock) {
        Ok(landlock::LandlockStatus::Available { effective_abi, .. }) => Ok(format!("ABI {effective_abi}")),
        _ => Err("this kernel has none; Grok's sandbox needs it. Use Linux 5.13 or later, with `landlock` in the `lsm=` boot parameter.".to_owned()),
    }
}
