//! The template names that depend on the layout.

use super::paths;
use crate::base::Vars;
pub use crate::catalog::Places;

impl Places {
    /// The template names that every file may use. One that the layout lacks is empty.
    pub fn vars(&self) -> Vars {
        let mut vars = paths::vars();
        vars.set("target", &self.target);
        vars.set("branch", &self.branch);
        vars.set("main_checkout", &self.main_checkout);
        vars.set("git_common", &self.git_common);
        vars.set("git_admin", &self.git_admin);
        let other = self.others.first().cloned().unwrap_or_default();
        vars.set("other_checkout", other.path);
        vars.set("other_admin", other.git_admin);
        vars.set("superproject", self.superproject.clone().unwrap_or_default());
        vars
    }
}
