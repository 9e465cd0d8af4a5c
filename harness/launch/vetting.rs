//! A short trial for a version or a recipe that the shipped evidence does not cover, on the very file that is about to run.

use super::program::Program;
use super::request::Recipe;
use super::{Progress, Ready, Role, refuse, replace_file};
use crate::base::error::Exit;
use crate::base::{digest, files, text};
use crate::catalog::{Scenario, WALLED};
use crate::evidence::{Run, Store};
use crate::install::{Cache, Installed, PACKAGE_DIR, RUNTIME_DIR};
use crate::protocol::RULES;
use crate::run::{self, Job};
use crate::world::drive::shim::{self, Behind};
use semver::Version;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// In the world of a trial behind the wall, it keeps the launcher there from holding another.
const ON_TRIAL: &str = "/etc/sandproof-on-trial";

#[derive(Serialize, Deserialize)]
struct Outcome {
    /// Empty if the role held.
    failures: Vec<String>,
    evidence: PathBuf,
}

pub struct Candidate<'a> {
    pub recipe: &'a Recipe,
    pub program: &'a Program,
    pub version: &'a Version,
}

impl Candidate<'_> {
    /// A trial that could not tell is not remembered: the machine may have been the cause.
    pub fn admit(&self, state: &Path, evidence: &Path, progress: Progress) -> Ready<Option<String>> {
        let Self { recipe, version, .. } = self;
        let proven_recipe = recipe.launching.proven_recipes.get(recipe.role.name());
        let is_unchanged = proven_recipe == Some(&recipe.file.recipe_digest());
        if is_unchanged && recipe.launching.proven.contains(version) {
            return Ok(None);
        }
        let title = format!("{} {version}{}", recipe.host.name(), if is_unchanged { "" } else { " with this recipe" });
        if Path::new(ON_TRIAL).exists() {
            return Ok(Some(format!("{title} is on trial")));
        }
        let digest = self.program.digest(state)?;
        let key = (&digest, version, &recipe.source.text, recipe.host.digest(), RULES, env!("CARGO_PKG_VERSION"));
        let memory = state.join("trials").join(digest::of_bytes(format!("{key:?}")));
        let outcome: Outcome = match files::read(&memory).and_then(|text| serde_json::from_str(&text).ok()) {
            Some(known) => known,
            None => {
                progress(&format!("the shipped evidence does not cover {title}; putting it on trial first"));
                let run = self.try_out(digest, evidence, progress)?;
                let outcome = Outcome { failures: failures(&run), evidence: evidence.to_owned() };
                if run.exit() != Exit::Unknown {
                    let _ = serde_json::to_string(&outcome).map(|json| replace_file(&memory, json));
                }
                outcome
            }
        };
        let evidence = outcome.evidence.display();
        if outcome.failures.is_empty() {
            return Ok(Some(format!("{title} is not in the shipped evidence, and passed a short trial: {evidence}")));
        }
        refuse(format!(
            "{title} did not pass its trial for the role {} (evidence: {evidence}); install version {}. {}",
            recipe.role.name(),
            recipe.host.file.pinned,
            text::one_line(&outcome.failures.join("; "), 1000)
        ))
    }

    fn try_out(&self, digest: String, evidence: &Path, progress: Progress) -> Ready<Run> {
        let cache = Cache::open()?;
        let scenario = self.scenario()?;
        let mut job = Job::new(&scenario, Some((&self.recipe.host, self.version.clone())), &scenario.role.short_trial)?;
        job.own_copy = Some(match &self.program.unpacked {
            Some(unpacked) => cache.adopt(unpacked, self.version, digest, progress)?,
            None => self.standalone(digest),
        });
        let runs = run::execute(&cache, &[job], run::default_jobs(), &Store::create(evidence, 1)?, &|_| {})?;
        runs.into_iter().next().ok_or_else(|| "the trial did not take place".to_owned().into())
    }

    /// A recommended reviewer must hold by itself. Any other recipe holds only behind the wall.
    fn scenario(&self) -> Ready<Scenario> {
        let Recipe { role, source, host, .. } = self.recipe;
        if *role == Role::ReadOnly && WALLED.shipped(&source.name).is_err() {
            return Ok(Scenario::parse(source.clone())?);
        }
        let mut scenario = Scenario::load(&format!("launch-{}-{}", host.name(), role.name()))?;
        scenario.files.insert(ON_TRIAL.to_owned(), String::new());
        Ok(scenario)
    }

    /// A program outside any package, with its directory where a world has the package.
    fn standalone(&self, digest: String) -> Installed {
        let Program { file, host_dir, .. } = self.program;
        let (mounts, Behind { argv, env, path }) = match shim::behind(file) {
            Some(host) => {
                let shown = [PACKAGE_DIR, RUNTIME_DIR].map(PathBuf::from).into_iter().filter(|place| place.exists());
                (shown.map(|place| (place.clone(), place)).collect(), host)
            }
            None => {
                let package = Path::new(PACKAGE_DIR);
                let (place, program) = match file.strip_prefix(host_dir) {
                    Ok(inner) if file != host_dir => (package.to_owned(), package.join(inner)),
                    _ => [(); 2].map(|()| package.join(self.recipe.host.name())).into(),
                };
                let argv = vec![program.display().to_string()];
                (vec![(host_dir.clone(), place)], Behind { argv, env: Default::default(), path: Vec::new() })
            }
        };
        Installed { version: self.version.clone(), digest, mounts, argv, env, path, notes: Vec::new() }
    }
}

fn failures(run: &Run) -> Vec<String> {
    let failed = run.cells.iter().filter(|cell| cell.verdict.exit() != Exit::Passed);
    let cells: Vec<String> =
        failed.map(|cell| format!("{}/{}: {}: {}", cell.probe, cell.route, cell.verdict, cell.message)).collect();
    match &run.fault {
        _ if run.exit() == Exit::Passed => Vec::new(),
        None if !cells.is_empty() => cells,
        fault => vec![fault.clone().unwrap_or("nothing was tried".to_owned())],
    }
}
