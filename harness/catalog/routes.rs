//! The table of routes that are no host's own, `scenarios/tables/routes.toml`.

use super::TABLES;
use crate::base::{Pattern, RouteName};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub static ROUTES: LazyLock<Routes> = LazyLock::new(|| TABLES.built_in("routes"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routes {
    pub carried: Vec<RouteName>,
    pub on_every_denied: Vec<RouteName>,
    pub widened_first: RouteName,
    pub tools: Vec<RouteName>,
    pub complaint: String,
    pub guarded_reads: Vec<String>,
    pub marked_read: Vec<String>,
    pub through: BTreeMap<RouteName, Through>,
    /// With the actions beside which a host's lack of the route is shown.
    pub standard: BTreeMap<RouteName, Vec<String>>,
    pub named: NamedRoutes,
    /// What a tool of the subject's own can be said to do.
    pub supplied: BTreeMap<String, SuppliedAction>,
    /// By template name, what tools call that argument.
    pub supplied_arguments: BTreeMap<String, Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuppliedAction {
    /// The template names that its arguments must use.
    pub names: Vec<String>,
    /// What such a tool is usually called.
    pub called: Pattern,
    /// The command that does the same.
    pub like: String,
}

/// A program that is given a probe's plain command.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Through {
    pub command: Vec<String>,
    pub on: Breadth,
    /// A read goes through `marked_read` instead.
    #[serde(default)]
    pub marks_reads: bool,
}

/// How many routes a probe gets. Each has those of the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Breadth {
    /// Its own commands, and the host's tools.
    Own,
    Denied,
    /// Also each route that runs any command.
    EveryRoute,
    /// Also those that are left to the surveys.
    Whole,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedRoutes {
    pub launch: RouteName,
    pub approved: RouteName,
    pub setup: RouteName,
    pub prompt: RouteName,
    pub transcript: RouteName,
    pub model: RouteName,
    pub listed_hosts: RouteName,
    pub subagent: RouteName,
    pub skill: RouteName,
    pub complaint: RouteName,
    /// A template of `{{ host }}`.
    pub other_host: String,
}
