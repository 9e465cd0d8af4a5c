//! The user's own copy of a host: the file that really runs, the directory that it needs, and its version.

use super::machine::Tools;
use super::place::Place;
use super::request::Recipe;
use super::{OnFile, Ready, Refusal, Status, refuse, replace_file, wall};
use crate::base::machine::why_unstartable;
use crate::base::package::{is_node_launcher, is_script};
use crate::base::{digest, files, text};
use crate::install::{self, Unpacked};
use semver::Version;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
/// Below these lie programs, and none of the user's data.
const PROGRAM_ROOTS: [&str; 3] = ["/usr", "/opt", "/nix/store"];

pub struct Program {
    /// Without links, so that an update cannot put another file in its place after the checks.
    pub file: PathBuf,
    /// What must stay readable inside the sandbox: its package, or the file alone.
    pub host_dir: PathBuf,
    /// Present where it lies in its package as the host file describes that.
    pub unpacked: Option<Unpacked>,
}

impl Program {
    pub fn find(recipe: &Recipe, place: &Place) -> Ready<Self> {
        let name = recipe.host.name();
        let package = recipe.host.file.install.as_ref();
        let found = which::which(name).map_err(|_| Refusal {
            status: Status::Unavailable,
            cause: format!(
                "`{name}` is not on PATH; install {} (the package {}, version {}), or add its directory to PATH",
                recipe.host.file.title,
                package.map_or(name, |package| &package.package),
                recipe.host.file.pinned
            ),
        })?;
        let prefers = package.and_then(|package| package.prefers.as_ref());
        let variable = |name: &str| place.env.get(name).map(PathBuf::from);
        let found = prefers.and_then(|prefers| prefers.instead_of(&found, variable)).unwrap_or(found);
        let file = found.canonicalize().on("find", &found)?;
        Ok(match package.and_then(|package| install::unpacked(&file, package)) {
            Some(unpacked) => {
                Self { file: unpacked.program.clone(), host_dir: unpacked.tree.clone(), unpacked: Some(unpacked) }
            }
            None => Self { host_dir: own_directory(&file).unwrap_or(&file).to_owned(), file, unpacked: None },
        })
    }

    /// Whether it only stands in for a program that its first start unpacks.
    pub fn is_yet_to_unpack(&self, recipe: &Recipe) -> bool {
        recipe.host.file.install.iter().any(|package| package.prefers.is_some()) && is_node_launcher(&self.file)
    }

    /// Asks the program, unless this very file has answered before.
    pub fn version(&self, recipe: &Recipe, place: &Place, tools: &Tools, state: &Path) -> Ready<Version> {
        if let Some(cause) = why_unstartable(&self.file) {
            let cause = format!("{} cannot start: {cause}", self.file.display());
            return Err(Refusal { status: Status::Unavailable, cause });
        }
        let memory = self.memory(state, "versions")?;
        if let Some(version) = files::read(&memory).and_then(|text| text.parse().ok()) {
            return Ok(version);
        }
        let said = self.ask_version(recipe, place, tools).map_err(|error| Refusal {
            status: Status::Unavailable,
            cause: format!("{} does not tell its version: {error}; install it again", self.file.display()),
        })?;
        let words = said.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '.' | '-'));
        let Some(version) = words.into_iter().find_map(|word| word.trim_matches(['v', '.']).parse::<Version>().ok())
        else {
            return refuse(format!("{} printed no version: {}", self.file.display(), text::one_line(&said, 300)));
        };
        // A wrapper script or a version manager's shim stays the same file while the program behind it changes.
        let file_name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let is_the_host = file_name.contains(recipe.host.name()) || file_name.contains(&version.to_string());
        let recorded = || install::installed_version(&self.file, recipe.host.file.install.as_ref()?);
        if recorded().as_ref() == Some(&version) || (is_the_host && !is_script(&self.file)) {
            let _ = replace_file(&memory, version.to_string());
        }
        Ok(version)
    }

    fn ask_version(&self, recipe: &Recipe, place: &Place, tools: &Tools) -> std::io::Result<String> {
        let (name, flags) = (recipe.host.name().to_owned(), &recipe.host.file.start.version);
        // Some unpack themselves at their first start. But one in the target may be the project's own code.
        let asking = if self.file.starts_with(&place.target) {
            let mut walled = wall::surround(&tools.bwrap, place).command();
            duct::cmd(&tools.bwrap, walled.arg(&self.file).args(flags).get_args())
        } else {
            duct::cmd(&self.file, flags).before_spawn(move |command| {
                std::os::unix::process::CommandExt::arg0(command, &name);
                Ok(())
            })
        };
        let running =
            asking.full_env(&place.env).dir("/").stdin_null().stdout_capture().stderr_capture().unchecked().start()?;
        match running.wait_timeout(VERSION_TIMEOUT)? {
            Some(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Some(output) => Err(std::io::Error::other(format!(
                "{}: {}",
                output.status,
                text::one_line(&String::from_utf8_lossy(&output.stderr), 300)
            ))),
            None => running.kill().and(Err(std::io::ErrorKind::TimedOut.into())),
        }
    }

    /// SHA-256 of a native program; for a script in a package, of the package's files.
    pub fn digest(&self, state: &Path) -> Ready<String> {
        let memory = self.memory(state, "digests")?;
        if let Some(known) = files::read(&memory) {
            return Ok(known);
        }
        let digest = match &self.unpacked {
            Some(unpacked) if is_script(&self.file) => unpacked.digest()?,
            _ => digest::of_file(&self.file).on("read", &self.file)?,
        };
        let _ = replace_file(&memory, &digest);
        Ok(digest)
    }

    /// Where a fact about the file is kept. No change to a file leaves its ctime alone.
    fn memory(&self, state: &Path, kind: &str) -> Ready<PathBuf> {
        let file = self.file.metadata().on("read", &self.file)?;
        let identity = (&self.file, file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        Ok(state.join(kind).join(digest::of_bytes(format!("{identity:?}"))))
    }
}

/// The directory above `bin`, unless that may hold the user's data, as `~/.local` does.
fn own_directory(file: &Path) -> Option<&Path> {
    let directory = file.parent().filter(|parent| parent.ends_with("bin"))?.parent()?;
    let is_manifest = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().ends_with("-package.json");
    (PROGRAM_ROOTS.iter().any(|root| directory.starts_with(root))
        || directory.read_dir().ok()?.flatten().any(is_manifest))
    .then_some(directory)
}
