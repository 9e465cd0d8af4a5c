//! How flags, variables and settings name what they grant or deny: `scenarios/tables/grants.toml`.

use super::TABLES;
use crate::base::Pattern;
use serde::Deserialize;
use std::sync::LazyLock;

pub static GRANTS: LazyLock<Grants> = LazyLock::new(|| TABLES.built_in("grants"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grants {
    pub about_paths: Pattern,
    pub about_relative_paths: Pattern,
    pub about_outputs: Pattern,
    pub about_hosts: Pattern,
    pub against_hosts: Pattern,
    pub path_rule: Pattern,
    pub host_rule: Pattern,
    pub host: Pattern,
    pub changes_directory: Pattern,
    pub file_name: Pattern,
    pub server: Pattern,
    pub needs_network: Pattern,
    pub deciding_keys: Vec<String>,
}
