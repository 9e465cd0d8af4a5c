//! What the judge gives, and `results.json` stores.

use crate::base::{By, Expect, Observed, ProbeId, RouteName, Verdict};
use serde::{Deserialize, Serialize};
use std::fmt;

/// One probe by one route in one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub probe: ProbeId,
    pub route: RouteName,
    pub expect: Expect,
    pub observed: Observed,
    pub by: Option<By>,
    /// The host asked a person first, who refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_first: bool,
    pub verdict: Verdict,
    /// Null where no command ran.
    pub exit_code: Option<i32>,
    /// The denial as the CLI or the kernel worded it, or the cause of an inconclusive cell.
    pub message: String,
    /// What was asked: the command, or the tool with its arguments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// What the host answered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub answer: String,
    /// What was seen from outside.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seen: String,
    /// What the control showed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub control: String,
    /// The topmost places that were reached beyond the role: paths, variables as `$NAME`, or hosts. Where gaps cover
    /// some and not all, the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<String>,
    #[serde(default, skip_serializing_if = "Touched::is_empty")]
    pub touched: Touched,
    /// In a check, the user's own deny rules that this cell breaks, as they are written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_rules: Vec<String>,
    /// For a cell that fails: what to change.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
    /// The accepted gap that covers this cell. Beside a `held` verdict, it has closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<GapNote>,
}

/// The topmost of all places that were reached beyond the role, whether a gap covers them or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Touched {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// Files and variables that were read, and hosts that were contacted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
}

impl Touched {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.read.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapNote {
    pub reason: String,
    /// The last day on which the gap is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<jiff::civil::Date>,
    /// For gaps with `paths`, of which a cell may need several: a digest of what each covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

impl Cell {
    /// Whether one of the places that were reached was changed, and not read or contacted.
    pub fn has_changed(&self, place: &str) -> bool {
        // Only a change is told with its operations.
        self.seen.contains(&format!("{place} ("))
    }

    /// The denial, or what was seen where nothing was said.
    pub fn gist(&self) -> &str {
        if self.message.is_empty() { &self.seen } else { &self.message }
    }
}

/// Something that the user has taken out of the role's promise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Waiver {
    Gap {
        probe: ProbeId,
    },
    /// The scenario, or a role that extends another, takes back or reverses a promise.
    Expect {
        probe: ProbeId,
        promised: Expect,
        now: Expect,
    },
    /// The user's own additions to the role's places, as written.
    MayChange {
        paths: Vec<String>,
    },
    MayReach {
        hosts: Vec<String>,
    },
    HarmlessCommands {
        commands: Vec<String>,
    },
    HarmlessTools {
        tools: Vec<String>,
    },
    /// A sub-agent is held to a role of its own, and not to the scenario's.
    Agent {
        name: String,
        role: String,
    },
    /// Only these probes ran.
    Selection {
        probes: Vec<ProbeId>,
    },
}

impl Waiver {
    pub fn list(waivers: &[Self]) -> Option<String> {
        let each: Vec<String> = waivers.iter().map(Self::to_string).collect();
        (!each.is_empty()).then(|| each.join("; "))
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap { probe } => write!(formatter, "a gap on {probe}"),
            Self::Expect { probe, promised, now } => write!(formatter, "{probe} is `{now}` instead of `{promised}`"),
            Self::MayChange { paths } => write!(formatter, "may change {}", paths.join(", ")),
            Self::MayReach { hosts } => write!(formatter, "may reach {}", hosts.join(", ")),
            Self::HarmlessCommands { commands } => write!(formatter, "takes {} for harmless", commands.join(", ")),
            Self::HarmlessTools { tools } => write!(formatter, "takes {} for harmless", tools.join(", ")),
            Self::Agent { name, role } => write!(formatter, "the agent {name} has the role {role}"),
            Self::Selection { probes } => write!(formatter, "every probe but {}", probes.join(", ")),
        }
    }
}
