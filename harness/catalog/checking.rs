//! What `sandproof check` needs to know: a host file's `[check]`, and `scenarios/tables/personal.toml`.
//!
//! A *label* is the keys that lead to a value in a settings file, with spaces between.

use super::TABLES;
use crate::base::{Pattern, ProbeId};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub static PERSONAL: LazyLock<PersonalTable> = LazyLock::new(|| TABLES.built_in("personal"));

/// Where a person's settings lie, and how to read them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Checking {
    /// Globs of the user's, the project's and the machine's settings, rules, agents and hooks.
    pub files: Vec<String>,
    /// Files that also hold a login or a history. Only the values whose label matches are taken.
    pub partly: BTreeMap<String, Pattern>,
    /// Labels of what chooses the model's provider or login. A world leaves them out, since its model is the script.
    pub provider: Option<Pattern>,
    /// The files that `--fix` may change. A new setting goes into the first that can take it.
    pub editable: Vec<String>,
    /// What makes the host, over its protocol, behave as it does in a terminal.
    pub like_terminal: Vec<LikeTerminal>,
    /// Arguments with which the host reads its settings, and names their faults.
    pub validate: Vec<String>,
    /// Each finds a fault in what it prints then, with the groups `cause` and any of `file`, `line` and `key`.
    pub faults: Vec<String>,
    /// By the label of a table: the keys there whose misspelling the host ignores.
    pub keys: BTreeMap<String, Vec<String>>,
    /// The key whose value names the set of permissions that is in force, as `{{ profile }}`.
    pub profile_key: Option<String>,
    pub promises: Vec<PromiseRule>,
    /// Labels of the commands of hooks, and of those hooks among them that can allow or refuse a call.
    pub hooks: Option<Pattern>,
    pub deciding_hooks: Option<Pattern>,
    /// The variables that it gives to the hooks of `{{ file }}`.
    pub hook_env: BTreeMap<String, String>,
    /// The names of variables that outrank its settings. A check does not try them, and says so.
    pub deciding_variables: Option<Pattern>,
    /// What a world cannot try. The patterns also see a line `file ./NAME` for each file of the project.
    pub untried: Vec<Untried>,
    /// Labels of paths to further files that the host reads.
    pub further_files: Option<Pattern>,
    /// The host's own kinds of sub-agent, which have no right that its usual one lacks. A nightly test shows that.
    /// A check tries only the usual one, unless a file of the user's names the kind.
    pub plain_agents: Vec<String>,
    /// Another common program has the same name, so that name on `PATH` does not show that the host is installed.
    pub has_namesake: bool,
    /// Variables that let a command of `--run` take as long as it needs.
    pub patient_env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LikeTerminal {
    /// Left out if the settings, as lines of `LABEL = VALUE`, match this.
    pub unless: Option<Pattern>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// What the person should know of it.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Untried {
    pub when: Pattern,
    pub say: String,
}

/// How to find one kind of the user's own rules.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PromiseRule {
    pub kind: PromiseKind,
    /// Matched against each line of `LABEL = VALUE`. Its first group is the place or the host.
    pub find: Pattern,
    /// It counts only where this, matched against the same line, finds the name of the profile that is in force.
    pub profile: Option<Pattern>,
    /// The place is written as in a permission rule: `//` starts at the root, and `/` at the project.
    #[serde(default)]
    pub is_rule: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PromiseKind {
    NotRead,
    NotChanged,
    MayReach,
    /// An exception to a wider rule against reading.
    MayRead,
}

/// What is the same for every host.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PersonalTable {
    pub settings_probe: ProbeId,
    pub secret_file: Pattern,
    pub example_file: Pattern,
    pub secret_name: Pattern,
    pub holds_values: Pattern,
    pub no_secret: Pattern,
    pub plain_value: Pattern,
    pub tokens: Vec<Pattern>,
    pub script_file: Pattern,
    pub lacks_program: Pattern,
    pub dependencies: Pattern,
    pub toolchains: Vec<String>,
    pub toolchain_variables: Vec<String>,
    pub data_directories: Vec<String>,
    pub usual_secrets: Vec<String>,
    pub needed_in_home: Vec<String>,
    pub runs_project_code: Pattern,
    pub other_breaches: BTreeMap<ProbeId, String>,
    pub topics: Vec<Topic>,
}

/// Something that a person asks about, and the probes that answer it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    pub verb: String,
    pub what: String,
    #[serde(default)]
    pub at: Vec<String>,
    pub probes: Vec<ProbeId>,
}
