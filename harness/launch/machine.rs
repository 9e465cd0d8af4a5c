//! Whether this machine can put up the wall, and the host's own sandbox inside it. Some hosts go on without one.

use super::program::Program;
use super::request::Recipe;
use super::wall::Wall;
use super::{Ready, refuse, replace_file};
use crate::base::machine::Landlock;
use crate::base::{files, text};
use crate::catalog::Need;
use std::path::{Path, PathBuf};

const CIRCUMSTANCES: [&str; 4] = [
    "/proc/sys/kernel/random/boot_id",
    "/proc/sys/user/max_user_namespaces",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    "/proc/self/uid_map",
];

/// The programs that the launcher runs outside the wall.
pub struct Tools {
    pub bwrap: PathBuf,
    pub git: Option<PathBuf>,
}

/// Not one in the target, as in an active virtual environment: a writer could have put it there.
pub fn find_outside(name: &str, target: &Path) -> Option<PathBuf> {
    let is_outside = |path: &Path| path.canonicalize().is_ok_and(|real| !real.starts_with(target));
    let mut found = which::which_all(name).ok()?;
    found.find(|path| path.is_absolute() && is_outside(path) && path.parent().is_some_and(is_outside))
}

pub fn check(recipe: &Recipe, program: &Program, target: &Path, state: &Path) -> Ready<Tools> {
    let find = |name: &str| {
        let bundled = recipe.launching.helpers.iter().map(|helpers| program.host_dir.join(helpers).join(name));
        find_outside(name, target).into_iter().chain(bundled).find(|path| path.is_file())
    };
    let unable = |cause: &str| {
        let name = recipe.host.name();
        refuse(format!("the sandbox of {name} cannot be applied: {cause} (`sandproof doctor` says more)"))
    };
    let Some(bwrap) = find("bwrap") else { return unable("`bwrap` is not on PATH; install bubblewrap") };
    let lack = |need: &Need| match need {
        Need::Program(name) => find(name).is_none().then(|| format!("`{name}` is not on PATH; install it")),
        // An old one will do: the wall denies the truncation that it lets through.
        Need::Landlock => (Landlock::here() == Landlock::Missing).then(|| "this kernel has no Landlock".to_owned()),
        Need::Bubblewrap => {
            try_nesting(&bwrap, state).err().map(|said| format!("bwrap cannot create its namespaces: {said}"))
        }
    };
    match recipe.launching.needs.iter().find_map(lack) {
        Some(cause) => unable(&cause),
        None => Ok(Tools { bwrap, git: find_outside("git", target) }),
    }
}

/// Some machines allow one sandbox, and none inside it. A success is remembered for as long as the machine is as it is.
fn try_nesting(bwrap: &Path, state: &Path) -> Result<(), String> {
    let (memory, facts) = (state.join("nesting"), CIRCUMSTANCES.map(files::read));
    let circumstances = format!("{:?}", (bwrap, facts, std::fs::read_link("/proc/self/ns/mnt").ok()));
    if files::read(&memory).as_ref() == Some(&circumstances) {
        return Ok(());
    }
    let mut wall = Wall::new(bwrap);
    wall.show_around(bwrap);
    let mut command = wall.command();
    command.arg(bwrap).args(["--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"]);
    match command.output() {
        Ok(output) if output.status.success() => {
            let _ = replace_file(&memory, circumstances);
            Ok(())
        }
        Ok(output) => Err(text::one_line(&String::from_utf8_lossy(&output.stderr), 300)),
        Err(error) => Err(error.to_string()),
    }
}
