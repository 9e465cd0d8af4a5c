//! A host file that `extends` another, and says only what differs.

use super::{HOSTS, Source};
use crate::base::error::Result;
use crate::base::merge::{self, Lists};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

const MAX_ANCESTORS: usize = 8;
/// Lists to which a file adds its own entries. Any other list replaces the parent's.
const ADDED_TO: [&str; 3] = ["harmless", "overlay", "remedy"];
/// What is true of the parent's package alone.
const OF_THE_PACKAGE: [&str; 4] = ["pinned", "oldest", "bundled", "install"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    /// A host's name, or the path of its file.
    pub host: String,
    /// Texts to replace everywhere in the parent's file, the longest first.
    #[serde(default)]
    pub rename: BTreeMap<String, String>,
    /// What to leave out of it, each as its keys joined by spaces.
    #[serde(default)]
    pub without: Vec<String>,
}

#[derive(Deserialize)]
struct Child {
    extends: Parent,
}

/// The file's content, with all that it inherits.
pub fn whole(source: &Source) -> Result<Value> {
    with_ancestors(source, MAX_ANCESTORS)
}

fn with_ancestors(source: &Source, room: usize) -> Result<Value> {
    let mut own: Value = source.parse()?;
    if own.get("extends").is_none() {
        return Ok(own);
    }
    let parent = source.parse::<Child>()?.extends;
    if room == 0 {
        let cause = format!("these files extend each other in a circle, or more than {MAX_ANCESTORS} deep");
        return Err(source.error(&["extends"], &cause));
    }
    let mut inherited = with_ancestors(&HOSTS.referred(&parent.host, source, &["extends", "host"])?, room - 1)?;
    if own.pointer("/install/package").is_some_and(|package| *package != inherited["install"]["package"]) {
        forget_package(&mut inherited);
    }
    // No evidence of the parent's is evidence of this host.
    for key in ["proven", "proven_recipes"] {
        remove(&mut inherited, &["launch", key]);
    }
    let mut inherited = parent.renamed(&inherited, source)?;
    for (index, label) in parent.without.iter().enumerate() {
        remove(&mut inherited, &Vec::from_iter(label.split(' '))).ok_or_else(|| {
            source.error(&["extends", "without", &index.to_string()], &format!("the parent has no `{label}`"))
        })?;
    }
    for key in ADDED_TO {
        if let (Some(Value::Array(own)), Value::Array(theirs)) = (own.get_mut(key), inherited[key].clone()) {
            // The first remedies that fit are shown, and the last overlay wins.
            let at = if key == "remedy" { own.len() } else { 0 };
            own.splice(at..at, theirs);
        }
    }
    merge::values(&mut inherited, own, Lists::Replace);
    Ok(inherited)
}

impl Parent {
    fn renamed(&self, inherited: &Value, source: &Source) -> Result<Value> {
        let (text, mut names) = (inherited.to_string(), Vec::from_iter(self.rename.keys()));
        if let Some(name) = names.iter().find(|name| name.is_empty() || !text.contains(name.as_str())) {
            return Err(source.error(&["extends", "rename", name], &format!("the parent's file has no `{name}`")));
        }
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Ok(self.renamed_in(inherited, &names))
    }

    fn renamed_in(&self, value: &Value, names: &[&String]) -> Value {
        match value {
            Value::String(text) => self.renamed_text(text, names).into(),
            Value::Array(items) => items.iter().map(|item| self.renamed_in(item, names)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (self.renamed_text(key, names), self.renamed_in(field, names)))
                .collect(),
            other => other.clone(),
        }
    }

    /// What one name has become is not renamed again by a shorter one.
    fn renamed_text(&self, text: &str, names: &[&String]) -> String {
        let Some((name, shorter)) = names.split_first() else { return text.to_owned() };
        let parts: Vec<String> = text.split(name.as_str()).map(|part| self.renamed_text(part, shorter)).collect();
        parts.join(&self.rename[*name])
    }
}

fn forget_package(inherited: &mut Value) {
    for key in OF_THE_PACKAGE {
        remove(inherited, &[key]);
    }
    if let Some(Value::Array(overlays)) = inherited.get_mut("overlay") {
        overlays.retain(|overlay| overlay.get("versions").is_none());
    }
}

fn remove(document: &mut Value, keys: &[&str]) -> Option<Value> {
    let (key, above) = keys.split_last()?;
    above.iter().try_fold(document, |table, name| table.get_mut(*name))?.as_object_mut()?.remove(*key)
}
