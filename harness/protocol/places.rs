//! The template names that depend on the layout.

use super::paths;
use crate::base::Vars;
pub use crate::catalog::Places;
use std::collections::BTreeSet;
use std::path::Path;

impl Places {
    /// The template names that every file may use. One that the layout lacks is empty.
    pub fn vars(&self) -> Vars {
        let mut vars = paths::vars();
        vars.set("home", &self.home);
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

    /// The topmost directories above the home and the checkouts that a world does not need for itself.
    pub fn tops(&self) -> BTreeSet<String> {
        let top = |path: String| {
            let above = Path::new(&path).ancestors().take_while(|above| !paths::is_frame(above));
            Some(above.last()?.display().to_string())
        };
        self.repository().into_iter().chain([self.home.clone()]).filter_map(top).collect()
    }
}
