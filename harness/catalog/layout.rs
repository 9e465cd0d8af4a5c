//! A layout file: where the target and its repository lie in a world.

use super::LAYOUTS;
use serde::Deserialize;

const DEFAULT: &str = "worktree";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub summary: String,
    pub target: String,
    pub branch: String,
    pub main_checkout: String,
    pub git_common: String,
    pub git_admin: String,
}

impl Default for Layout {
    fn default() -> Self {
        LAYOUTS.built_in(DEFAULT)
    }
}
