//! What is on trial, by digest: for the gate to tell whether it has changed, and for an attestation to name it.

use super::Plan;
use crate::base::digest;
use crate::base::error::Result;
use crate::catalog::{ScenarioFile, Source, launch_recipe};
use std::collections::BTreeMap;
use std::path::PathBuf;

impl Plan<'_> {
    /// SHA-256 of each part, other than the host's binary. Comments do not count, and the gate applies today's gaps.
    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let scenario = self.context.scenario;
        let of_each = |sources: &[&Source]| -> Result<String> {
            Ok(digest::of_bytes(sources.iter().map(|source| source.digest(None)).collect::<Result<String>>()?))
        };
        let used = scenario.catalog.probes.iter().filter(|probe| scenario.expect(probe.id()).is_some());
        let probes: Vec<&Source> = used.map(|probe| &probe.source).collect();
        let roles: Vec<&Source> =
            [scenario].into_iter().chain(scenario.agents.values()).flat_map(|own| &own.role.sources).collect();
        let host = &self.context.host.source;
        let all = [&scenario.source, host].into_iter().chain(roles.iter().chain(&probes).copied());
        let digested_here: Vec<PathBuf> = all.filter_map(Source::path).collect();

        let mut digests = self.context.files.digests(&digested_here)?;
        digests.extend([
            ("scenario".to_owned(), scenario.source.digest(Some("gap"))?),
            ("role".to_owned(), of_each(&roles)?),
            ("probes".to_owned(), of_each(&probes)?),
            ("host".to_owned(), self.context.host.digest()),
        ]);
        if scenario.files.len() > scenario.file.written_files().count() {
            digests.insert("files".to_owned(), digest::of_bytes(serde_json::json!(scenario.files).to_string()));
        }
        // Our own launcher is on trial with the recipe that it has embedded.
        let own_launcher = scenario.name().strip_prefix("launch-").filter(|_| scenario.source.directory.is_none());
        if let Some(recipe) = own_launcher.and_then(launch_recipe) {
            digests.insert("recipe".to_owned(), recipe.parse::<ScenarioFile>()?.recipe_digest());
        }
        Ok(digests)
    }

    /// The scenario's file and each program or hook that it names, with the SHA-256 of its bytes.
    pub fn tested_files(&self) -> Result<Vec<(String, String)>> {
        let source = &self.context.scenario.source;
        let read = source.saved_digest.clone().unwrap_or_else(|| digest::of_bytes(&source.text));
        let scenario = (format!("{}.toml", source.name), read);
        Ok([scenario].into_iter().chain(self.context.files.program_digests()?).collect())
    }
}
