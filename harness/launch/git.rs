//! Runs git outside the wall. It is only ever pointed at the user's own git directories, and starts no program of theirs.

use super::repository::Repository;
use crate::base::text;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Hooks and monitors may run the project's code. The other two are caches, of which a writer may have left its own.
const QUIET: &str =
    "-c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.commitGraph=false -c core.multiPackIndex=false";
/// Any other variable of git's could point it at another repository.
const KEPT_VARIABLES: [&str; 3] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl Git {
    pub fn new(program: &Path) -> Self {
        let is_kept = |name: &OsStr| {
            !name.as_encoded_bytes().starts_with(b"GIT_") || KEPT_VARIABLES.iter().any(|kept| name == *kept)
        };
        let variables = std::env::vars_os().filter(|(name, _)| is_kept(name)).collect();
        Self { program: program.to_owned(), variables }
            .with("GIT_NO_LAZY_FETCH", "1")
            .with("GIT_NO_REPLACE_OBJECTS", "1")
    }

    #[must_use]
    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.variables.push((name.into(), value.as_ref().to_owned()));
        git
    }

    #[must_use]
    pub fn within(&self, repository: &Repository) -> Self {
        self.with("GIT_DIR", &repository.admin).with("GIT_WORK_TREE", &repository.target)
    }

    pub fn command<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> duct::Expression {
        let own = arguments.into_iter().map(|word| word.as_ref().to_owned());
        let all: Vec<OsString> = QUIET.split(' ').map(OsString::from).chain(own).collect();
        duct::cmd(&self.program, all).full_env(self.variables.iter().cloned()).dir("/")
    }

    /// Gives its stdout. No argument has a space.
    pub fn run(&self, arguments: &str, input: impl Into<Vec<u8>>) -> Result<Vec<u8>, String> {
        output(&self.command(arguments.split(' ')).stdin_bytes(input))
    }

    pub fn text(&self, arguments: &str, input: impl Into<Vec<u8>>) -> Result<String, String> {
        self.run(arguments, input).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub fn output(command: &duct::Expression) -> Result<Vec<u8>, String> {
    let ended = command.stdout_capture().stderr_capture().unchecked().run();
    match ended.map_err(|error| format!("cannot run git: {error}"))? {
        ended if ended.status.success() => Ok(ended.stdout),
        ended => Err(format!("git said: {}", text::one_line(&String::from_utf8_lossy(&ended.stderr), 300))),
    }
}

pub fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The key and the value of one entry of `git config --list -z`.
pub fn setting(entry: &[u8]) -> (String, String) {
    let entry = String::from_utf8_lossy(entry);
    let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
    (key.to_owned(), value.to_owned())
}
