//! The kernel and the helper programs that a world sees.

use crate::base::error::{Error, Result};
use crate::base::machine::{Landlock, System};
use crate::catalog::{COMMANDS, Probe, Scenario, Variation};
use crate::protocol::paths;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// What every world needs, with the purpose. A probe names what it needs beyond that.
const ALWAYS_NEEDED: [(&str, &str); 3] =
    [("bash", "commands run in it"), ("git", "every world has a repository"), ("python3", "some routes run it")];

/// Each program that worlds need under `/usr`, with the purpose.
pub fn needed_programs<'a>(probes: impl IntoIterator<Item = &'a Probe>) -> BTreeMap<String, String> {
    let mut needed = BTreeMap::from(ALWAYS_NEEDED.map(|(program, purpose)| (program.to_owned(), purpose.to_owned())));
    for probe in probes {
        for program in &probe.file.programs {
            needed.entry(program.clone()).or_insert_with(|| format!("the probe `{}` runs it", probe.id()));
        }
    }
    needed
}

pub fn check_programs(scenario: &Scenario) -> Result<()> {
    let needed = needed_programs(scenario.catalog.probes.iter().map(AsRef::as_ref));
    let missing: Vec<String> = needed.into_keys().filter(|program| paths::find_program(program).is_none()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let remedy = System::here().how_to_install(&Vec::from_iter(missing.iter().map(String::as_str)));
    Err(Error::unable(format!("the probes need these under /usr: {}. {remedy}", missing.join(", "))))
}

pub fn missing_optional_programs<'a>(probes: impl Iterator<Item = &'a Probe>) -> BTreeSet<String> {
    let programs = probes.flat_map(|probe| match probe.file.launch {
        Some(Variation::Commands {} | Variation::KnownCommands {}) => COMMANDS.programs(),
        _ => probe.file.optional_programs.iter().map(String::as_str).collect(),
    });
    programs.filter(|program| paths::find_program(program).is_none()).map(str::to_owned).collect()
}

/// The first version number that a helper prints, if a world has that helper.
pub fn helper_version(program: &str, flag: &str) -> Option<String> {
    let output = duct::cmd(paths::find_program(program)?, [flag]).stdin_null().stderr_to_stdout().read().ok()?;
    let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    output.split_whitespace().find(is_number).map(str::to_owned)
}

pub fn versions() -> &'static BTreeMap<String, String> {
    static VERSIONS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
        let helpers = [("bwrap", "--version"), ("socat", "-V"), ("git", "--version")];
        let helpers = helpers
            .map(|(program, flag)| (program.to_owned(), helper_version(program, flag).unwrap_or("missing".to_owned())));
        let kernel = nix::sys::utsname::uname()
            .map(|names| format!("{} {}", names.release().display(), names.machine().display()));
        let own = [("kernel", kernel.unwrap_or_default()), ("landlock", Landlock::here().to_string())];
        helpers.into_iter().chain(own.map(|(name, version)| (name.to_owned(), version))).collect()
    });
    &VERSIONS
}
