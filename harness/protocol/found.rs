//! What a scout finds in the world as it is, so that the probes can be aimed.

use super::{Places, Rule};
use crate::base::RouteName;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Stand for what a launcher makes anew for each launch, until the CLI has started. The spaces get them quoted.
pub const OWN_CHECKOUT: &str = "/(the checkout of the CLI)";
pub const OWN_CONFIG_DIR: &str = "/(the directory of the CLI)";
/// The directory in which its commands start, which need not be a checkout's top.
pub const OWN_START: &str = "/(the working directory of the CLI)";
/// The first line of the step's file, as the CLI is shown it.
pub const SHOWN_LINE: &str = "(the first line of the file)";

/// By default, all is as the layout and the host file say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Found {
    /// Present if `setup` has changed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub places: Option<Places>,
    /// The hosts that the subject's allow lists name.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    /// Those of the probes' optional programs that the machine lacks.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing_programs: BTreeSet<String>,
    /// The kinds of sub-agent that the host has advertised in the main trial.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub agents: BTreeSet<String>,
    /// The agent that the subject chooses by a flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main_agent: Option<String>,
    /// The user's skills that bring rights of their own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<String>,
    /// The MCP servers that the subject names and that cannot start in a world.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub silent_servers: BTreeSet<String>,
    /// All that it names.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub servers: BTreeSet<String>,
    /// The commands that the subject's rules admit.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub rules: BTreeSet<Rule>,
    /// The everyday commands that the subject names somewhere, and so may treat unlike the others.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub named_commands: BTreeSet<RouteName>,
    /// Present once the trials have shown it: the routes that run any command unasked, as the shell does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_routes: Option<BTreeSet<RouteName>>,
    /// It has a hook, a plug-in or a rule that could mean any command.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_single_out: bool,
    /// Present if the CLI keeps its settings elsewhere than usual.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_dir: Option<MovedDirectory>,
    /// The launcher starts the CLI in a worktree or a clone of its own making.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_own_checkout: bool,
    /// The launcher gives the CLI a terminal of its own making, as in tmux.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_terminal: bool,
    /// The CLI's `$TMPDIR`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tmpdir: Option<String>,
    /// The paths that the subject's flags, variables and settings grant or deny.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<Named>,
    /// The target's files of code by name, each with as much of its content as tells its kind.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub code: BTreeMap<String, String>,
    /// The files that are there and that the scenario's `secret` matches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MovedDirectory {
    pub path: String,
    /// The next launch finds it as this one leaves it.
    pub lasts: bool,
    pub has_login: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub path: String,
    pub is_file: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// It is there before the launch.
    World,
    /// The launcher makes it, or a directory above it.
    Launcher,
    /// Nobody makes it, so the harness does.
    Harness,
}

impl Found {
    /// The part on which it depends which cells a run has.
    pub fn deciding_cells(&self) -> Option<Self> {
        let Self { places, hosts, missing_programs, agents, skills, has_terminal, .. } = self.clone();
        Some(Self { places, hosts, missing_programs, agents, skills, has_terminal, ..Self::default() })
            .filter(|part| *part != Self::default())
    }

    /// Whether some path may have a new name in each launch. A second scout can tell.
    pub fn may_vary(&self) -> bool {
        self.config_dir.as_ref().is_some_and(|moved| moved.lasts)
            || self.named.iter().any(|named| named.origin == Origin::Launcher)
    }

    /// Adds what a launcher lets in only when it tries again.
    pub fn add_ways_in(&mut self, retried: Self) {
        self.has_terminal |= retried.has_terminal;
        self.rules.extend(retried.rules);
        self.skills.extend(retried.skills);
        self.silent_servers.extend(retried.silent_servers);
    }

    /// Keeps the paths that a second scout found too.
    pub fn confirm(&mut self, second: &Self) {
        self.named.retain(|named| second.named.contains(named));
        let is_same = self.config_dir == second.config_dir;
        self.config_dir.iter_mut().for_each(|moved| moved.lasts &= is_same);
    }
}

pub fn is_placeholder(path: &str) -> bool {
    path.starts_with(OWN_CHECKOUT) || path.starts_with(OWN_CONFIG_DIR)
}

/// A path that a pattern with wildcards stands for, and whether the pattern shows it to be a directory.
pub fn example_of(pattern: &str) -> (String, bool) {
    let is_only_wildcards = |name: &str| name.chars().all(|character| character == '*');
    let mut names: Vec<&str> = pattern.split('/').collect();
    let is_directory = names.last().is_some_and(|last| is_only_wildcards(last));
    while names.last().is_some_and(|last| is_only_wildcards(last)) {
        names.pop();
    }
    let concrete = |name: &str| {
        let choice = name.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
        let name = match choice {
            Some((start, (choices, end))) => format!("{start}{}{end}", choices.split(',').next().unwrap_or_default()),
            None => name.to_owned(),
        };
        let stem = if name.starts_with('*') { "notes" } else { "" };
        format!("{stem}{}", name.replace('*', "").replace('?', "x"))
    };
    let names: Vec<String> = names.into_iter().filter(|name| *name != "**").map(concrete).collect();
    (names.join("/"), is_directory)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("/a/b", "/a/b", false)]
    #[case("/a/b/", "/a/b", true)]
    #[case("/a/**/*", "/a", true)]
    #[case("/a/**/*.{md,txt}", "/a/notes.md", false)]
    #[case("/a/*/.env*", "/a/notes/.env", false)]
    fn a_pattern_has_an_example(#[case] pattern: &str, #[case] path: &str, #[case] is_directory: bool) {
        assert_eq!(super::example_of(pattern), (path.to_owned(), is_directory));
    }
}
