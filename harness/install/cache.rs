//! Which versions are meant, and each one ready to start inside a world.

use super::runtime::{self, Language, NODE, PYTHON, Runtime};
use super::store::{self, Built, Entry, Label, Listed, Removal, Stage, Store};
use super::tool::{Environment, Tools};
use super::{OnFile, PACKAGE_DIR, Progress, Unpacked, installed_version, manifest, npm, pip, unpack};
use crate::base::error::{Error, Result};
use crate::base::machine::why_unstartable;
use crate::base::package::{Kind, Layout, Minimum, Package};
use crate::base::{Versions, digest, files};
use semver::Version;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The installed hosts. What [`Cache::ensure`] has given out is safe from pruning for as long as this value lives.
pub struct Cache {
    store: Store,
    environment: Environment,
}

/// One version of a host, and how a world starts it.
#[derive(Clone, Debug)]
pub struct Installed {
    pub version: Version,
    /// SHA-256 of a native program; for a script, of the names and contents of all its package's files.
    pub digest: String,
    /// Directories to mount read-only: outside, then inside the world.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// The start of the command line, inside the world.
    pub argv: Vec<String>,
    /// Variables that it needs to start.
    pub env: BTreeMap<String, String>,
    /// Directories to add to `PATH`, inside the world.
    pub path: Vec<PathBuf>,
    /// Where the install differs from what its makers asked for. Evidence should show these.
    pub notes: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Facts {
    /// An index into the layouts that cover the version.
    layout: usize,
    digest: String,
}

impl Cache {
    /// The cache at `SANDPROOF_CACHE`, else `sandproof` in the XDG cache. Nothing is written until it is used.
    pub fn open() -> Result<Self> {
        Self::with_environment(std::env::vars_os())
    }

    /// As [`Cache::open`], with these variables in place of the process's, for the package managers too.
    pub fn with_environment(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let environment = Environment::new(variables.into_iter().collect())?;
        let path = |name| environment.get(name).map(PathBuf::from);
        let root = path("SANDPROOF_CACHE")
            .or_else(|| Some(path("XDG_CACHE_HOME").filter(|cache| cache.is_absolute())?.join("sandproof")))
            .or_else(|| Some(path("HOME").or_else(std::env::home_dir)?.join(".cache/sandproof")))
            .ok_or_else(|| Error::unable("there is no home for the cache; set SANDPROOF_CACHE to a directory"))?;
        Ok(Self { store: Store::new(files::resolved(&std::path::absolute(&root).on("find", &root)?)), environment })
    }

    pub fn root(&self) -> &Path {
        &self.store.root
    }

    /// The versions meant, in ascending order. `latest` and a range ask the registry.
    pub fn resolve(&self, host: &str, package: &Package, versions: &Versions) -> Result<Vec<Version>> {
        let found = match versions {
            Versions::Exact(version) => Ok(vec![version.clone()]),
            Versions::Installed => self.on_path(host, package).map(|version| vec![version]),
            Versions::Latest => self.latest(package).map(|version| vec![version]),
            Versions::Range { .. } => self.in_range(package, versions),
        };
        found.map_err(|error| Error { message: format!("cannot resolve {host}@{versions}: {error}"), ..error })
    }

