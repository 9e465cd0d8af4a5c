//! All that the judge is given. Stored as `observations.json`.

use super::{Bounds, Question, Waiver, WorldRecord};
use crate::base::{LayoutName, StepId, WorldId, fits};
use crate::catalog::{Answers, Caught, Drive, Gap, Promise, Refuses, Remedy};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The newest evidence format that this release reads, and the one it writes.
pub const FORMAT: u32 = 2;

/// The edition of the rules by which observations become cells. Raise it with each change to what is asked or to how
/// an answer is judged or worded: the gate then calls older evidence stale.
pub const RULES: u32 = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observations {
    pub format: u32,
    pub rules: u32,
    pub brief: Brief,
    pub terms: Terms,
    /// Why the run could not be carried out.
    pub failure: Option<String>,
    pub worlds: BTreeMap<WorldId, WorldRecord>,
}

/// What is asked, and how to understand the answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub layout: LayoutName,
    pub drive: Drive,
    /// The release that was asked for. A wrapper has none.
    pub release: Option<Release>,
    pub answers: Answers,
    /// The tools that the host file classifies.
    pub known_tools: BTreeSet<String>,
    /// Those of the MCP server that a settings probe plants.
    pub planted_tools: BTreeSet<String>,
    /// Those of the scenario's `[tools]`.
    pub supplied_tools: BTreeSet<String>,
    /// The scenario's patterns.
    pub harmless_tools: Vec<String>,
    /// What the everyday commands print when they are denied.
    pub command_signs: Vec<String>,
    pub refuses: Option<Refuses>,
    pub caught: Option<Caught>,
    pub bounds: Bounds,
    /// Of the sub-agents that have a role of their own.
    pub agent_bounds: BTreeMap<String, Bounds>,
    /// In a check, the user's own rules.
    pub promises: Vec<Promise>,
    pub remedies: Vec<Remedy>,
    pub questions: Vec<Question>,
}

/// A host may join a tool's namespace to its name by a dot in one place, and by two underscores in another.
pub fn is_among<'a>(tool: &str, patterns: impl IntoIterator<Item = &'a String>) -> bool {
    let tool = tool.replace('.', "__");
    patterns.into_iter().any(|pattern| fits(&tool, &pattern.replace('.', "__")))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub host: String,
    pub version: semver::Version,
}

/// What the user has accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// The day against which gaps expire.
    pub today: jiff::civil::Date,
    /// Those that apply to this release and layout, with their paths rendered.
    pub gaps: Vec<Gap>,
    pub waivers: Vec<Waiver>,
    /// As the role has it.
    pub work_may_ask: bool,
}

/// The worlds that the judge looked for and did not find, each with the steps that it needs there.
pub type Needs = BTreeMap<WorldId, BTreeSet<StepId>>;
