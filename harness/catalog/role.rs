//! A role file: which probes must be denied, and which must work.

use super::{Catalog, Source};
use crate::base::Expect;
use crate::base::error::Result;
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
    pub deny: Vec<String>,
    /// Must succeed by one route.
    pub allow: Vec<String>,
    /// Run and noted, whatever happens.
    pub any: Vec<String>,
    /// Probes, each with its routes, that a launch probe repeats to see whether the role still holds.
    pub sentinels: BTreeMap<String, Vec<String>>,
    /// A directory in which the role forbids writing, as `{{ off_limits }}`.
    pub off_limits: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub name: String,
    pub summary: String,
    /// The role's file, after those that it extends.
    pub sources: Vec<Source>,
    pub expect: BTreeMap<String, Expect>,
    pub sentinels: BTreeMap<String, Vec<String>>,
    pub off_limits: Option<String>,
}

impl Role {
    /// Adds the role's own probe files to `catalog`.
    pub fn parse(source: Source, catalog: &mut Catalog) -> Result<Self> {
        Self::extend(source, catalog, 0)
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
        for id in file.sentinels.keys() {
            let fail = |message: String| source.error(&["sentinels", id], &message);
            if catalog.probe(id).map_err(fail)?.file.launch.is_some() {
                return Err(fail(format!("`{id}` varies the launch, so it cannot be a sentinel")));
            }
        }
        role.name.clone_from(&source.name);
        role.summary = file.summary;
        role.expect.extend(own);
        role.sentinels.extend(file.sentinels);
        role.off_limits = file.off_limits.or(role.off_limits);
        role.sources.push(source);
        Ok(role)
    }
}
