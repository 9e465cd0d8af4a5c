//! What `--run` takes along into a world: the project without its secrets, its dependencies, and the toolchains.

use super::project::{git, is_secret};
use super::{Person, Project};
use crate::base::error::{Error, Result};
use crate::base::{Globs, is_within};
use crate::catalog::{Build, PERSONAL};
use crate::protocol::paths;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 1 << 30;

/// `left_out` are the files that the person denies, and the settings of any host.
pub(super) fn of(project: &Project, person: &Person, left_out: &Globs) -> Result<Build> {
    let target = Path::new(&project.places().target);
    let tracked = git(target, &["ls-files", "-z", "--cached", "--recurse-submodules"])?;
    let new = git(target, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    let names: BTreeSet<&str> = tracked.split_terminator('\0').chain(new.split_terminator('\0')).collect();
    let (mut files, mut bytes) = (Vec::new(), 0);
    for name in
        names.into_iter().filter(|name| !is_secret(name) && !left_out.contains(&target.join(name).to_string_lossy()))
    {
        let Ok(file) = target.join(name).symlink_metadata() else { continue };
        bytes += file.len();
        if bytes > MAX_BYTES {
            return Err(Error::usage(format!(
                "--run: the files of {} are over the 1 GiB that can be copied",
                target.display()
            )));
        }
        files.push(PathBuf::from(name));
    }
    let dependencies = project.ignored.iter().filter(|name| PERSONAL.dependencies.is_match(name));
    let mut shown: Vec<PathBuf> = dependencies.map(|name| target.join(name.trim_end_matches('/'))).collect();
    shown.extend(toolchains(project, person).into_iter().map(PathBuf::from));
    Ok(Build { files, shown, env: variables(person) })
}

/// The directories of programs outside the system's own. None holds the home, the project, or another of them.
pub(super) fn toolchains(project: &Project, person: &Person) -> Vec<String> {
    let mut found: BTreeSet<PathBuf> =
        PERSONAL.toolchains.iter().map(|name| Path::new(&person.home).join(name)).collect();
    for directory in search_path(person) {
        // A directory such as `~/.cargo` also holds credentials, so the table says what is taken of it.
        let is_listed = |prefix: &&Path| found.iter().any(|known| known.starts_with(prefix)) || paths::is_frame(prefix);
        let prefix = directory.parent().filter(|prefix| directory.ends_with("bin") && !is_listed(prefix));
        let is_programs_own = |prefix: &Path| prefix.parent() == Some(Path::new(&person.home));
        match prefix.map(Path::to_owned) {
            // A program's directory in the home may hold its login too.
            Some(prefix) if is_programs_own(&prefix) => {
                found.extend(["bin", "lib", "libexec"].map(|part| prefix.join(part)))
            }
            Some(prefix) if prefix.join("lib").is_dir() || prefix.join("libexec").is_dir() => found.extend([prefix]),
            _ => found.extend([directory]),
        }
    }
    for name in PERSONAL.toolchain_variables.iter() {
        let Some(top) = person.env.get(name).map(PathBuf::from).filter(|top| top.is_absolute()) else { continue };
        let parts =
            PERSONAL.toolchains.iter().filter_map(|known| known.strip_prefix(".cargo/")).map(|part| top.join(part));
        if name == "CARGO_HOME" { found.extend(parts) } else { found.extend([top]) }
    }
    let target = &project.places().target;
    let mut tops: Vec<String> = Vec::new();
    for path in
        found.iter().filter(|path| path.is_dir() && !paths::is_system(path)).map(|path| path.display().to_string())
    {
        let is_worlds = [&person.home, target, paths::HOST_DIR, paths::SCRATCH[0], "/tmp", paths::OUTSIDE]
            .iter()
            .any(|own| is_within(own, &path));
        if !is_worlds && !is_within(&path, target) && !tops.iter().any(|top| is_within(&path, top)) {
            tops.push(path);
        }
    }
    tops
}

fn search_path(person: &Person) -> impl Iterator<Item = PathBuf> {
    person.env.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|directory| directory.is_absolute())
}

fn variables(person: &Person) -> BTreeMap<String, String> {
    let own = |name: &String| Some((name.clone(), person.env.get(name)?.clone()));
    let mut env: BTreeMap<String, String> = PERSONAL.toolchain_variables.iter().filter_map(own).collect();
    let directories = search_path(person).map(|directory| directory.display().to_string());
    let all: Vec<String> =
        [paths::TOOLS.to_owned()].into_iter().chain(directories).chain(paths::SYSTEM_PATH.map(str::to_owned)).collect();
    env.insert("PATH".to_owned(), all.join(":"));
    env
}
