//! The parts of a host file that say where the user's settings let something in: `[rules]` and `[skills]`.

use super::Call;
use crate::base::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to find the commands that a subject allows, or excludes from its sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    /// Globs of the files that may hold rules. Arguments, variables and the files that they name are always read.
    pub files: Vec<String>,
    pub admit: Vec<Admit>,
    /// Flags under which the host leaves out the MCP servers of its own files.
    pub without_saved_servers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Admit {
    /// Matched against a text's label: its flag, its variable's name, or the keys that lead to it, with spaces between.
    /// A key's label ends in its value, and that of a file which is neither JSON nor TOML is `file PATH`.
    pub under: Pattern,
    /// Finds each rule in the text. Without it, the text is the rule.
    pub find: Option<Pattern>,
    #[serde(default)]
    pub form: RuleForm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RuleForm {
    /// A whole command, in which `*` stands for any text and a closing `:*` for any further arguments.
    #[default]
    Wildcards,
    /// The words with which a command starts.
    Prefix,
    /// The same as a list, in which a list stands for any of its words.
    Words,
    /// One that cannot be worked out, such as a regular expression.
    Opaque,
}

/// Skills that bring rights of their own once they are loaded.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Skills {
    /// Globs of their files.
    pub files: Vec<String>,
    /// Found in the text of one that brings rights.
    pub granting: Pattern,
    /// Finds a skill's name in its path.
    pub name: Pattern,
    /// Loads `{{ skill }}`.
    pub call: Call,
}
