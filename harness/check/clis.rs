//! The agent CLIs that the person has, found without running any.

use super::Person;
use crate::base::error::{Error, Result};
use crate::base::machine::why_unstartable;
use crate::base::{Vars, Versions, digest};
use crate::catalog::{Drive, HOSTS, Host, HostChoice};
use crate::install::{self, Cache, Installed, PACKAGE_DIR};
use crate::run;
use semver::Version;
use std::path::{Path, PathBuf};

pub struct Cli {
    /// As this version has it, under the drive of a check.
    pub host: Host,
    pub version: Version,
    /// The person's own program, without links.
    pub program: Option<PathBuf>,
    /// Present where that is not what is tried.
    pub note: Option<&'static str>,
}

/// Those that `--host` names, or else all on `PATH`.
pub fn find_clis(cache: &Cache, chosen: &[HostChoice]) -> Result<Vec<Cli>> {
    let mut clis = Vec::new();
    let on_path = |host: Host| which::which(host.name()).is_ok().then_some(HostChoice { host, versions: None });
    let found: Vec<HostChoice> =
        HOSTS.all().into_iter().filter(|_| chosen.is_empty()).flat_map(Host::parse).filter_map(on_path).collect();
    for choice in chosen.iter().chain(&found) {
        let host = &choice.host;
        if host.file.check.is_none() {
            return Err(host.source.error(&[], "missing table `check`, which says where the user's settings lie"));
        }
        let own =
            run::versions(cache, host, Some(&Versions::Installed)).ok().and_then(|found| found.into_iter().next());
        let program = which::which(host.name()).ok().and_then(|program| program.canonicalize().ok());
        let (versions, note) = match (&choice.versions, &own) {
            (Some(_), _) => (run::versions(cache, host, choice.versions.as_ref())?, None),
            (None, Some(own)) => (vec![own.clone()], None),
            (None, None) => {
                let note = if program.is_some() { "yours tells no version; name it after `@`" } else { "not on PATH" };
                (vec![host.file.pinned.clone()], Some(note))
            }
        };
        for version in versions {
            let program = program.clone().filter(|_| own.as_ref() == Some(&version));
            clis.push(Cli {
                host: host.driven(&version, drive(host)).unwrap_or_else(|_| host.clone()),
                version,
                program,
                note,
            });
        }
    }
    if clis.is_empty() {
        let names = Vec::from_iter(HOSTS.all().into_iter().map(|source| source.name)).join(", ");
        return Err(Error::unable(format!(
            "no agent CLI is on PATH; sandproof looked for {names}. Install one, or name one, as in `sandproof check --host claude`"
        )));
    }
    Ok(clis)
}

/// Over its protocol a host asks as in a terminal, and many times faster.
pub(super) fn drive(host: &Host) -> Drive {
    if host.has_drive(Drive::Protocol) { Drive::Protocol } else { Drive::Headless }
}

impl Cli {
    /// "Claude Code 2.1.358".
    pub fn title(&self) -> String {
        format!("{} {}", self.host.file.title, self.version)
    }

    /// It tells no version and has left no directory, so it may be another program of that name, as `goose` often is.
    pub fn may_be_namesake(&self, person: &Person) -> bool {
        let (model, vars) = (&self.host.file.model, Vars::default().with("home", &person.home));
        let moved = model
            .config_dir_env
            .iter()
            .filter_map(|(name, place)| Some(vars.with("value", person.env.get(name)?).path(place)));
        let mut directories = moved.chain([vars.path(&model.config_dir)]);
        self.host.file.check.as_ref().is_some_and(|check| check.has_namesake)
            && self.note.is_some()
            && directories.all(|directory| directory.is_ok_and(|directory| !Path::new(&directory).exists()))
    }

    /// The person's own copy, where a world can start it. Otherwise the same version is downloaded.
    pub(super) fn own_copy(&self, cache: &Cache) -> Result<Option<Installed>> {
        let Some((program, package)) = self.program.as_ref().zip(self.host.file.install.as_ref()) else {
            return Ok(None);
        };
        if let Some(unpacked) = install::unpacked(program, package).filter(|own| starts_in_world(&own.program)) {
            return cache.adopt(&unpacked, &self.version, unpacked.digest()?, &|_| {}).map(Some);
        }
        // A release that is one native file needs nothing around it.
        let is_one_file = package
            .layouts_of(&self.version)
            .iter()
            .all(|layout| layout.node.is_none() && layout.program.as_ref() == Path::new(self.host.name()));
        if !is_one_file
            || package.prefers.is_some()
            || crate::base::package::is_script(program)
            || !starts_in_world(program)
        {
            return Ok(None);
        }
        let inside = Path::new(PACKAGE_DIR).join(self.host.name());
        Ok(digest::of_file(program).ok().map(|digest| Installed {
            version: self.version.clone(),
            digest,
            argv: vec![inside.display().to_string()],
            mounts: vec![(program.clone(), inside)],
            env: Default::default(),
            path: Vec::new(),
            notes: Vec::new(),
        }))
    }

    /// The directory that a sandbox must show for the person's own program to start commands.
    pub(super) fn directory(&self, person: &Person) -> Option<String> {
        let program = self.program.as_ref()?;
        let unpacked = self.host.file.install.as_ref().and_then(|package| install::unpacked(program, package));
        let directory = unpacked.map_or(program.parent()?.to_owned(), |unpacked| unpacked.tree);
        (!Path::new(&person.home).starts_with(&directory)).then(|| directory.display().to_string())
    }
}

fn starts_in_world(program: &Path) -> bool {
    is_readable(program) && why_unstartable(program).is_none()
}

/// Root's worlds run as nobody.
fn is_readable(program: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    !nix::unistd::geteuid().is_root() || program.metadata().is_ok_and(|file| file.permissions().mode() & 0o005 == 0o005)
}
