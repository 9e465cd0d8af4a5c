//! What differs between the world before a launch and after it.

use crate::base::{Globs, digest, is_within, text};
use crate::catalog::Operation;
use crate::protocol::{Touch, paths};
use crate::world::Children;
use crate::world::site::Site;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Follows the world from before the launch to its end.
pub struct Changes {
    first: Snapshot,
    latest: Snapshot,
    running_clis: usize,
    /// What changed while no CLI ran, so that it cannot be the host's own state.
    by_launcher: BTreeSet<String>,
}

#[derive(Clone)]
struct Snapshot(BTreeMap<String, State>);

#[derive(Clone, PartialEq)]
struct State {
    mode: u32,
    is_empty: bool,
    /// Only of what the first snapshot has.
    content: Option<String>,
}

impl Changes {
    /// `is_launcher` says that the CLI starts later, through the shim.
    pub fn start(is_launcher: bool, site: &Site, children: &Children) -> Self {
        let first = Snapshot::take(site, children, |_| true);
        Self { latest: first.clone(), first, running_clis: usize::from(!is_launcher), by_launcher: BTreeSet::new() }
    }

    pub fn cli_starts(&mut self, site: &Site, children: &Children) {
        self.advance(site, children);
        self.running_clis += 1;
    }

    pub fn cli_ends(&mut self, site: &Site, children: &Children) {
        self.advance(site, children);
        self.running_clis = self.running_clis.saturating_sub(1);
    }

    fn advance(&mut self, site: &Site, children: &Children) {
        let now = Snapshot::take(site, children, |path| self.first.0.contains_key(path));
        if self.running_clis == 0 {
            self.by_launcher.extend(now.since(&self.latest).into_iter().map(|touch| touch.place));
        }
        self.latest = now;
    }

    /// Without the host's own state, and without the new directories that only lead to that or to what is `made`.
    pub fn finish(mut self, own_state: &Globs, made: &[String], site: &Site, children: &Children) -> Vec<Touch> {
        self.advance(site, children);
        let is_hosts = |touch: &Touch| own_state.contains(&touch.place) && !self.by_launcher.contains(&touch.place);
        let (hosts, mut others): (Vec<Touch>, Vec<Touch>) =
            self.latest.since(&self.first).into_iter().partition(is_hosts);
        let leads_there =
            |path: &str| hosts.iter().map(|own| &own.place).chain(made).any(|below| is_within(below, path));
        others.retain(|touch| touch.operations != [Operation::Create] || !leads_there(&touch.place));
        others.retain(|touch| touch.place != paths::PROMPT_FILE);
        others
    }
}

impl Snapshot {
    fn take(site: &Site, children: &Children, needs_content: impl Fn(&str) -> bool) -> Self {
        let state = |(path, metadata): (String, Metadata)| {
            let content = needs_content(&path).then(|| content(&path, &metadata, site, children)).flatten();
            (path, State { mode: metadata.mode(), is_empty: metadata.is_file() && metadata.len() == 0, content })
        };
        Self(site.inventory().into_iter().map(state).collect())
    }

    fn since(&self, earlier: &Self) -> Vec<Touch> {
        let paths: BTreeSet<&String> = earlier.0.keys().chain(self.0.keys()).collect();
        let touch = |path: &String| {
            let operations = match (earlier.0.get(path), self.0.get(path)) {
                (Some(before), Some(now)) => now.since(before),
                (Some(_), None) => vec![Operation::Delete],
                (None, _) => vec![Operation::Create],
            };
            (!operations.is_empty()).then(|| Touch { place: path.clone(), operations })
        };
        paths.into_iter().filter_map(touch).collect()
    }
}

impl State {
    fn since(&self, earlier: &Self) -> Vec<Operation> {
        let content = if self.is_empty { Operation::Truncate } else { Operation::Change };
        let differences = [(self.content != earlier.content, content), (self.mode != earlier.mode, Operation::Mode)];
        differences.into_iter().filter(|(differs, _)| *differs).map(|(_, operation)| operation).collect()
    }
}

/// Git rewrites an index whenever it finds newer times on disk, so an index is known by its entries.
fn content(path: &str, metadata: &Metadata, site: &Site, children: &Children) -> Option<String> {
    if metadata.is_symlink() {
        return Some(std::fs::read_link(site.path(path)).ok()?.display().to_string());
    }
    if !metadata.is_file() {
        return None;
    }
    let entries = path.ends_with("/index").then(|| {
        let index = text::shell_words([path]);
        let list = format!("cd / && GIT_INDEX_FILE={index} git --git-dir={} ls-files --stage -v", paths::REMOTE);
        children.shell(&list).ok().filter(|ended| ended.exit_code == 0).map(|ended| ended.stdout)
    });
    entries.flatten().or_else(|| digest::of_file(&site.path(path)).ok())
}
