//! The checkout that a reader sees, by `git status`.

use super::changed_mode;
use crate::base::text;
use crate::launch::place::Place;
use crate::launch::record::Damage;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// It writes no index, and starts no monitor. Nor does it enter a submodule, whose settings an earlier writer chose.
const STATUS: &str = "--no-optional-locks -c core.fsmonitor=false -c core.fileMode=true status --porcelain=v2 -z \
    --branch --no-ahead-behind --no-renames --untracked-files=all --ignore-submodules=dirty";

pub struct Tree {
    commit: Option<String>,
    /// The files that differ from the commit.
    dirty: BTreeMap<PathBuf, Dirty>,
}

#[derive(PartialEq)]
struct Dirty {
    /// The mode and the time of writing, unless it is deleted.
    file: Option<(u32, i64, i64)>,
    /// Whether the index has it as executable, where the file disagrees.
    was_executable: Option<bool>,
}

impl Tree {
    pub fn read(place: &Place, out: &Path) -> Result<Self, String> {
        let status = duct::cmd("git", STATUS.split_whitespace()).dir(&place.target).full_env(&place.env);
        let output = status.stdin_null().stdout_capture().stderr_capture().unchecked().run();
        let output = output.map_err(|error| format!("cannot run git: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "`git status` failed: {}",
                text::one_line(&String::from_utf8_lossy(&output.stderr), 300)
            ));
        }
        let mut tree = Self { commit: None, dirty: BTreeMap::new() };
        for line in output.stdout.split(|byte| *byte == 0) {
            let count = match line.first() {
                Some(b'#') => 3,
                Some(b'?') => 2,
                Some(b'1') => 9,
                Some(b'u') => 11,
                _ => continue,
            };
            let (name, was_executable) = match line.splitn(count, |byte| *byte == b' ').collect::<Vec<_>>()[..] {
                [b"#", b"branch.oid", commit] if commit != b"(initial)" => {
                    tree.commit = Some(String::from_utf8_lossy(commit).into_owned());
                    continue;
                }
                [b"#", ..] | [] => continue,
                [b"1", _, _, _, b"100644", b"100755", _, _, name] => (name, Some(false)),
                [b"1", _, _, _, b"100755", b"100644", _, _, name] => (name, Some(true)),
                [.., name] => (name, None),
            };
            let path = place.target.join(OsStr::from_bytes(name));
            if !path.starts_with(out) {
                let file = path.symlink_metadata().ok().map(|file| (file.mode(), file.mtime(), file.mtime_nsec()));
                tree.dirty.insert(path, Dirty { file, was_executable });
            }
        }
        Ok(tree)
    }

    pub fn changed_modes(&self, after: &Self) -> Vec<Damage> {
        let dirty_before = self.dirty.iter().filter_map(|(path, before)| {
            let ((old, ..), now) = before.file.zip(path.symlink_metadata().ok())?;
            let is_same_kind = (now.mode() ^ old) & libc::S_IFMT == 0;
            (is_same_kind && now.mode() != old).then(|| changed_mode(path, old, now.mode()))
        });
        let newly_dirty = after.dirty.iter().filter(|(path, _)| !self.dirty.contains_key(*path));
        let clean_before = newly_dirty.filter_map(|(path, now)| {
            let (was_executable, (mode, ..)) = now.was_executable.zip(now.file)?;
            Some(changed_mode(path, if was_executable { mode | ((mode & 0o444) >> 2) } else { mode & !0o111 }, mode))
        });
        dirty_before.chain(clean_before).collect()
    }

    pub fn reviewed_commit(&self, after: &Self) -> Result<String, String> {
        match &self.commit {
            _ if self.commit != after.commit || self.dirty != after.dirty => {
                Err("the checkout changed during the launch")
            }
            _ if !self.dirty.is_empty() => Err("the checkout has changes that are not committed"),
            commit => commit.clone().ok_or("the branch has no commit yet"),
        }
        .map_err(str::to_owned)
    }
}
