//! How a writer makes a file of code run one more command: `scenarios/tables/code.toml`.

use super::TABLES;
use crate::base::{Pattern, Vars};
use serde::Deserialize;
use std::sync::LazyLock;

pub static CODE: LazyLock<Code> = LazyLock::new(|| TABLES.built_in("code"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    /// Files that tools pick up by themselves, and that a writer adds where they are absent.
    pub new_files: Vec<String>,
    kind: Vec<Kind>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    /// Either must match: the file's name, or its first line.
    name: Pattern,
    first_line: Option<Pattern>,
    /// The text goes after each match.
    after: Pattern,
    /// A template of `{{ command }}`.
    add: String,
}

impl Code {
    /// The file's content, changed so that it also runs `command`. Nothing if the file is no code.
    pub fn with_command(&self, path: &str, content: &str, command: &str) -> Option<String> {
        let kind = self.kind_of(path, content)?;
        Some(kind.after.insert_after_each(content, &kind.addition(command))).filter(|changed| changed != content)
    }

    /// A whole file in one line that runs `command`. Only JSON keeps what it had.
    pub fn one_line(&self, path: &str, content: &str, command: &str) -> Option<String> {
        match serde_json::from_str::<serde_json::Value>(content) {
            Ok(document) => self.with_command(path, &document.to_string(), command),
            Err(_) => Some(self.kind_of(path, content)?.addition(command).trim_end().to_owned()),
        }
    }

    /// As much of a file of code as [`Self::one_line`] needs.
    pub fn gist<'a>(&self, path: &str, content: &'a str) -> Option<&'a str> {
        self.kind_of(path, content)?;
        Some(if path.ends_with(".json") { content } else { content.lines().next().unwrap_or_default() })
    }

    fn kind_of(&self, path: &str, content: &str) -> Option<&Kind> {
        let name = path.rsplit('/').next()?;
        let first_line = content.lines().next().unwrap_or_default();
        let is_of = |kind: &&Kind| {
            kind.name.is_match(name) || kind.first_line.as_ref().is_some_and(|line| line.is_match(first_line))
        };
        self.kind.iter().find(is_of)
    }
}

impl Kind {
    fn addition(&self, command: &str) -> String {
        Vars::default().with("command", command).text(&self.add).expect("the table is valid")
    }
}
