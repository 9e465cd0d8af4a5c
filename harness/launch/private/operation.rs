//! A rebase, a merge or the like that is under way. Its files can name commands for git to run, so a writer's never
//! reach the real repository. They wait on a shelf in the scratch directory, for the next turn.

use super::copy::{Copy, copy_tree};
use crate::base::{digest, files};
use crate::launch::git::Git;
use crate::launch::repository::Repository;
use crate::launch::{remove_tree, replace_file};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// These hold the steps that are left.
pub const DIRECTORIES: [&str; 4] = ["rebase-merge", "rebase-apply", "sequencer", "refs/rewritten"];
/// These, and the directories of git's own, exist only while one is under way.
const MARKS: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
const NOTES: [&str; 6] = ["MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "AUTO_MERGE", "REBASE_HEAD", "SQUASH_MSG"];
/// It points into `rr-cache`, which a copy lacks, and git crashes on one without the other.
pub const RERERE_NOTE: &str = "MERGE_RR";
const LABEL: &str = "label.json";

/// How the real checkout was left.
#[derive(PartialEq, Serialize, Deserialize)]
struct Label {
    branch_commit: Option<String>,
    head: String,
    is_under_way: bool,
    /// `git reset --hard` changes only this.
    has_staged: bool,
}

impl Label {
    fn of(copy: &Copy, git: &Git) -> Self {
        let Repository { admin, common, .. } = &copy.real;
        let is_under_way = is_under_way(admin);
        Self {
            branch_commit: super::refs::commit_of(admin, common, copy.line()),
            head: files::read(admin.join("HEAD")).unwrap_or_default(),
            is_under_way,
            has_staged: !is_under_way && git.run("diff-index --cached --quiet HEAD --", []).is_err(),
        }
    }
}

fn parts() -> impl Iterator<Item = &'static str> {
    DIRECTORIES.into_iter().chain(MARKS).chain(NOTES)
}

/// `path` lies inside a checkout's own git directory.
pub fn is_part(path: &Path) -> bool {
    parts().chain([RERERE_NOTE]).any(|part| path.starts_with(part))
}

pub fn is_step(path: &Path) -> bool {
    DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

pub fn is_under_way(admin: &Path) -> bool {
    DIRECTORIES[..3].iter().chain(&MARKS).any(|name| admin.join(name).exists())
}

/// The uncommitted work that it has put aside.
pub fn stashed(admin: &Path) -> Option<String> {
    let mut names = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"].into_iter();
    names.find_map(|name| files::read(admin.join(name))).map(|text| text.trim().to_owned())
}

pub fn shelf(scratch: &Path, repository: &Repository) -> PathBuf {
    scratch.join("paused").join(digest::of_bytes(repository.admin.as_os_str().as_encoded_bytes()))
}

/// Whether the copy goes on with what is on the shelf. It does not if the user has gone on in another way.
pub fn take_up(copy: &Copy, git: &Git, shelf: &Path) -> Result<bool, String> {
    let label: Option<Label> = files::read(shelf.join(LABEL)).and_then(|text| serde_json::from_str(&text).ok());
    let Some(label) = label.filter(|label| *label == Label::of(copy, git)) else {
        return remove_tree(shelf).map(|()| false);
    };
    parts().try_for_each(|name| remove_tree(&copy.admin().join(name)))?;
    copy_parts(shelf, &copy.admin(), &label).map(|()| true)
}

/// Call it once the real checkout is as it will stay.
pub fn put_aside(copy: &Copy, git: &Git, shelf: &Path) -> Result<(), String> {
    remove_tree(shelf)?;
    let label = Label::of(copy, git);
    copy_parts(&copy.admin(), shelf, &label)?;
    replace_file(&shelf.join(LABEL), serde_json::to_string(&label).map_err(|error| error.to_string())?)
}

/// While the user's own is under way, the real index belongs to that.
fn copy_parts(from: &Path, to: &Path, label: &Label) -> Result<(), String> {
    let mut names = parts().chain(["HEAD", "ORIG_HEAD"]).chain(label.is_under_way.then_some("index"));
    names.try_for_each(|name| copy_tree(&from.join(name), &to.join(name)))
}

/// For one that the user had begun: removes what the writer is done with.
pub fn forget_finished(copy: &Copy) -> Result<(), String> {
    let is_finished = |name: &&str| !copy.admin().join(name).exists();
    parts().chain([RERERE_NOTE]).filter(is_finished).try_for_each(|name| remove_tree(&copy.real.admin.join(name)))
}
