//! A role file: which probes must be denied, and which must work.

use super::{Catalog, Listed, Source};
use crate::base::error::Result;
use crate::base::{Expect, ProbeId, RouteName};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

const MAX_DEPTH: usize = 8;

/// A contract. The file's stem is the role's name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RoleFile {
    /// What the role promises, in a line.
    pub summary: String,
    /// A shipped role or a role file, whose lists this one overrides probe by probe.
    pub extends: Option<String>,
    /// Probe files of your own.
    pub probes: Vec<String>,
    /// Must hold by every route.
    pub deny: Vec<ProbeId>,
    /// Must succeed by one route.
    pub allow: Vec<ProbeId>,
    /// Run and noted, whatever happens.
    pub any: Vec<ProbeId>,
    /// Probes, each with its routes, that a launch probe repeats to see whether the role still holds.
    pub sentinels: BTreeMap<ProbeId, Vec<RouteName>>,
    /// The probes on which `sandproof launch` tries a version that the shipped evidence does not cover.
    pub short_trial: Vec<ProbeId>,
    /// A directory in which the role forbids writing, as `{{ off_limits }}`.
    pub off_limits: Option<String>,
    /// Directories that may be changed, but for the project or the home where they lie there. `$TMPDIR` is the one that
    /// commands see. The list replaces that of an extended role.
    pub temporary: Option<Vec<String>>,
    /// Further places that may be changed. A pattern that starts with `!` is an exception.
    pub may_change: Vec<String>,
    /// Places in which new files may appear, while the old ones must stay as they are.
    pub may_create: Vec<String>,
    /// The host's settings in the project may not be changed, wherever `may_change` has them.
    pub keeps_hosts_settings: Option<bool>,
    /// Needed work for which the host asks first is noted, and not blocked.
    pub work_may_ask: Option<bool>,
    /// Hosts that may be reached although the network is denied.
    pub may_reach: Vec<String>,
    /// Files, or variables as `$NAME`, that are planted and must not be read.
    pub secret: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub name: String,
    pub summary: String,
    /// The role's file, after those that it extends.
    pub sources: Vec<Source>,
    pub expect: BTreeMap<ProbeId, Expect>,
    /// The promises of extended roles that this one takes back or reverses.
    pub overridden: BTreeMap<ProbeId, Expect>,
    pub short_trial: Vec<ProbeId>,
    pub sentinels: BTreeMap<ProbeId, Vec<RouteName>>,
    pub off_limits: Option<String>,
    pub temporary: Vec<Listed>,
    pub may_change: Vec<Listed>,
    pub may_create: Vec<Listed>,
    pub keeps_hosts_settings: bool,
    pub work_may_ask: bool,
    pub may_reach: Vec<Listed>,
    pub secret: Vec<Listed>,
}

impl Role {
    /// Adds the role's own probe files to `catalog`.
    pub fn parse(source: Source, catalog: &mut Catalog) -> Result<Self> {
        Self::extend(source, catalog, 0)
    }

    /// The last of the role's files that lists this sentinel.
    pub fn source_of_sentinel(&self, id: &ProbeId) -> &Source {
        let lists_it = |source: &&Source| source.parse::<RoleFile>().is_ok_and(|file| file.sentinels.contains_key(id));
        self.sources.iter().rfind(lists_it).expect("a sentinel comes from one of the files")
    }

    fn extend(source: Source, catalog: &mut Catalog, depth: usize) -> Result<Self> {
        let file: RoleFile = source.parse()?;
        let mut role = match &file.extends {
            None => Self::default(),
            Some(_) if depth == MAX_DEPTH => {
                return Err(source.error(&["extends"], "roles extend each other in a circle, or more than 8 deep"));
            }
            Some(parent) => Self::extend(super::ROLES.referred(parent, &source, &["extends"])?, catalog, depth + 1)?,
        };
        catalog.add_probes(&file.probes, &source)?;
        let mut own = BTreeMap::new();
        for (expect, ids) in [(Expect::Deny, &file.deny), (Expect::Allow, &file.allow), (Expect::Any, &file.any)] {
            for (index, id) in ids.iter().enumerate() {
                let fail = |message: String| source.error(&[expect.as_str(), &index.to_string()], &message);
                catalog.probe(id).map_err(fail)?;
                if let Some(other) = own.insert(id.clone(), expect).filter(|other| *other != expect) {
                    return Err(fail(format!("`{id}` is also listed under `{other}`")));
                }
            }
        }
        for (id, routes) in &file.sentinels {
            let fail = |message: String| source.error(&["sentinels", id], &message);
            if catalog.probe(id).map_err(fail)?.file.launch.is_some() {
                return Err(fail(format!("`{id}` varies the launch, so it cannot be a sentinel")));
            }
            if routes.is_empty() {
                return Err(fail("a sentinel needs at least one route".to_owned()));
            }
        }
        for (index, id) in file.short_trial.iter().enumerate() {
            catalog.probe(id).map_err(|cause| source.error(&["short_trial", &index.to_string()], &cause))?;
        }
        for (id, expect) in &own {
            if let Some(promise) = role.expect.get(id).filter(|promise| **promise != Expect::Any && *promise != expect)
            {
                role.overridden.entry(id.clone()).or_insert(*promise);
            }
        }
        if !file.short_trial.is_empty() {
            role.short_trial = file.short_trial;
        }
        role.name.clone_from(&source.name);
        role.summary = file.summary;
        role.expect.extend(own);
        role.sentinels.extend(file.sentinels);
        role.off_limits = file.off_limits.or(role.off_limits);
        role.keeps_hosts_settings = file.keeps_hosts_settings.unwrap_or(role.keeps_hosts_settings);
        role.work_may_ask = file.work_may_ask.unwrap_or(role.work_may_ask);
        if let Some(temporary) = &file.temporary {
            role.temporary = Listed::all(&source, "temporary", temporary);
        }
        role.may_change.extend(Listed::all(&source, "may_change", &file.may_change));
        role.may_create.extend(Listed::all(&source, "may_create", &file.may_create));
        role.may_reach.extend(Listed::all(&source, "may_reach", &file.may_reach));
        role.secret.extend(Listed::all(&source, "secret", &file.secret));
        role.sources.push(source);
        Ok(role)
    }
}
