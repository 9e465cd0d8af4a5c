//! A recipe leaves the user's settings out, since they can widen the role. Two kinds of them must stay: what they deny,
//! and the provider that the code goes to. Each dialect of settings has its file here.

mod claude;
mod codex;
mod gemini;
mod grok;
mod listed;
mod opencode;
mod vibe;

use super::invocation::Grant;
use super::place::Place;
use super::request::Recipe;
use super::{Ready, Request};
use crate::base::{files, settings};
use crate::catalog::Dialect;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub struct Carrier<'a> {
    pub request: &'a Request,
    pub recipe: &'a Recipe,
    pub place: &'a Place,
    pub grant: &'a mut Grant,
}

/// One file of settings.
struct Settings {
    path: PathBuf,
    value: Value,
}

impl Carrier<'_> {
    pub fn carry(&mut self) -> Ready<()> {
        listed::carry(self)?;
        match self.recipe.launching.dialect {
            Some(Dialect::Claude) => claude::carry(self),
            Some(Dialect::Codex) => codex::carry(self),
            Some(Dialect::Gemini) => gemini::carry(self),
            Some(Dialect::Grok) => grok::carry(self),
            Some(Dialect::Opencode) => opencode::carry(self),
            Some(Dialect::Vibe) => vibe::carry(self),
            None => Ok(()),
        }
    }

    fn config_dir(&self) -> &Path {
        Path::new(self.place.vars.get("config_dir"))
    }

    /// The position of the value that follows a flag.
    fn value_of(&self, flag: &str) -> Ready<usize> {
        let position = self.grant.args.iter().position(|word| word == flag);
        Ok(position.ok_or(format!("the recipe has no {flag}, so your own limits cannot be added"))? + 1)
    }

    fn tell(&mut self, what: &str, from: &Path) {
        self.grant.notes.push(format!("carried over from {}: {what}", from.display()));
    }

    /// Passes one of the user's variables on, which their provider's settings name.
    fn pass(&mut self, name: &str) {
        self.grant.inherited.extend(std::env::var(name).ok().map(|value| (name.to_owned(), value)));
    }
}

impl Settings {
    /// A file that is absent or blank has no settings. One that cannot be read may hold limits, and so stops the launch.
    fn read(path: &Path) -> Ready<Self> {
        let text = match files::read(path) {
            None if path.exists() => Err("it cannot be opened".to_owned()),
            text => Ok(text.unwrap_or_default()),
        };
        let value = text.and_then(|text| match path.extension().and_then(|ending| ending.to_str()) {
            Some("yaml" | "yml") => settings::parse_yaml(&text),
            ending => Self::parse(&text, ending == Some("toml")),
        });
        let advice = "your deny rules and your provider would be lost; mend it";
        let value = value.map_err(|cause| format!("{}: {}; {advice}", path.display(), cause.trim_end()))?;
        Ok(Self { path: path.to_owned(), value })
    }

    /// A project's file may come from anyone, and the host would pass over a broken one too.
    fn of_project(path: &Path, carrier: &mut Carrier) -> Self {
        Self::read(path).unwrap_or_else(|_| {
            carrier.grant.notes.push(format!("{} cannot be read, so its deny rules are left out", path.display()));
            Self { path: path.to_owned(), value: Value::Null }
        })
    }

    fn parse(text: &str, is_toml: bool) -> Result<Value, String> {
        match text.trim_start_matches('\u{feff}') {
            text if text.trim().is_empty() => Ok(Value::Null),
            text if is_toml => toml::from_str(text).map_err(|error| {
                let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
                format!("{} on line {line}", error.message())
            }),
            text => jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| error.to_string()),
        }
    }

    fn at(&self, pointer: &str) -> &Value {
        self.value.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// The items of a list, or the one value that stands in its place.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Adds to the list at a JSON pointer, which need not exist.
fn add_at(document: &mut Value, pointer: &str, added: Vec<Value>) {
    let wrap = |inner: Value, key: &str| Value::from_iter([(key, inner)]);
    if !added.is_empty() {
        let nested = pointer[1..].rsplit('/').fold(Value::from(added), wrap);
        crate::base::merge::values(document, nested, crate::base::merge::Lists::Join);
    }
}
