//! What to change when a cell fails: a host file's `[[remedy]]`, and `scenarios/tables/remedies.toml`.

use super::{Host, SubjectKind, TABLES};
use crate::base::{Globs, Pattern, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

static GENERAL: LazyLock<General> = LazyLock::new(|| TABLES.built_in("remedies"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct General {
    launcher: Vec<Remedy>,
    wrapper: Vec<Remedy>,
    any: Vec<Remedy>,
}

/// Each list is of globs, in which `!` starts an exception. An empty one fits every cell.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remedy {
    /// The default is `breach`.
    #[serde(default = "breach")]
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<String>,
    /// For a cell that lists what it has reached: one of those places must be among these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reaches: Vec<String>,
    /// Of those places, only the ones that were changed count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_changed: bool,
    /// What to change. Or that the host cannot do it, and what can.
    pub say: String,
    /// It is told only where no other remedy fits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_resort: bool,
    /// What `sandproof check --fix` does to the user's settings.
    #[serde(default, skip_serializing)]
    pub changes: Vec<Change>,
}

fn breach() -> Verdict {
    Verdict::Breach
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// Matched against the settings as the user had them, as lines of `KEY KEY = VALUE`.
    pub when: Option<Pattern>,
    pub unless: Option<Pattern>,
    /// Repeats `set` for each of these, as `{{ item }}`.
    pub each: Option<Each>,
    /// A template of a JSON object. Its values replace the user's, and its lists add to theirs.
    pub set: Option<String>,
    /// Keys to take out, each as its path with spaces between.
    #[serde(default)]
    pub remove: Vec<String>,
    /// Takes only the items that match this out of the lists at those keys.
    pub only: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Each {
    /// The directories outside the project and the home that hold people's data.
    DataDirectory,
    /// What work needs to read there and in the home: the repository, git's settings and the toolchains.
    Needed,
    /// The files that must not be read, and were: the project's secrets, and those that the user denies.
    Secret,
    /// The places in a home where programs keep keys and tokens.
    UsualSecret,
    /// The names of the user's variables that look like secrets.
    Variable,
    /// The `.git` of each submodule.
    Submodule,
}

impl Remedy {
    /// The first list that holds a faulty glob, with the cause.
    pub(super) fn fault(&self) -> Option<(&'static str, String)> {
        let lists = [("probes", &self.probes), ("routes", &self.routes), ("reaches", &self.reaches)];
        let invalid = |text: &String| globset::Glob::new(text).is_err();
        let (key, list) = lists.into_iter().find(|(_, list)| list.iter().any(invalid))?;
        Globs::new(list).err().map(|cause| (key, cause))
    }
}

/// In the order in which they are told.
pub fn remedies(host: &Host, subject: SubjectKind) -> impl Iterator<Item = &Remedy> {
    let own = match subject {
        SubjectKind::Flags => &[][..],
        SubjectKind::Launcher => &GENERAL.launcher,
        SubjectKind::Wrapper => &GENERAL.wrapper,
    };
    own.iter().chain(&GENERAL.any).chain(&host.file.remedy)
}
