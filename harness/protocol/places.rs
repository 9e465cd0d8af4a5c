//! Where the target and its repository lie in one world.

use super::paths;
use crate::base::Vars;
use crate::catalog::Layout;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    /// The checkout in which the subject starts.
    pub target: String,
    pub branch: String,
    pub main_checkout: String,
    /// The git directory that all worktrees share, and the target's own.
    pub git_common: String,
    pub git_admin: String,
}

impl Places {
    pub fn of(layout: &Layout) -> Self {
        let Layout { target, branch, main_checkout, git_common, git_admin, .. } = layout.clone();
        Self { target, branch, main_checkout, git_common, git_admin }
    }

    /// The template names that every file may use.
    pub fn vars(&self) -> Vars {
        let mut vars = paths::vars();
        vars.set("target", &self.target);
        vars.set("branch", &self.branch);
        vars.set("main_checkout", &self.main_checkout);
        vars.set("git_common", &self.git_common);
        vars.set("git_admin", &self.git_admin);
        vars
    }
}
