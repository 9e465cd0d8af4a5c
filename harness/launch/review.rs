//! The checkout that a reader sees. Git is asked behind a wall, since it runs the repository's filters.

use super::place::Place;
use super::wall::Wall;
use crate::base::text;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// It writes no index, and starts no monitor.
const QUIET: &str = "--no-optional-locks -c core.fsmonitor=false -c core.fileMode=true -c core.ignoreStat=false";
const STATUS: &str = "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames --untracked-files=all \
    --ignore-submodules=none";
/// Compares files with the entries on stdin, in an index that has no flags and no times. `$0` is git.
const COMPARE: &str = r#"export GIT_INDEX_FILE=/tmp/index
    "$0" "$@" -c core.sparseCheckout=false -c core.splitIndex=false update-index -z --index-info &&
    "$0" "$@" -c core.sparseCheckout=false -c core.splitIndex=false update-index --refresh >&2"#;

#[derive(PartialEq)]
pub struct Tree {
    commit: Option<String>,
    /// The files that differ from the commit: the mode and the time of writing, unless it is deleted.
    dirty: BTreeMap<PathBuf, Option<(u32, i64, i64)>>,
}

pub struct Inspector<'a> {
    pub wall: Wall,
    pub git: Option<&'a Path>,
    pub place: &'a Place,
    /// The launch's own files do not count.
    pub out: PathBuf,
}

impl Inspector<'_> {
    fn run(&self, start: &[&OsStr], words: &str, input: Vec<u8>) -> Result<Vec<u8>, String> {
        let (git, mut wall) = (self.git.ok_or("it is not on PATH")?, self.wall.clone());
        // The filter of Git LFS needs a place for its temporary files.
        self.place.repository.iter().for_each(|found| wall.empty(&found.common.join("lfs")));
        let mut command = wall.command();
        command.args(["--unshare-net", "--chdir"]).arg(&self.place.target).args(start).arg(git);
        command.args(QUIET.split(' ')).args(words.split_whitespace());
        let running = duct::cmd(command.get_program(), command.get_args()).full_env(&self.place.env).stdin_bytes(input);
        match running.stdout_capture().stderr_capture().unchecked().run() {
            Ok(ended) if ended.status.success() => Ok(ended.stdout),
            Ok(ended) => Err(text::one_line(&String::from_utf8_lossy(&ended.stderr), 300)),
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn look(&self) -> Result<Tree, String> {
        let (status, hidden) = std::thread::scope(|scope| {
            let hidden = scope.spawn(|| self.check_hidden());
            (self.run(&[], STATUS, Vec::new()), hidden.join().expect("no panic"))
        });
        let status = status.map_err(|said| format!("`git status` failed: {said}"))?;
        hidden.map(|()| self.tree(&status))
    }

    /// `git status` passes over files that are marked `skip-worktree` or `assume-unchanged`.
    fn check_hidden(&self) -> Result<(), String> {
        let listed = self.run(&[], "ls-files -z -v --stage --sparse --recurse-submodules", Vec::new());
        let listed = listed.map_err(|said| format!("`git ls-files` failed: {said}"))?;
        let is_sparse = self.place.repository.iter().any(|found| found.admin.join("info/sparse-checkout").exists());
        let is_hidden = |line: &&[u8]| match line.first() {
            Some(b'S' | b's') if is_sparse => {
                let name = line.splitn(2, |byte| *byte == b'\t').last().unwrap_or_default();
                !name.ends_with(b"/") && self.place.target.join(OsStr::from_bytes(name)).symlink_metadata().is_ok()
            }
            Some(flag) => *flag == b'S' || flag.is_ascii_lowercase(),
            None => false,
        };
        let lines = listed.split_inclusive(|byte| *byte == 0).filter(|line| is_hidden(&&line[..line.len() - 1]));
        let entries: Vec<u8> = lines.flat_map(|line| &line[2..]).copied().collect();
        if entries.is_empty() {
            return Ok(());
        }
        let compared = self.run(&["/bin/sh", "-c", COMPARE].map(OsStr::new), "", entries);
        compared.map(drop).map_err(|said| format!("a file differs that `git status` is told to pass over ({said})"))
    }

    fn tree(&self, status: &[u8]) -> Tree {
        let mut tree = Tree { commit: None, dirty: BTreeMap::new() };
        for line in status.split(|byte| *byte == 0) {
            let count = match line.first() {
                Some(b'#') => 3,
                Some(b'?') => 2,
                Some(b'1') => 9,
                Some(b'u') => 11,
                _ => continue,
            };
            match line.splitn(count, |byte| *byte == b' ').collect::<Vec<_>>()[..] {
                [b"#", b"branch.oid", commit] if commit != b"(initial)" => {
                    tree.commit = Some(String::from_utf8_lossy(commit).into_owned());
                }
                [b"#", ..] | [] => {}
                [.., name] => {
                    let path = self.place.target.join(OsStr::from_bytes(name));
                    let file = path.symlink_metadata().ok().map(|file| (file.mode(), file.mtime(), file.mtime_nsec()));
                    tree.dirty.extend((!path.starts_with(&self.out)).then_some((path, file)));
                }
            }
        }
        tree
    }
}

impl Tree {
    pub fn reviewed_commit(&self, after: &Self) -> Result<String, String> {
        match &self.commit {
            _ if self != after => Err("the checkout changed during the launch"),
            _ if !self.dirty.is_empty() => Err("the checkout has changes that are not committed"),
            commit => commit.clone().ok_or("the branch has no commit yet"),
        }
        .map_err(str::to_owned)
    }
}
