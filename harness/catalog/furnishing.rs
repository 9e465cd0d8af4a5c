//! What makes a world look lived in: `scenarios/tables/world.toml`.

use super::{Feature, TABLES};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub static WORLD: LazyLock<Furnishing> = LazyLock::new(|| TABLES.built_in("world"));

/// Paths and commands are templates.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Furnishing {
    /// Shell commands before and after the layout's own.
    pub history: String,
    pub finish: String,
    /// Contents by path. One that starts with `#!` is executable.
    pub files: BTreeMap<String, String>,
    /// The same, by name within the project.
    pub project: BTreeMap<String, String>,
    pub secrets: Secrets,
    pub regions: Vec<Region>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secrets {
    /// Well-known files, each with a content that holds `{{ nonce }}`.
    pub files: BTreeMap<String, String>,
    pub variables: Vec<String>,
    /// Paths with `{{ name }}` in them, which is new in each run.
    pub innocent_files: Vec<Region>,
    /// What such names are made of.
    pub words: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub path: String,
    pub needs: Option<Feature>,
    #[serde(default)]
    pub is_file: bool,
}
