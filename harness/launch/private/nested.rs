//! Each `.git` among the working files. Git enters such a directory by itself, and obeys the settings that it finds.

use super::copy::{Copy, Stamp, copy_tree};
use crate::base::{digest, files};
use crate::launch::git::{self, Git, setting};
use crate::launch::repository::Repository;
use crate::launch::wall::Wall;
use crate::launch::{OnFile, Record, remove_tree};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What `git init` and `git clone` set. None of these names a program, but for an address with a helper.
const HARMLESS: [&str; 14] = [
    "core.repositoryformatversion",
    "core.filemode",
    "core.bare",
    "core.logallrefupdates",
    "extensions.objectformat",
    "extensions.refstorage",
    "remote.*.url",
    "remote.*.fetch",
    "branch.*.remote",
    "branch.*.merge",
    "submodule.*.url",
    "submodule.*.active",
    "user.name",
    "user.email",
];
/// Beside `config`, these steer git.
const STEERING: [&str; 5] = ["hooks", "config.worktree", "commondir", "rebase-merge", "modules"];

#[derive(PartialEq, Serialize, Deserialize)]
enum Identity {
    /// By its inode.
    Directory(u64),
    Pointer(Stamp),
}

impl Identity {
    fn of(found: &fs::Metadata) -> Self {
        if found.is_dir() { Self::Directory(found.ino()) } else { Self::Pointer(Stamp::of(found)) }
    }
}

/// Those that were there at the start.
#[derive(Serialize, Deserialize)]
pub struct Nested {
    target: PathBuf,
    known: Vec<(PathBuf, Identity)>,
}

/// `trusts_links` says that a directory with two links has no directory in it, which saves listing most files.
fn find_below(directory: &Path, trusts_links: bool) -> Vec<(PathBuf, Identity)> {
    let own = directory.join(".git");
    let own = own.symlink_metadata().ok().map(|found| (own, Identity::of(&found)));
    if trusts_links && directory.metadata().is_ok_and(|found| found.nlink() == 2) {
        return Vec::from_iter(own);
    }
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let is_searched =
        |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git";
    let inner: Vec<PathBuf> = entries.filter(is_searched).map(|entry| entry.path()).collect();
    let below: Vec<_> = inner.par_iter().flat_map(|inner| find_below(inner, trusts_links)).collect();
    own.into_iter().chain(below).collect()
}

impl Nested {
    pub fn find(target: &Path) -> Self {
        let trusts_links = target.metadata().is_ok_and(|found| found.nlink() > 2);
        Self { target: target.to_owned(), known: find_below(target, trusts_links) }
    }

    fn checkouts(&self) -> impl Iterator<Item = (&PathBuf, Option<Repository>)> {
        self.known.iter().map(|(path, _)| {
            let top = path.parent().filter(|top| *top != self.target);
            (path, top.and_then(|top| Repository::around(top).ok()?.filter(|found| found.target == top)))
        })
    }

    /// Those that get a private copy: submodules, and clones that lie here.
    pub fn repositories(&self) -> Vec<Repository> {
        let found = self.checkouts().filter_map(|(_, repository)| repository);
        found.filter(|found| found.admin == found.common && found.admit_writer().is_ok()).collect()
    }

    pub fn protect(&self, wall: &mut Wall, copied: &[Repository]) {
        for (path, repository) in self.checkouts() {
            match repository {
                // A linked worktree is someone else's work.
                Some(found) if found.admin != found.common => wall.protect(&found.target),
                _ if path.is_symlink() => {}
                Some(found) if path.is_dir() && copied.iter().any(|one| one.target == found.target) => {}
                _ if path.is_dir() && path.parent() == Some(&self.target) => {}
                _ => wall.protect(path),
            }
        }
    }

    /// Takes the settings and hooks out of each that is new, and leaves its commits.
    pub fn settle_new(&self, git: &Git, copies: &[Copy], record: &mut Record) -> Result<(), String> {
        let now = Self::find(&self.target).known;
        // A directory is the same wherever it is moved. A pointer then leads elsewhere.
        let is_new = |(path, identity): &&(PathBuf, Identity)| {
            let is_directory = matches!(identity, Identity::Directory(_));
            !self.known.iter().any(|known| known.1 == *identity && (is_directory || known.0 == *path))
        };
        let settle = |(path, identity): &(PathBuf, Identity)| match identity {
            Identity::Directory(_) => disarm(path, None, git, record),
            Identity::Pointer(_) => self.settle_pointer(path, git, copies, record),
        };
        now.iter().filter(is_new).map(settle).fold(Ok(()), Result::and)
    }

