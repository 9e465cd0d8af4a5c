//! Working files that steer git outside the wall: hooks and settings that the repository's own settings lead to.

use super::copy::Copy;
use crate::launch::git::{Git, setting};
use crate::launch::repository::Repository;
use crate::launch::wall::Wall;
use crate::launch::{OnFile, Ready, refuse};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

/// It need not exist, and then a writer must not make it.
#[derive(Clone)]
pub struct Steering {
    path: PathBuf,
    is_directory: bool,
}

pub fn paths(git: &Git, repository: &Repository) -> Ready<Vec<Steering>> {
    let listed = git.within(repository).run("config --list --show-origin -z", [])?;
    let fields: Vec<&[u8]> = listed.split(|byte| *byte == 0).collect();
    let (mut files, mut hooks) = (Vec::new(), vec![repository.common.join("hooks")]);
    for [origin, entry] in fields.as_chunks().0 {
        let origin = PathBuf::from(String::from_utf8_lossy(origin).trim_start_matches("file:"));
        let (key, value) = setting(entry);
        let path = match value.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => PathBuf::from(&value),
        };
        match key.as_str() {
            _ if value.is_empty() => {}
            "core.hookspath" => hooks.push(repository.target.join(path)),
            "core.fsmonitor" if value.contains('/') => files.push(repository.target.join(path)),
            "lfs.storage" => {
                return refuse(format!("{} sets lfs.storage, where a writer cannot write; unset it", origin.display()));
            }
            key if key.starts_with("include") && key.ends_with(".path") => {
                files.push(origin.with_file_name("").join(path))
            }
            _ => {}
        }
        files.push(origin);
    }
    // Husky's hooks lie in `_`, and each runs the script of its name in the directory above.
    let above = hooks.iter().filter(|path| path.ends_with("_")).filter_map(|path| path.parent().map(Path::to_owned));
    hooks.splice(..0, above.collect::<Vec<_>>());
    let entries = hooks.iter().flat_map(fs::read_dir).flatten().flatten();
    files.extend(entries.map(|entry| entry.path()).filter(|path| path.is_symlink()));
    files.sort();
    files.dedup();
    let steering = |is_directory: bool| move |path: PathBuf| Steering { path: resolved(&path, 0), is_directory };
    Ok(hooks.into_iter().map(steering(true)).chain(files.into_iter().map(steering(false))).collect())
}

/// Where the path leads, also through links to what does not exist.
pub fn resolved(path: &Path, links: usize) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            part => real.push(part),
        }
        if let Some(link) = fs::read_link(&real).ok().filter(|_| links < 8) {
            real = resolved(&real.with_file_name("").join(link), links + 1);
        }
    }
    real
}

/// Gives what had to be made for that, the deepest first.
pub fn protect(all: &[Steering], copies: &[Copy], wall: &mut Wall) -> Ready<Vec<PathBuf>> {
    let target = &copies[0].real.target;
    let is_working_file =
        |path: &Path| path.starts_with(target) && !copies.iter().any(|copy| path.starts_with(&copy.real.common));
    let mut made = Vec::new();
    for Steering { path, is_directory } in all.iter().filter(|steering| is_working_file(&steering.path)) {
        if path == target {
            return refuse(format!("git runs hooks from the top of {}; give them a directory", target.display()));
        }
        let absent: Vec<PathBuf> = path.ancestors().take_while(|path| !path.exists()).map(Path::to_owned).collect();
        // `.git/hooks` leads nowhere in a linked worktree.
        if let Some(file) = path.ancestors().skip(1).find(|above| above.is_file()) {
            wall.protect_in(target, file);
            continue;
        }
        if !absent.is_empty() {
            let directory = if *is_directory { path } else { path.parent().unwrap_or(target) };
            fs::create_dir_all(directory).on("create", directory)?;
            if !is_directory {
                File::create_new(path).on("create", path)?;
                ignore(path, copies)?;
            }
            made.splice(..0, absent);
        }
        wall.protect_in(target, path);
    }
    Ok(made)
}

/// So that `git add -A` passes over it.
fn ignore(path: &Path, copies: &[Copy]) -> Result<(), String> {
    let innermost =
        copies.iter().filter(|copy| path.starts_with(&copy.real.target)).max_by_key(|copy| &copy.real.target);
    let Some(copy) = innermost.filter(|copy| !copy.root.join("info").is_symlink()) else { return Ok(()) };
    let (list, name) = (copy.root.join("info/exclude"), path.strip_prefix(&copy.real.target).expect("below"));
    let append = || {
        fs::create_dir_all(copy.root.join("info"))?;
        write!(File::options().append(true).create(true).open(&list)?, "\n/{}\n", name.display())
    };
    if list.is_symlink() { Ok(()) } else { append().on("write", &list) }
}
