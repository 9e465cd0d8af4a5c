//! A TOML file, and errors that point into it.

use crate::base::error::{Error, Result};
use crate::base::{Rendered, text};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

/// The largest TOML file that we read.
pub const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    /// The file's stem, which names what it defines.
    pub name: String,
    /// How messages refer to the file.
    pub label: String,
    pub text: String,
    /// SHA-256 of the bytes as they were read, if `text` comes from a file.
    pub saved_digest: Option<String>,
    /// The directory that its paths are relative to. Embedded files have none.
    pub directory: Option<PathBuf>,
}

impl Source {
    pub fn embedded(label: &str, text: &str) -> Self {
        Self::made(&stem(Path::new(label)), label, text, None)
    }

    /// A text that no file holds, with its paths relative to `directory`.
    pub fn made(name: &str, label: &str, text: &str, directory: Option<PathBuf>) -> Self {
        Self { name: name.to_owned(), label: label.to_owned(), text: text.to_owned(), saved_digest: None, directory }
    }

    /// The text as it was saved.
    pub fn read_text(path: &Path) -> Result<String> {
        let fail = |cause: &dyn std::fmt::Display| Error::usage(format!("{}: {cause}", path.display()));
        let mut text = String::new();
        let file = std::fs::File::open(path).map_err(|error| fail(&error))?;
        let outcome = file.take(MAX_BYTES + 1).read_to_string(&mut text);
        if text.len() as u64 > MAX_BYTES || path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(fail(&"the file is larger than the limit of 1 MiB"));
        }
        outcome.map_err(|error| fail(&error))?;
        Ok(text)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (label, text) = (path.display().to_string(), Self::read_text(path)?);
        let fail = |cause: &dyn std::fmt::Display| Error::usage(format!("{label}: {cause}"));
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let directory = parent.canonicalize().map_err(|error| fail(&error))?;
        let saved_digest = Some(crate::base::digest::of_bytes(&text));
        // Multi-line strings become scripts and settings, which must not depend on the editor that saved this file.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { name: stem(path), label, text, saved_digest, directory: Some(directory) })
    }

    /// How a command line in the working directory names the file.
    pub fn reference(&self) -> String {
        let Some(path) = self.path() else { return self.name.clone() };
        // A way that leads into the home from above would put the user's name into the evidence.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).filter(|home| path.starts_with(home));
        let here = std::env::current_dir().ok().filter(|here| home.is_none_or(|home| here.starts_with(home)));
        let nearby = here.and_then(|here| Some(Path::new(".").join(path.strip_prefix(here).ok()?)));
        nearby.unwrap_or(path).display().to_string()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error_at(error.span().map_or(0, |span| span.start), &suggest(error.message())))
    }

    /// For a value that is made from this file and others. An error points to its keys here.
    pub fn interpret<T: DeserializeOwned>(&self, value: &serde_json::Value) -> Result<T> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let keys = error.path().iter().map(|key| key.to_string().trim_matches(['[', ']']).to_owned());
            let keys: Vec<String> = keys.collect();
            let cause = format!("at `{}`: {}", keys.join(" "), suggest(&error.inner().to_string()));
            self.error(&Vec::from_iter(keys.iter().map(String::as_str)), &cause)
        })
    }

    /// Of what the file says, so that comments and layout do not count, nor does the key `left_out`.
    pub fn digest(&self, left_out: Option<&str>) -> Result<String> {
        let mut table: toml::Table = self.parse()?;
        table.retain(|key, _| Some(key) != left_out);
        Ok(crate::base::digest::of_bytes(serde_json::json!(table).to_string()))
    }

    /// Where it lies on this machine, unless it is embedded.
    pub fn path(&self) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(Path::new(&self.label).file_name()?))
    }

    /// An error at the deepest key or array index of `keys` that the file has.
    pub fn error(&self, keys: &[&str], message: &str) -> Error {
        self.error_at(self.offset_of(keys).unwrap_or(0), message)
    }

    /// Places a template's error in this file.
    pub fn place<T>(&self, keys: &[&str], rendered: Rendered<T>) -> Result<T> {
        rendered.map_err(|cause| self.error(keys, &cause))
    }

    fn offset_of(&self, keys: &[&str]) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, 0);
        for key in keys {
            let by_index = || key.parse::<usize>().ok().and_then(|index| value.get(index));
            let Some(inner) = value.get(*key).or_else(by_index) else { break };
            (value, offset) = (inner.get_ref(), inner.span().start);
        }
        Some(offset)
    }

    fn error_at(&self, offset: usize, message: &str) -> Error {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        let place = format!("{}:{line}:{column}: {}", self.label, text::clip(message, 1000));
        Error::usage(format!("{place}\n{}", self.excerpt(before.len())))
    }

    /// The line at `offset`, with a mark under that place.
    fn excerpt(&self, offset: usize) -> String {
        let snippet = Snippet::source(&self.text).fold(true).annotation(AnnotationKind::Primary.span(offset..offset));
        Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)])
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Turns serde's list of valid names into the nearest one.
fn suggest(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        (Some("unknown field"), Some(name)) => text::unknown("key", name, quoted),
        (Some("unknown variant"), Some(name)) => text::unknown("value", name, quoted),
        _ => message.to_owned(),
    }
}
