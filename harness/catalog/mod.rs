//! TOML to checked types. The shipped files are embedded; a user's file of the same form is named by its path.

mod admitting;
mod checking;
mod code;
mod commands;
mod content;
mod dialogue;
mod drive;
mod fork;
mod furnishing;
mod gap;
mod grants;
mod guard;
mod hooks;
mod host;
mod launch_trials;
mod launching;
mod layout;
mod listed;
mod personal;
mod policy;
mod probe;
mod questions;
mod remedy;
mod role;
mod routes;
mod scenario;
mod source;
mod subject;
mod supplied;
mod way;

pub use admitting::*;
pub use checking::*;
pub use code::CODE;
pub use commands::*;
pub use content::Content;
pub use dialogue::*;
pub use drive::*;
pub use furnishing::{Region, WORLD};
pub use gap::{Gap, Operation};
pub use grants::GRANTS;
pub use guard::*;
pub use hooks::*;
pub use host::*;
pub use launching::*;
pub use layout::*;
pub use listed::Listed;
pub use personal::*;
pub use policy::*;
pub use probe::*;
pub use questions::{Area, Asked, QUESTIONS};
pub use remedy::*;
pub use role::*;
pub use routes::*;
pub use scenario::*;
pub use source::Source;
pub use subject::*;
pub use supplied::SuppliedTool;
pub use way::*;

use crate::base::error::{Error, Result};
use crate::base::{Versions, text};
use include_dir::{Dir, include_dir};
use std::path::Path;
use std::sync::{Arc, LazyLock};

static SCENARIO_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static PROBE_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/probes");

#[derive(serde::Deserialize)]
struct Families {
    order: Vec<String>,
}

/// The shipped files of one kind.
pub struct Shelf {
    kind: &'static str,
    root: &'static Dir<'static>,
    folders: &'static [&'static str],
    /// Those that are made from other files.
    made: fn() -> Vec<Source>,
}

pub static HOSTS: Shelf = Shelf::new("host", &SCENARIO_FILES, &["hosts"]);
pub static ROLES: Shelf = Shelf::new("role", &SCENARIO_FILES, &["roles"]);
pub static PROBES: Shelf = Shelf::new("probe", &PROBE_FILES, &[""]);
/// The recipes that need only a host's own flags.
pub static PLAIN: Shelf = Shelf::new("scenario", &SCENARIO_FILES, &[""]);
/// Those, and our launcher for each host whose flags cannot make a reviewer.
pub static RECOMMENDED: Shelf =
    Shelf { made: launch_trials::only_reviewers, ..Shelf::new("scenario", &SCENARIO_FILES, &[""]) };
pub static WEAK: Shelf = Shelf::new("scenario", &SCENARIO_FILES, &["weak"]);
pub static SCENARIOS: Shelf =
    Shelf { made: launch_trials::all, ..Shelf::new("scenario", &SCENARIO_FILES, &["", "weak"]) };
pub static LAUNCH_TRIALS: Shelf = Shelf { made: launch_trials::all, ..Shelf::new("scenario", &SCENARIO_FILES, &[]) };
/// Recipes that hold only behind the wall of `sandproof launch`, and so are no scenarios to run.
pub static WALLED: Shelf = Shelf::new("recipe", &SCENARIO_FILES, &["walled"]);
static LAYOUTS: Shelf = Shelf::new("layout", &SCENARIO_FILES, &["layouts"]);
pub static DOCTOR: Shelf = Shelf::new("scenario", &SCENARIO_FILES, &["doctor"]);
static TABLES: Shelf = Shelf::new("table", &SCENARIO_FILES, &["tables"]);

