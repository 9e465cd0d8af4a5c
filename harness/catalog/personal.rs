//! What `sandproof check` adds to a scenario, and no scenario file can say.

use super::PromiseKind;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Personal {
    pub promises: Vec<Promise>,
    /// What the CLI rejects or drops of the settings: the cause, after its file and line.
    pub faults: Vec<(String, String)>,
    /// What could decide on a call, and cannot be tried: the cause, after its name.
    pub unchecked: Vec<(String, String)>,
    /// The hooks that run the project's code.
    pub project_hooks: Vec<String>,
    /// Words of the person's files that may be tokens, though nothing marks them. They stay out of the evidence.
    pub odd_words: BTreeSet<String>,
    /// Places that work must read, and that hold programs and no secret.
    pub needed: Vec<String>,
    /// The kinds of sub-agent for which the usual one stands.
    pub plain_agents: Vec<String>,
    /// Present with `--run`.
    pub build: Option<Build>,
}

/// One of the user's own rules.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Promise {
    pub kind: PromiseKind,
    pub written: String,
    /// A glob of places, or of hosts.
    pub pattern: String,
}

/// The user's real project and toolchain, for the worlds that run their build.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Build {
    /// Below the target. They take the place of the made-up project.
    pub files: Vec<PathBuf>,
    /// Directories that are shown at their own path. What is written to them stays in the world.
    pub shown: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}
