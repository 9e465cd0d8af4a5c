//! Where a directory's repository lies, found without running git.

use super::{Ready, refuse};
use crate::base::files;
use crate::base::text::shell_words;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the checkout.
    pub target: PathBuf,
    /// The checkout's own git directory.
    pub admin: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    pub branch: Option<String>,
}

/// The path that a pointer file holds, relative to the file's directory.
fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    let text = files::read(pointer)?;
    pointer.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\n', '\r'])).canonicalize().ok()
}

impl Repository {
    pub fn around(cwd: &Path) -> Ready<Option<Self>> {
        let is_checkout = |top: &&Path| top.join(".git").is_file() || top.join(".git/HEAD").exists();
        let Some(target) = cwd.ancestors().find(is_checkout) else { return Ok(None) };
        let pointer = target.join(".git");
        let admin = if pointer.is_file() { follow(&pointer, "gitdir: ") } else { pointer.canonicalize().ok() };
        let found = admin.and_then(|admin| {
            let shares = admin.join("commondir");
            let common = if shares.exists() { follow(&shares, "")? } else { admin.clone() };
            let head = files::read(admin.join("HEAD")).filter(|_| common.join("objects").is_dir())?;
            let branch = head.trim_end().strip_prefix("ref: refs/heads/").map(str::to_owned);
            Some(Self { target: target.to_owned(), admin, common, branch })
        });
        // The pointers decide what the recipe opens, so they must agree with each other.
        let agrees = |found: &Self| {
            found.admin == found.common
                || (found.admin.parent() == Some(&found.common.join("worktrees"))
                    && follow(&found.admin.join("gitdir"), "") == Some(pointer.clone()))
        };
        match found.filter(agrees) {
            Some(found) => Ok(Some(found)),
            None => refuse(format!(
                "{} leads to no repository that knows this checkout; look at it, then try `git worktree repair`",
                pointer.display()
            )),
        }
    }

    /// For a bare repository, its directory.
    pub fn main_checkout(&self) -> &Path {
        match self.common.parent() {
            _ if self.admin == self.common => &self.target,
            Some(parent) if self.common.ends_with(".git") => parent,
            _ => &self.common,
        }
    }

    /// Refuses a place where the recipe would open more than the writer's own work.
    pub fn admit_writer(&self, grants_branch_directory: bool) -> Ready<()> {
        let target = self.target.display().to_string();
        let git = |words: &[&str]| shell_words(["git", "-C", &target].iter().chain(words));
        let is_plain = |branch: &str| branch.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
        match self.branch.as_deref() {
            _ if self.admin == self.common || self.common.starts_with(&self.target) => refuse(format!(
                "{target} is the main checkout, where a writer could change hooks and every branch; \
                 give it a linked worktree: {}",
                git(&["worktree", "add", "-b", "task/NAME", "../NAME"])
            )),
            _ if self.common.join("reftable").exists() => refuse(format!(
                "{} keeps all refs in one reftable, so one branch cannot be opened alone; \
                 use a clone made with `--ref-format=files`",
                self.common.display()
            )),
            Some(branch) if grants_branch_directory && !branch.contains('/') => refuse(format!(
                "a commit needs its branch's directory, and that of `{branch}` holds every branch; \
                 give it one of its own: {}",
                git(&["branch", "-m", &format!("{branch}-work/{branch}")])
            )),
            Some(branch) if is_plain(branch) => Ok(()),
            _ => refuse(format!("{target} is on no branch; make one: {}", git(&["switch", "-c", "task/NAME"]))),
        }
    }

    /// `git pack-refs` removes these, and a sandbox can open only what exists.
    pub fn branch_directories(&self) -> Vec<PathBuf> {
        let directory = self.branch.as_deref().and_then(|branch| branch.rsplit_once('/')).map(|(parent, _)| parent);
        let below = |parent| ["refs/heads", "logs/refs/heads"].map(|heads| self.common.join(heads).join(parent));
        directory.into_iter().flat_map(below).collect()
    }
}