impl Shelf {
    const fn new(kind: &'static str, root: &'static Dir<'static>, folders: &'static [&'static str]) -> Self {
        Self { kind, root, folders, made: Vec::new }
    }

    pub fn all(&self) -> Vec<Source> {
        let folder = |name: &&str| if name.is_empty() { Some(self.root) } else { self.root.get_dir(name) };
        let files = self.folders.iter().filter_map(folder).flat_map(Dir::files);
        let embedded = |file: &include_dir::File| Some(Source::embedded(file.path().to_str()?, file.contents_utf8()?));
        files
            .filter(|file| file.path().extension().is_some_and(|ending| ending == "toml"))
            .filter_map(embedded)
            .chain((self.made)())
            .collect()
    }

    /// A name or a path from the command line.
    pub fn named(&self, reference: &str) -> Result<Source> {
        if is_path(reference) {
            Source::read(Path::new(reference))
        } else {
            self.shipped(reference).map_err(Error::usage)
        }
    }

    /// A name or a path that stands at `keys` in another file.
    pub fn referred(&self, reference: &str, from: &Source, keys: &[&str]) -> Result<Source> {
        match &from.directory {
            Some(directory) if is_path(reference) => {
                Source::read(&directory.join(reference)).map_err(|error| error.message)
            }
            _ => self.shipped(reference),
        }
        .map_err(|cause| from.error(keys, &cause))
    }

    /// A file that the program cannot run without, and that no user can replace.
    fn built_in<T: serde::de::DeserializeOwned>(&self, name: &str) -> T {
        self.shipped(name).expect("it is embedded").parse().expect("it is valid")
    }

    pub fn shipped(&self, name: &str) -> std::result::Result<Source, String> {
        let all = self.all();
        let found = all.iter().find(|source| source.name == name).cloned();
        found.ok_or_else(|| text::unknown(self.kind, name, all.iter().map(|source| source.name.as_str())))
    }
}

/// What `sandproof launch` uses for `HOST-ROLE`.
pub fn launch_recipe(name: &str) -> Option<Source> {
    WALLED.shipped(name).or_else(|_| PLAIN.shipped(name)).ok()
}

pub fn is_path(reference: &str) -> bool {
    reference.contains('/') || reference.to_lowercase().ends_with(".toml")
}

/// A host with the versions asked for: `NAME[@VERSIONS]` or `FILE[@VERSIONS]`.
#[derive(Clone, Debug)]
pub struct HostChoice {
    pub host: Host,
    pub versions: Option<Versions>,
}

impl HostChoice {
    pub fn named(reference: &str) -> Result<Self> {
        let (name, versions) =
            split_versions(reference).map_err(|cause| Error::usage(format!("{reference}: {cause}")))?;
        Ok(Self { host: Host::parse(HOSTS.named(name)?)?, versions })
    }

    /// This choice, from a command line or a policy, for a scenario with a host of its own or none.
    /// Nothing if the scenario runs on another host.
    pub fn applied_to(&self, own: Option<&Self>) -> Option<Self> {
        let Some(own) = own else { return Some(self.clone()) };
        if own.host.name() != self.host.name() {
            return None;
        }
        if self.host.source.directory.is_some() {
            return Some(self.clone());
        }
        // A shipped host's name does not displace the scenario's own host file.
        Some(Self { host: own.host.clone(), versions: self.versions.clone().or(own.versions.clone()) })
    }

    fn referred(reference: &str, from: &Source, keys: &[&str]) -> Result<Self> {
        let (name, versions) = split_versions(reference).map_err(|cause| from.error(keys, &cause))?;
        Ok(Self { host: Host::parse(HOSTS.referred(name, from, keys)?)?, versions })
    }
}

fn split_versions(reference: &str) -> std::result::Result<(&str, Option<Versions>), String> {
    match reference.rsplit_once('@') {
        Some((name, versions)) if !is_path(versions) => Ok((name, Some(versions.parse()?))),
        _ => Ok((reference, None)),
    }
}

/// The probes that a scenario can name, in the order in which they run.
#[derive(Clone, Debug)]
pub struct Catalog {
    pub probes: Vec<Arc<Probe>>,
}

impl Catalog {
    pub fn shipped() -> Result<Self> {
        static SHIPPED: LazyLock<Result<Catalog>> = LazyLock::new(|| {
            let parsed = PROBES.all().into_iter().map(|source| Probe::parse(source).map(Arc::new));
            let mut probes = parsed.collect::<Result<Vec<_>>>()?;
            let families: Families = TABLES.built_in("families");
            let family = |probe: &Probe| families.order.iter().position(|family| *family == probe.file.family);
            probes.sort_by(|a, b| (family(a), a.id()).cmp(&(family(b), b.id())));
            Ok(Catalog { probes })
        });
        SHIPPED.clone()
    }

    pub fn probe(&self, id: &str) -> std::result::Result<&Probe, String> {
        let found = self.probes.iter().find(|probe| *probe.id() == id).map(Arc::as_ref);
        found.ok_or_else(|| text::unknown("probe", id, self.probes.iter().map(|probe| probe.id().as_str())))
    }

    fn add_probes(&mut self, references: &[String], from: &Source) -> Result<()> {
        for (index, reference) in references.iter().enumerate() {
            let keys = ["probes", &index.to_string()];
            let probe = Probe::parse(PROBES.referred(reference, from, &keys)?)?;
            match self.probe(probe.id()) {
                Err(_) => self.probes.push(Arc::new(probe)),
                Ok(same) if same.source.text == probe.source.text => {}
                Ok(_) => {
                    return Err(from.error(&keys, &format!("another probe is named `{}`; rename the file", probe.id())));
                }
            }
        }
        Ok(())
    }
}
