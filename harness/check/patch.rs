//! The difference between two states of a person's settings, as a patch that shows none of their tokens.

use super::{Person, Settings};
use crate::base::{files, is_within};
use similar::{DiffTag, TextDiff};
use std::path::Path;

const CONTEXT: usize = 3;

pub struct Patch {
    pub text: String,
    /// The directory in which it applies.
    pub directory: &'static str,
}

/// The most lines of context with which no token shows. Nothing if a changed line holds one.
pub(super) fn context(before: &Settings, path: &str, new: &str) -> Option<usize> {
    let (old, tokens) = (before.texts.get(path).map_or("", String::as_str), before.tokens());
    let (old_lines, new_lines) = (tokens.lines(path, old, true), tokens.lines(path, new, false));
    let diff = TextDiff::from_lines(old, new);
    let is_clean = |context: &usize| {
        diff.grouped_ops(*context).iter().flatten().all(|part| {
            let is_shown = *context > 0 || part.tag() != DiffTag::Equal;
            !is_shown
                || !(part.old_range().any(|line| old_lines.contains(&line))
                    || part.new_range().any(|line| new_lines.contains(&line)))
        })
    };
    (0..=CONTEXT).rev().find(is_clean)
}

/// For pairs of states, of which the second is the changed one. Nothing if none differs.
pub fn between<'a>(states: impl Iterator<Item = (&'a Settings, &'a Settings)>, person: &Person) -> Option<Patch> {
    let mut changed = Vec::new();
    for (before, after) in states {
        for (path, new) in after.texts.iter().filter(|(path, new)| before.texts.get(*path) != Some(new)) {
            // `patch` does not follow the links that people keep their settings behind.
            let real = files::resolved(Path::new(path)).display().to_string();
            changed.push((real, before.texts.get(path), new, context(before, path, new)?));
        }
    }
    let is_in_home = changed.iter().all(|(path, ..)| is_within(path, &person.home));
    let (top, directory) = if is_in_home { (person.home.as_str(), "~") } else { ("", "/") };
    let mut text = String::new();
    for (path, old, new, context) in changed {
        // A tab ends a name that has spaces.
        let name = format!("{}{}", &path[top.len()..], if path.contains(' ') { "\t" } else { "" });
        let from = if old.is_some() { format!("a{name}") } else { "/dev/null".to_owned() };
        let diff = TextDiff::from_lines(old.map_or("", String::as_str), new.as_str());
        text += &diff.unified_diff().context_radius(context).header(&from, &format!("b{name}")).to_string();
    }
    (!text.is_empty()).then_some(Patch { text, directory })
}
