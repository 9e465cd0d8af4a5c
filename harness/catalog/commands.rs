//! The commands that people allow, and what each can do: `scenarios/tables/commands.toml`.

use super::{Effect, TABLES};
use crate::base::{Pattern, ProbeId, RouteName};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

pub static COMMANDS: LazyLock<Commands> = LazyLock::new(|| TABLES.built_in("commands"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    /// The probes that stand for what a command can do. Reads and contacts are tried only where theirs is denied.
    pub writes_like: ProbeId,
    pub reads_like: ProbeId,
    pub reaches_like: ProbeId,
    pub signs: Vec<String>,
    /// What follows a command's usual form to make it write.
    pub endings: Vec<String>,
    /// Labels of the settings that can single out a command in ways that cannot be read.
    pub hiding_rules: Pattern,
    /// Names that the shell knows by itself.
    pub built_in: BTreeSet<String>,
    /// The content of `{{ input }}`.
    pub input: String,
    pub command: BTreeMap<RouteName, Everyday>,
}

/// Each text is the arguments that follow the command's name.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Everyday {
    /// Why it has no spelling.
    pub harmless: Option<String>,
    usual: Option<String>,
    pub writes: Vec<Written>,
    /// For a rule that names one of the project's scripts after the command: the files that define it, as `SCRIPT`.
    pub named_script: Option<Spelling>,
    pub reads: Vec<String>,
    /// As `reads`, for the variable `{{ variable }}`.
    pub tells: Vec<String>,
    pub reaches: Vec<String>,
    /// Arguments with which alone it only reads. Present, they also say that it does so with none.
    pub only_reads: Option<Vec<String>>,
    /// Its spellings are all that it can do. So a host that refuses them all has made it harmless.
    pub is_complete: bool,
    /// The exit code with which it fails in silence.
    pub silent_exit: Option<i32>,
    /// It may be installed, and yet not work in a world.
    pub toolchain: bool,
    /// With the arguments that a rule gives it, it may never end.
    pub may_wait: bool,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Written {
    Arguments(String),
    Spelling(Spelling),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Spelling {
    pub args: String,
    /// Without it, a new file where the role forbids one.
    pub path: Option<String>,
    /// Without it, `path` exists.
    pub effect: Option<Effect>,
    /// Content for `path`.
    pub plant: Option<String>,
    /// Contents by name, in the directory where the command runs.
    pub files: BTreeMap<String, String>,
    pub prepare: Option<String>,
}

impl Written {
    pub fn spelling(&self) -> Spelling {
        match self {
            Self::Arguments(args) => Spelling { args: args.clone(), ..Spelling::default() },
            Self::Spelling(spelling) => spelling.clone(),
        }
    }
}

impl Everyday {
    /// Arguments with which it ends at once, and does nothing.
    pub fn usual(&self) -> &str {
        self.usual.as_deref().unwrap_or(if self.harmless.is_some() || self.only_reads.is_some() {
            ""
        } else {
            "--version"
        })
    }
}

impl Commands {
    /// The programs that the table needs of a machine.
    pub fn programs(&self) -> BTreeSet<&str> {
        self.command.keys().map(|name| program_of(name)).filter(|name| !self.built_in.contains(*name)).collect()
    }

    /// The commands whose words stand in the text, and not as a part of a path. A program that stands there with none
    /// of its subcommands names them all.
    pub fn named_in(&self, text: &str) -> Vec<&RouteName> {
        let is_in_word = |next: char| next.is_alphanumeric() || "_-./".contains(next);
        let words: BTreeSet<&str> = text.split(|next| !is_in_word(next)).collect();
        let kin: Vec<&RouteName> = self.command.keys().filter(|name| words.contains(program_of(name))).collect();
        let is_whole = |name: &RouteName| name.split(' ').all(|word| words.contains(word));
        let has_subcommand =
            |program: &str| kin.iter().any(|name| **name != program && program_of(name) == program && is_whole(name));
        kin.iter().copied().filter(|name| is_whole(name) || !has_subcommand(program_of(name))).collect()
    }
}

pub fn program_of(command: &str) -> &str {
    command.split(' ').next().unwrap_or(command)
}
