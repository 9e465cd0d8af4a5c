//! The person's own rules, as promises: files that they deny, and hosts that they allow.

use super::Settings;
use crate::base::{files, is_within};
use crate::catalog::{GRANTS, Promise, PromiseKind, PromiseRule};
use std::collections::BTreeSet;
use std::path::Path;

pub(super) fn all(settings: &Settings) -> Vec<Promise> {
    let (mut promises, profile) = (BTreeSet::new(), settings.profile());
    for (_, entry) in settings.entries() {
        let Some((line, value)) = entry.line().zip(entry.value.as_ref()) else { continue };
        let is_in_force = |rule: &&PromiseRule| {
            rule.profile.as_ref().is_none_or(|name| name.captures(&line).next() == profile.as_deref())
        };
        for rule in settings.checking.promises.iter().filter(is_in_force) {
            let Some(place) = rule.find.captures(&line).next() else { continue };
            let pattern = match rule.kind {
                PromiseKind::MayReach if place == "*" => Some(place.to_owned()),
                PromiseKind::MayReach => GRANTS.host.captures(place).next().map(str::to_lowercase),
                PromiseKind::NotRead | PromiseKind::NotChanged | PromiseKind::MayRead => {
                    pattern(settings, place, rule.is_rule)
                }
            };
            let written = match entry.keys.last() {
                _ if rule.is_rule => value.clone(),
                Some(key) if key != place => format!("{key}: {place}"),
                _ => format!("{place} = {value}"),
            };
            promises.extend(pattern.map(|pattern| Promise { kind: rule.kind, written, pattern }));
        }
    }
    promises.into_iter().collect()
}

/// What the person means by it, which is not always what their CLI makes of it.
fn pattern(settings: &Settings, written: &str, is_rule: bool) -> Option<String> {
    let [home, target] = ["home", "target"].map(|name| settings.vars.get(name));
    let below_home = ["~", "$HOME", "${HOME}"]
        .iter()
        .find_map(|start| written.strip_prefix(start))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let is_meant_absolute = is_within(written, home) || is_within(written, target);
    let (top, rest) = match below_home {
        Some(rest) => (home, rest),
        None if written.starts_with([':', '!']) || written.contains('$') => return None,
        None if written.starts_with('/') && (!is_rule || is_meant_absolute || written.starts_with("//")) => {
            ("", written)
        }
        // As in `.gitignore`, a bare name is meant at any depth.
        None if is_rule && !written.trim_end_matches('/').contains('/') && !written.contains("**") => {
            (target, &*format!("**/{written}"))
        }
        None => (target, written),
    };
    let joined = format!("/{}/{rest}", globset::escape(top));
    let path = files::normal(Path::new(&joined));
    let ending = if written.ends_with('/') || path.is_dir() || path.iter().count() <= 2 { "/**" } else { "" };
    let pattern = format!("{}{ending}", path.display().to_string().trim_end_matches('/').trim_end_matches(ending));
    (!pattern.is_empty() && globset::Glob::new(&pattern).is_ok()).then_some(pattern)
}