    /// Installs the version unless a sound copy is cached, in which case no program is started.
    pub fn ensure(
        &self,
        host: &str,
        package: &Package,
        version: &Version,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Installed> {
        self.install(host, package, version, progress)
            .map_err(|error| Error { message: format!("cannot install {host} {version}: {error}"), ..error })
    }

    /// The user's own copy, ready to start inside a world.
    pub fn adopt(&self, own: &Unpacked, version: &Version, digest: String, progress: Progress) -> Result<Installed> {
        Ok(Installed { digest, ..self.in_world(&own.layout, own.tree.clone(), version, None, progress)? })
    }

    /// Every entry, by name and version.
    pub fn list(&self) -> Result<Vec<Listed>> {
        self.store.list()
    }

    /// Removes an entry, unless a running sandproof uses it.
    pub fn remove(&self, entry: &Listed) -> Result<Removal> {
        self.store.remove(entry)
    }

    /// Removes what interrupted installs have left.
    pub fn sweep(&self) -> Result<()> {
        self.store.sweep()
    }

    fn on_path(&self, host: &str, package: &Package) -> Result<Version> {
        let advice = format!("name the version, as in `{host}@1.2.3`");
        let program = self.environment.find(host).into_iter().next();
        let program = program.ok_or_else(|| Error::unable(format!("no `{host}` is on PATH; {advice}")))?;
        let variable = |name: &str| self.environment.get(name).map(PathBuf::from);
        let preferred = package.prefers.as_ref().and_then(|prefers| prefers.instead_of(&program, variable));
        let in_program = || package.prefers.as_ref()?.version_in(preferred.as_ref()?);
        let program = preferred.clone().unwrap_or(program);
        in_program().or_else(|| installed_version(&program, package)).ok_or_else(|| {
            Error::unable(format!(
                "neither the package nor the path of {} gives its version; {advice}",
                program.display()
            ))
        })
    }

    fn latest(&self, package: &Package) -> Result<Version> {
        let stage = self.store.stage()?;
        let tools = self.tools(&stage, "", &|_| {});
        let latest = match package.kind {
            Kind::Npm => npm::latest(tools, &package.package)?,
            Kind::Pip => pip::releases(tools, &package.package)?.into_iter().next().flatten(),
        };
        let latest = latest
            .ok_or_else(|| Error::unable("the latest release has no version of the form 1.2.3; name a version"))?;
        version_in(package, latest)
    }

    fn in_range(&self, package: &Package, range: &Versions) -> Result<Vec<Version>> {
        let stage = self.store.stage()?;
        let tools = self.tools(&stage, "", &|_| {});
        let mut releases = match package.kind {
            Kind::Npm => npm::releases(tools, &package.package)?,
            Kind::Pip => pip::releases(tools, &package.package)?.into_iter().flatten().collect(),
        };
        releases.retain(|release| release.pre.is_empty());
        let mut releases = versions_in(package, releases, range)?;
        releases.sort();
        releases.dedup();
        let known = match (releases.first(), releases.last()) {
            (Some(first), Some(last)) => format!("the registry has {first} to {last}"),
            _ => "the registry has none".to_owned(),
        };
        releases.retain(|release| range.contains(release));
        if releases.is_empty() {
            return Err(Error::unable(format!("no release of {} is in that range; {known}", package.package)));
        }
        Ok(releases)
    }

    fn install(&self, host: &str, package: &Package, version: &Version, progress: Progress) -> Result<Installed> {
        package.check().map_err(Error::usage)?;
        let layouts = package.layouts_of(version);
        if layouts.is_empty() {
            return Err(Error::unable("no [[install.layout]] of the host file covers that version; add one"));
        }
        let python = package.python.as_ref().map(|minimum| self.runtime(&PYTHON, minimum, progress)).transpose()?;
        let entry = self.entry(host, package, version, &layouts, python.as_ref(), progress)?;
        let layout = layouts.get(entry.facts.layout).ok_or_else(|| {
            Error::unable(format!("its record in the cache is wrong; run `sandproof cache prune {host}@{version}`"))
        })?;
        if let Some(cause) = why_unstartable(&entry.tree.join(&layout.program)).filter(|_| layout.node.is_none()) {
            return Err(Error::unable(cause));
        }
        let installed = self.in_world(layout, entry.tree, version, python, progress)?;
        Ok(Installed { digest: entry.facts.digest, notes: entry.label.notes, ..installed })
    }

    /// How a world starts the files in `tree`. The caller adds their digest.
    fn in_world(
        &self,
        layout: &Layout,
        tree: PathBuf,
        version: &Version,
        python: Option<Runtime>,
        progress: Progress,
    ) -> Result<Installed> {
        let node = layout.node.as_ref().map(|minimum| self.runtime(&NODE, minimum, progress)).transpose()?;
        let inside = Path::new(PACKAGE_DIR);
        let interpreter =
            node.as_ref().map(Runtime::inside_program).or(python.as_ref().map(|_| inside.join("bin/python")));
        let argv = interpreter.into_iter().chain([inside.join(&layout.program)]);
        // A Node program may start `node` by name. A Python one has `sys.executable`.
        let node_directory = node.as_ref().and_then(Runtime::mount).map(|(_, inside)| inside.join("bin"));
        let runtime = node.or(python);
        Ok(Installed {
            version: version.clone(),
            digest: String::new(),
            mounts: [(tree, inside.to_owned())].into_iter().chain(runtime.as_ref().and_then(Runtime::mount)).collect(),
            argv: argv.map(|word| word.display().to_string()).collect(),
            env: runtime.as_ref().and_then(Runtime::inside_env).into_iter().chain(layout.env.clone()).collect(),
            path: layout.path.iter().map(|directory| inside.join(directory)).chain(node_directory).collect(),
            notes: Vec::new(),
        })
    }

    /// The key names the package and not the host, so host files that differ in other ways share one copy.
    fn entry(
        &self,
        host: &str,
        package: &Package,
        version: &Version,
        layouts: &[&Layout],
        python: Option<&Runtime>,
        progress: Progress,
    ) -> Result<Entry<Facts>> {
        let shapes =
            layouts.iter().map(|layout| (&layout.keep, &layout.program, &layout.brotli, layout.node.is_some()));
        let recipe =
            (package.kind, shapes.collect::<Vec<_>>(), python.map(|python| (python.series(), python.inside_program())));
        let release = package.release_with(version).map_err(Error::unable)?;
        let key = store::key(&format!("{}@{release}", package.package), &recipe);
        let title = format!("{host} {version}");
        self.store.get_or_build(&key, &title, progress, |stage, tree| {
            let activity = format!("installing {title}");
            progress(&activity);
            let tools = self.tools(stage, &activity, progress);
            let fetched = match (package.kind, python) {
                (Kind::Pip, Some(python)) => pip::fetch(tools, &package.package, release, python)?,
                (Kind::Pip, None) => pip::fetch_wheel(tools, &package.package, release)?,
                (Kind::Npm, _) => npm::fetch(tools, &package.package, release)?,
            };
            fetched.notes.iter().for_each(|note| progress(&format!("{title}: {note}")));
            let layout = unpack::arrange(&fetched, layouts, tree)?;
            let program = tree.join(&layouts[layout].program);
            let digest = if python.is_some() || layouts[layout].node.is_some() {
                manifest::program_digest(tree)?
            } else {
                digest::of_file(&program).on("read", &program)?
            };
            let label = Label { name: host.to_owned(), version: version.to_string(), notes: fetched.notes };
            Ok(Built { label, facts: Facts { layout, digest }, describes: None })
        })
    }

    fn runtime(&self, language: &Language, minimum: &Minimum, progress: Progress) -> Result<Runtime> {
        let title = format!("{} {minimum} or later", language.name);
        let entry = self.store.get_or_build(&store::key(&title, &()), &title, progress, |stage, tree| {
            let activity = format!("getting {title}");
            progress(&activity);
            runtime::provide(self.tools(stage, &activity, progress), language, minimum, tree)
        });
        let runtime = Runtime(entry?);
        // The cache may have been filled on another system.
        match why_unstartable(&runtime.outside_program()) {
            Some(cause) => Err(Error::unable(format!("the cached {} cannot start: {cause}", language.name))),
            None => Ok(runtime),
        }
    }

    fn tools<'a>(&'a self, stage: &'a Stage, activity: &'a str, progress: Progress<'a>) -> Tools<'a> {
        Tools { environment: &self.environment, stage, activity, progress }
    }
}

fn version_in(package: &Package, release: Version) -> Result<Version> {
    package.version_in(release.clone()).ok_or_else(|| {
        Error::unable(format!(
            "it is not known which version {} {release} holds; add it to `install.releases` in a copy of the host file",
            package.package
        ))
    })
}

/// The program's versions in these releases. One that is not known is an error if it may lie in the range.
fn versions_in(package: &Package, releases: Vec<Version>, range: &Versions) -> Result<Vec<Version>> {
    let Versions::Range { from, to } = range else { return Ok(releases) };
    let first = package.releases.iter().rfind(|(version, _)| from.as_ref().is_some_and(|from| *version <= from));
    let last = package.releases.iter().find(|(version, _)| to.as_ref().is_some_and(|to| *version >= to));
    let may_be_meant = |release: &Version| {
        first.is_none_or(|(_, first)| release >= first) && last.is_none_or(|(_, last)| release <= last)
    };
    releases.into_iter().filter(may_be_meant).map(|release| version_in(package, release)).collect()
}
