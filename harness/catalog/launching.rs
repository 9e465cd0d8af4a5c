//! The `[launch]` table of a host file: what `sandproof launch` must know beyond the recommended recipes.

use crate::base::Pattern;
use schemars::JsonSchema;
use semver::Version;
use serde::Deserialize;
use std::collections::BTreeMap;

/// How to start the host for real work, and how to read what it leaves.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Launching {
    /// Versions on which the shipped evidence shows the recipes to hold. Any other is put on trial first.
    #[schemars(with = "Vec<String>")]
    pub proven: Vec<Version>,
    /// By role, the digest of the recipe that this evidence is of. With any other recipe, no version is proven.
    pub proven_recipes: BTreeMap<String, String>,
    /// What the host needs behind the wall.
    pub wall: Walling,
    /// How it writes deny rules and a provider, which the launcher carries over from the user's settings.
    pub dialect: Option<Dialect>,
    /// For a fork that has its parent's dialect: further names of its settings files and their directories.
    pub also_named: Vec<String>,
    /// Lists of deny rules in the user's settings that a recipe would switch off, and that a flag can give back.
    pub denials: Vec<Denials>,
    /// Where a project can name a provider of its own under any flags. That one would get the user's keys.
    /// Its `files` are relative to each directory from the checkout's top down to the working one.
    pub project_provider: Option<Provider>,
    /// Where the user can name a provider that a recipe would ignore. The code would then go to another.
    pub ignored_provider: Option<Provider>,
    /// What its kernel sandbox needs. Empty where the host has only rules.
    pub needs: Vec<Need>,
    /// By default, a reviewer has a shell if the host has a kernel sandbox.
    pub reviewer_has_shell: Option<bool>,
    /// Directories inside `{{ host_dir }}` with programs that the host brings along.
    pub helpers: Vec<String>,
    /// Has no effect; see `install.prefers`.
    pub prefers: Option<String>,
    /// Has no effect, since the wall closes these directories.
    pub writable: Vec<String>,
    /// Has no effect, since a writer has a private git directory.
    pub opens_branch_directory: bool,
    /// Where no flag takes back the user's trust in a folder.
    pub trust: Option<Trust>,
    /// The first arguments: one prompt, no terminal, and output that can be read.
    pub before: Vec<String>,
    /// The last arguments. Unless they name `{{ prompt }}` or `{{ prompt_file }}`, the prompt comes on stdin.
    pub after: Vec<String>,
    /// The flag that chooses a model, where `model.flags` has none.
    pub model_flag: Option<String>,
    /// Arguments that resume `{{ session }}`, where `start.resume` does not name it.
    pub resume: Option<Vec<String>>,
    /// Arguments that choose `{{ effort }}`.
    pub effort: Vec<String>,
    /// The user's flags that leave the role alone, as `--flag`, `--flag VALUE` or `--flag key=VALUE`.
    /// Spellings of one flag are joined by `|`. Any other flag is removed.
    pub keep: Vec<String>,
    /// Variables that carry a login, beside `model.key_env`.
    pub login_variables: Vec<String>,
    /// Other variables of the user's that the host may see.
    pub variables: Vec<String>,
    /// Variables that choose another provider, each with the further variables that it needs.
    pub providers: BTreeMap<String, Vec<String>>,
    pub session: Option<Reading>,
    pub model: Option<Reading>,
    /// The model's last words. Without it, they are all of stdout.
    pub message: Option<Reading>,
    /// The host's words for why the turn failed.
    pub errors: Vec<Reading>,
    /// In those words or on stderr: the account has run out.
    pub quota: Option<Pattern>,
    /// In those words or on stderr: the login is missing or refused.
    pub no_login: Option<Pattern>,
    /// What to do about that.
    pub login_advice: String,
    /// How it shows that its sandbox could not start a command.
    pub broken_sandbox: Option<BrokenSandbox>,
    /// The permissions as the host records them, by name.
    pub effective: BTreeMap<String, Effective>,
}

/// Paths may also use `{{ data_home }}`, which is `$XDG_DATA_HOME` or `~/.local/share`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Walling {
    /// The host's own directories. What they hold is read-only, and what is added to them is forgotten.
    pub directories: Vec<String>,
    /// Further ones, which are not made where they are absent.
    pub directories_if_present: Vec<String>,
    /// Directories in those that stay writable: its sessions and logs.
    pub kept: Vec<String>,
    /// Directories in the kept ones that hold instructions, grants or programs. A path with `*` stands for all files and
    /// directories that fit, new ones too: the kept one's other files are then stored when the turn ends.
    pub read_only: Vec<String>,
    /// JSON files with a login that the host refreshes. Changes to them are saved.
    pub logins: Vec<String>,
    /// Names of entries that the host must write, and can do without. It makes them anew. `*` stands for any text.
    pub fresh: Vec<String>,
    /// Files that it must write, and cannot do without. It gets a copy, which is forgotten. In a kept directory that is
    /// stored when the turn ends, a path may have `*`.
    pub copied: Vec<String>,
    /// Variables that it needs there.
    pub env: BTreeMap<String, String>,
    /// Empty files and directories that its sandbox makes in a checkout, and leaves there if it is cut off.
    pub placeholders: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Denials {
    /// Files of JSON, TOML or YAML.
    pub files: Vec<String>,
    /// The JSON pointers of the lists in them.
    pub at: Vec<String>,
    /// The arguments for each `{{ rule }}`.
    #[serde(default)]
    pub add: Vec<String>,
    /// Rules that no argument can give back. With one of them, the launch is refused.
    pub refuse: Option<Pattern>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub files: Vec<String>,
    /// The JSON pointers of the settings in those files. With one of them, the launch is refused.
    pub at: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    Claude,
    Codex,
    Gemini,
    Grok,
    Opencode,
    Vibe,
}

/// A line of stdout, or of a file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrokenSandbox {
    pub file: Option<Sought>,
    /// Captures the sandbox's words, in the answer to a command.
    pub find: Pattern,
    /// The answer to a command that worked. With one of these, the words were only a command's output.
    pub unless: Pattern,
    /// The answer to any command, where the host has no other way to read. If none has worked, nothing was reviewed.
    pub answered: Option<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// A `bwrap` that can create its namespaces.
    Bubblewrap,
    Landlock,
    Program(String),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// The file, or the directory of files, that names the trusted folders. Without it, the host trusts every folder.
    pub list: Option<String>,
    /// Paths in a trusted project that make the host start the project's programs.
    pub starts: Vec<String>,
}

/// A value in the last fitting JSON document of stdout, or of a file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    pub file: Option<Sought>,
    /// What the document must hold, by JSON pointer.
    #[serde(default)]
    pub when: BTreeMap<String, String>,
    /// The value's JSON pointer, in which `-1` is a list's last item. Without it, the value is the file's text.
    pub at: Option<String>,
    /// Finds the part of the value that is wanted.
    pub find: Option<Pattern>,
}

/// A file somewhere below a directory.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sought {
    pub under: String,
    /// The end of its path, which may name `{{ session }}`.
    pub ends: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Effective {
    /// A value, or a list of which each item must have been asked for.
    pub read: Reading,
    /// Finds what was asked for in the recipe's arguments, one a line. Commas part the items of a list.
    pub asked: Option<Pattern>,
    /// What every recipe asks for.
    pub is: Option<String>,
}