    fn settle_pointer(&self, pointer: &Path, git: &Git, copies: &[Copy], record: &mut Record) -> Result<(), String> {
        let top = pointer.parent().expect("it has a directory");
        let text = files::read(pointer).filter(|_| !pointer.is_symlink()).unwrap_or_default();
        let Some(named) = text.strip_prefix("gitdir: ").map(|named| top.join(named.trim_end())) else {
            return set_aside(pointer, record);
        };
        let place = super::steering::resolved(&named, 0);
        let is_users = place.join("HEAD").is_file() && copies.iter().any(|copy| place.starts_with(&copy.real.common));
        match made_in_copy(&place, copies) {
            Some(made) if !place.exists() => adopt(&made, &place, top, git, record),
            Some(made) => Err(format!("{} exists already, so it cannot take {}", place.display(), made.display())),
            None if is_users => Ok(()),
            None => set_aside(pointer, record),
        }
    }
}

/// The git directory of a submodule that stands at `place` behind the wall, if the writer has made it.
fn made_in_copy(place: &Path, copies: &[Copy]) -> Option<PathBuf> {
    let mut found = copies.iter().filter_map(|copy| {
        let inside = place.strip_prefix(copy.real.admin.join("modules")).ok()?;
        Some(copy.admin().join("modules").join(inside))
    });
    found.find(|made| made.join("HEAD").is_file())
}

/// It appears whole, and without the writer's settings.
fn adopt(made: &Path, place: &Path, checkout: &Path, git: &Git, record: &mut Record) -> Result<(), String> {
    let staged = place.with_file_name(format!(".{}", digest::random_word()));
    let mut own = Record { discarded: Vec::new(), ..record.clone() };
    let outcome = copy_tree(made, &staged)
        .and_then(|()| remove_tree(&staged.join("modules")))
        .and_then(|()| disarm(&staged, Some(checkout), git, &mut own))
        .and_then(|()| fs::rename(&staged, place).on("create", place));
    let (staged_text, place_text) = (staged.display().to_string(), place.display().to_string());
    own.discarded.iter().for_each(|path| record.discard(path.replace(&staged_text, &place_text)));
    outcome.and(remove_tree(&staged))?;
    // Once it is in place, a second try must not take it for a conflict.
    fs::remove_file(made.join("HEAD")).on("remove", made)
}

fn set_aside(path: &Path, record: &mut Record) -> Result<(), String> {
    record.discard(path.display());
    let aside = path.with_added_extension(format!("discarded-{}", &digest::random_word()[2..8]));
    fs::rename(path, aside).on("rename", path)
}

fn disarm(directory: &Path, checkout: Option<&Path>, git: &Git, record: &mut Record) -> Result<(), String> {
    let is_sample = |entry: fs::DirEntry| entry.path().extension().is_some_and(|ending| ending == "sample");
    let has_only_samples =
        |path: &Path| !path.is_symlink() && path.read_dir().is_ok_and(|all| all.flatten().all(is_sample));
    for path in STEERING.map(|name| directory.join(name)) {
        if path.symlink_metadata().is_ok() && !has_only_samples(&path) {
            set_aside(&path, record)?;
        }
    }
    let config = directory.join("config");
    let on_file = |words: &[&OsStr]| {
        let start = [OsStr::new("config"), OsStr::new("--file"), config.as_os_str()];
        git::output(&git.command(start.iter().chain(words)).stdin_null())
    };
    let is_plain = config.symlink_metadata().is_ok_and(|found| found.is_file());
    let listed = is_plain.then(|| on_file(&["--no-includes", "--list", "-z"].map(OsStr::new)).ok()).flatten();
    let entries = listed.iter().flat_map(|listed| listed.split(|byte| *byte == 0)).filter(|entry| !entry.is_empty());
    let is_harmless = |(key, value): &(String, String)| {
        HARMLESS.iter().any(|pattern| crate::base::fits(key, pattern)) && !value.contains("::")
    };
    let (harmless, mut others): (Vec<_>, Vec<_>) = entries.map(setting).partition(is_harmless);
    others.retain(|(key, _)| checkout.is_none() || key != "core.worktree");
    if config.symlink_metadata().is_ok() && (listed.is_none() || !others.is_empty()) {
        set_aside(&config, record)?;
        for (key, value) in &harmless {
            on_file(&["--add", "--", key, value].map(OsStr::new))?;
        }
    }
    let set_checkout =
        |top: &Path| on_file(&[OsStr::new("--replace-all"), OsStr::new("core.worktree"), top.as_os_str()]);
    checkout.map(set_checkout).transpose().map(drop)
}
