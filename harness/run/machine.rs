//! The kernel and the helper programs that a world sees.

use crate::base::error::{Error, Result};
use crate::world::layout;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

/// What the fixture and the probes' commands need.
const NEEDED: [&str; 4] = ["bash", "git", "python3", "curl"];

/// A world has the machine's `/usr` and nothing of the user's `PATH`.
fn in_world(program: &str) -> Option<PathBuf> {
    which::which_in(program, Some(layout::SYSTEM_PATH.join(":")), "/").ok()
}

pub fn check_programs() -> Result<()> {
    let missing: Vec<&str> = NEEDED.into_iter().filter(|program| in_world(program).is_none()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::unable(format!(
        "the probes need these under /usr; install them with your package manager: {}",
        missing.join(", ")
    )))
}

/// The first version number that a helper prints, if a world has that helper.
pub fn helper_version(program: &str, flag: &str) -> Option<String> {
    let output = duct::cmd(in_world(program)?, [flag]).stdin_null().stderr_to_stdout().read().ok()?;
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
        helpers.into_iter().chain([("kernel".to_owned(), kernel.unwrap_or_default())]).collect()
    });
    &VERSIONS
}
