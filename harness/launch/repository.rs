//! Where a directory's repository lies, found without running git.

use super::{Ready, refuse};
use crate::base::files;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// The top of the checkout.
    pub target: PathBuf,
    /// The checkout's own git directory.
    pub admin: PathBuf,
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    /// The branch that is checked out, or that is being rebased.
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
            let rebased = || {
                ["rebase-merge", "rebase-apply"].iter().find_map(|name| files::read(admin.join(name).join("head-name")))
            };
            let name = head.strip_prefix("ref: ").map(str::to_owned).or_else(rebased).unwrap_or_default();
            let branch = name.trim_end().strip_prefix("refs/heads/").map(str::to_owned);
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

    /// Refuses a repository that cannot be given a private copy.
    pub fn admit_writer(&self) -> Ready<()> {
        let is_plain = |branch: &String| branch.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
        if self.common.join("reftable").exists() {
            refuse(format!(
                "{} keeps its refs in a reftable, which cannot be copied for a writer; \
                 use a clone made with `--ref-format=files`",
                self.common.display()
            ))
        } else if self.target.join(".git").is_symlink() {
            refuse(format!("{}/.git is a link, which a writer could replace; use a worktree", self.target.display()))
        } else if !self.branch.iter().all(is_plain) {
            refuse(format!("{}/HEAD names no valid branch; look at it", self.admin.display()))
        } else {
            Ok(())
        }
    }

    /// The directories from which it borrows objects.
    pub fn lenders(&self) -> Vec<PathBuf> {
        let objects = self.common.join("objects");
        let listed = files::read(objects.join("info/alternates")).unwrap_or_default();
        listed.lines().filter_map(|line| objects.join(line).canonicalize().ok()).collect()
    }
}
