//! What a CLI rejects, or drops in silence, of a person's settings.

use super::Settings;
use super::document::{Entry, Syntax, line_at};
use crate::base::error::Result;
use crate::base::text;
use crate::catalog::Host;
use regex::Regex;
use std::collections::BTreeMap;

/// The cause, by file and line.
pub(super) type Faults = BTreeMap<(String, usize), String>;

/// `real` has the person's own texts, so its lines are theirs. `said` is what the host has printed of the copies.
pub(super) fn all(host: &Host, real: &Settings, said: &str) -> Result<Faults> {
    let mut faults = Faults::new();
    for (path, entries) in real.documents() {
        let line = |offset: usize| (path.clone(), line_at(&real.texts[path], offset));
        match entries {
            Err(malformed) => faults.extend([(
                line(malformed.offset),
                format!("the file cannot be read, so none of it applies: {}", text::one_line(&malformed.cause, 200)),
            )]),
            Ok(entries) => faults
                .extend(entries.iter().filter_map(|entry| Some((line(entry.span.start), misspelling(real, entry)?)))),
        }
    }
    for pattern in &real.checking.faults {
        let pattern = Regex::new(&format!("(?m){pattern}"))
            .map_err(|error| host.source.error(&["check", "faults"], &error.to_string()))?;
        for found in pattern.captures_iter(said) {
            let group = |name: &str| found.name(name).map(|part| part.as_str());
            let Some((path, line)) = locate(real, group("file"), group("key"), group("cause").unwrap_or_default())
            else {
                continue;
            };
            let cause = text::one_line(group("cause").unwrap_or_default(), 200);
            let cause = group("key").map_or(cause.clone(), |key| format!("{key}: {cause}"));
            let line = line.or(group("line").and_then(|number| number.parse().ok())).unwrap_or(1);
            faults.entry((path, line)).or_insert(cause);
        }
    }
    Ok(faults)
}

/// The file, and the line where that can be told from the key. Nothing for a file that is known to be malformed.
fn locate(real: &Settings, file: Option<&str>, key: Option<&str>, cause: &str) -> Option<(String, Option<usize>)> {
    let is_meant = |path: &String| file.is_none_or(|file| file == path);
    let has_key = |entry: &Entry| key.is_some_and(|key| without_indices(key) == entry.keys.join("."));
    let candidates: Vec<(&String, Entry)> =
        real.entries().filter(|(path, entry)| is_meant(path) && has_key(entry)).collect();
    // Of a list, the item that the host quotes.
    let is_quoted = |entry: &Entry| entry.value.as_ref().is_some_and(|value| cause.contains(&format!("\"{value}\"")));
    if let Some((path, entry)) = candidates.iter().min_by_key(|(_, entry)| !is_quoted(entry)) {
        return Some(((*path).clone(), Some(line_at(&real.texts[*path], entry.span.start))));
    }
    let usual = real.checking.editable.first().and_then(|template| real.vars.path(template).ok());
    let path = file.map(str::to_owned).or(usual)?;
    let text = real.texts.get(&path)?;
    match Syntax::of(&path) {
        Some(syntax) if syntax.entries(text).is_err() => None,
        // A comment or a last comma, which only some hosts take.
        Some(Syntax::Json) => {
            let strictly = serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}'));
            Some((path, strictly.err().map(|error| error.line())))
        }
        _ => Some((path, None)),
    }
}

fn without_indices(key: &str) -> String {
    Vec::from_iter(key.split(['.', '[', ']']).filter(|part| !part.is_empty() && part.parse::<usize>().is_err()))
        .join(".")
}

/// A key that is nearly one that matters, or that is one in the wrong table.
fn misspelling(settings: &Settings, entry: &Entry) -> Option<String> {
    let (key, above) = entry.keys.split_last()?;
    let tables = &settings.checking.keys;
    let known = tables.get(&above.join(" ")).filter(|known| !known.contains(key))?;
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let is_near = |other: &&String| {
        strsim::damerau_levenshtein(&plain(key), &plain(other)) <= if other.len() > 8 { 2 } else { 1 }
    };
    let meant = known.iter().find(is_near).map(|name| format!("did you mean `{name}`?"));
    let elsewhere = || {
        let (table, _) = tables.iter().find(|(_, names)| names.contains(key))?;
        Some(if table.is_empty() {
            "it belongs at the top".to_owned()
        } else {
            format!("it belongs under `{}`", table.replace(' ', "."))
        })
    };
    Some(format!("the key `{}` is ignored; {}", entry.keys.join("."), meant.or_else(elsewhere)?))
}
