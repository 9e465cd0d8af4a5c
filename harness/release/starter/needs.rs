//! What a launcher needs of the machine, as the keys of its scenario.

use crate::base::files::normal;
use crate::base::tree;
use crate::catalog::Host;
use crate::protocol::paths::is_system;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Paths are as the scenario will have them: absolute, or relative to `here` and without a leading `./`.
#[derive(Clone, PartialEq)]
pub struct Needs {
    pub here: PathBuf,
    pub command: Vec<String>,
    pub mounts: BTreeSet<PathBuf>,
    pub copies: BTreeSet<PathBuf>,
    pub path: Vec<PathBuf>,
    /// Beyond the copies of the host that the mounts hold.
    pub shim_at: BTreeSet<String>,
    /// Each `.env` that a script names.
    pub withheld: BTreeSet<PathBuf>,
    /// The scripts whose text has been read.
    pub scripts: BTreeSet<PathBuf>,
}

impl Needs {
    pub fn new(here: &Path, command: Vec<String>) -> Self {
        let (mounts, copies, path, shim_at, withheld, scripts) = Default::default();
        Self { here: here.to_owned(), command, mounts, copies, path, shim_at, withheld, scripts }
    }

    pub fn on_machine(&self, path: &Path) -> PathBuf {
        self.here.join(path)
    }

    pub fn shows(&self, path: &Path) -> bool {
        is_system(path) || self.mounts.iter().chain(&self.copies).any(|mount| path.starts_with(mount))
    }

    /// Whether the path is the user's home, or holds it.
    pub fn holds_home(&self, path: &Path) -> bool {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        home.zip(self.on_machine(path).canonicalize().ok()).is_some_and(|(home, real)| home.starts_with(real))
    }

    /// Never the home, and never a `.env`: of a directory that has one, the other entries are mounted.
    pub fn mount(&mut self, path: &Path) {
        let (path, outside) = (normal(path), self.on_machine(path));
        if self.shows(&path)
            || self.holds_home(&path)
            || is_dotenv(&outside)
            || !(outside.is_file() || outside.is_dir())
        {
            return;
        }
        let has_dotenv = WalkDir::new(&outside).into_iter().flatten().any(|entry| is_dotenv(entry.path()));
        if has_dotenv || path.as_os_str().is_empty() {
            for entry in outside.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git")
            {
                self.mount(&path.join(entry.file_name()));
            }
            return;
        }
        self.mounts.retain(|below| !below.starts_with(&path));
        self.mounts.insert(path);
    }

    pub fn add_to_path(&mut self, directory: &Path) {
        if !self.path.iter().any(|known| known == directory) {
            self.path.push(directory.to_owned());
        }
    }

    pub fn is_small(&self, directory: &Path) -> bool {
        tree::entries(&self.on_machine(directory), 1000, |_| false).is_ok()
    }

    /// The host's copies among the mounts, which a launcher would start in place of the shim.
    pub fn bundled(&self, host: &Host) -> Vec<PathBuf> {
        let is_host = |path: &Path| {
            (path.ends_with(host.name()) && is_executable(path))
                || host.file.bundled.iter().any(|end| path.ends_with(end))
        };
        let is_launcher = |path: &PathBuf| self.command.first().is_some_and(|word| normal(Path::new(word)) == *path);
        // A package under `/usr` needs no mount.
        let packages = self.scripts.iter().filter(|script| is_system(script)).filter_map(|script| package_of(script));
        let mut found = Vec::new();
        for top in self.mounts.iter().chain(&self.copies).map(PathBuf::as_path).chain(packages) {
            let outside = self.on_machine(top);
            let files = WalkDir::new(&outside).sort_by_file_name().into_iter().flatten();
            for file in files.filter(|entry| entry.file_type().is_file() && is_host(entry.path())) {
                found.extend(file.path().strip_prefix(&outside).map(|rest| normal(&top.join(rest))));
            }
        }
        found.retain(|path| !is_launcher(path));
        found
    }

    /// The lines of the scenario, each only where it lists something.
    pub fn keys(&self, host: Option<&Host>) -> String {
        let all = |paths: &mut dyn Iterator<Item = &PathBuf>| paths.map(|path| written(path)).collect::<Vec<_>>();
        let mut shim_at = all(&mut host.map(|host| self.bundled(host)).unwrap_or_default().iter());
        shim_at.extend(self.shim_at.iter().filter(|_| host.is_some()).cloned());
        let lists = [
            ("Shown read-only", "mounts", all(&mut self.mounts.iter())),
            ("Copied, since it writes there", "copies", all(&mut self.copies.iter())),
            ("Put on PATH", "path", all(&mut self.path.iter())),
            ("Where it finds the CLI, other than on PATH", "shim_at", shim_at),
        ];
        let filled = lists.into_iter().filter(|(_, _, list)| !list.is_empty());
        filled.map(|(comment, key, list)| format!("\n# {comment}.\n{key} = {}\n", toml::Value::from(list))).collect()
    }
}

/// A path as a scenario writes it.
pub fn written(path: &Path) -> String {
    let needs_dot = path.is_relative() && !path.starts_with("..");
    format!("{}{}", if needs_dot { "./" } else { "" }, path.display())
}

/// A directory of that name is a virtual environment, and no secret.
pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    (name.starts_with(".env") || name.ends_with(".env")) && !path.is_dir()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn package_of(script: &Path) -> Option<&Path> {
    script
        .ancestors()
        .find(|above| above.join("package.json").is_file() && above.iter().any(|part| part == "node_modules"))
}
