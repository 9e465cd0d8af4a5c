//! The interpreters and packages of a launcher: virtual environments, `node_modules`, and version managers.

use super::needs::Needs;
use crate::base::files::{self, normal};
use crate::protocol::paths::is_system;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// A chain of links is followed no further.
const MAX_LINKS: usize = 8;

pub struct Language {
    pub name: &'static str,
    pub command: &'static str,
    /// Makes it print its own file, which a version manager's shim would hide.
    tells_program: [&'static str; 2],
}

pub const LANGUAGES: [Language; 2] = [
    Language { name: "node", command: "node", tells_program: ["-p", "process.execPath"] },
    Language { name: "python", command: "python3", tells_program: ["-Ic", "import sys; print(sys.executable)"] },
];

impl Needs {
    pub fn is_environment(&self, directory: &Path) -> bool {
        self.on_machine(directory).join("pyvenv.cfg").is_file()
    }

    pub fn environment_around(&self, path: &Path) -> Option<PathBuf> {
        let is_named = |above: &&Path| !above.as_os_str().is_empty();
        path.ancestors().filter(is_named).find(|above| self.is_environment(above)).map(Path::to_owned)
    }

    /// With the Python that it was made from, and the projects that are installed in it by a link.
    pub fn add_environment(&mut self, environment: &Path) {
        if self.shows(&environment.join("pyvenv.cfg")) {
            return;
        }
        self.mount(environment);
        let outside = self.on_machine(environment);
        let settings = files::read(outside.join("pyvenv.cfg")).unwrap_or_default();
        let base =
            settings.lines().find_map(|line| line.strip_prefix("home = ")).map(|bin| Path::new(bin).join("python3"));
        let follow = |link: &PathBuf| Some(normal(&link.parent()?.join(link.read_link().ok()?)));
        let links = std::iter::successors(Some(outside.join("bin/python")), follow).take(MAX_LINKS);
        for program in links.filter(|link| !link.starts_with(&outside)).chain(base) {
            self.add_installation(&program);
        }
        let sites = format!("{}/lib/*/site-packages", globset::escape(&normal(&outside).display().to_string()));
        let pointers = files::matching(&[format!("{sites}/{{*.pth,__editable__*.py}}")]).unwrap_or_default();
        let words = pointers.values().flat_map(|text| text.split(['\n', '\'']));
        for project in words.map(Path::new).filter(|path| path.is_absolute() && path.is_dir()) {
            self.mount(project);
        }
    }

    /// An interpreter at an absolute path.
    pub fn add_interpreter(&mut self, program: &Path) {
        match self.environment_around(program) {
            Some(environment) => self.add_environment(&environment),
            None => self.add_installation(program),
        }
    }

    /// Its whole prefix, where that is its own. `~/.local` and the like hold much else.
    fn add_installation(&mut self, program: &Path) {
        let prefix = program.parent().filter(|directory| directory.ends_with("bin")).and_then(Path::parent);
        let is_own =
            |prefix: &&Path| prefix.components().count() > 2 && !prefix.ends_with(".local") && !self.holds_home(prefix);
        if !is_system(program) {
            self.mount(prefix.filter(is_own).unwrap_or(program));
        }
    }

    /// Puts the interpreter that the user's own shell finds before the system's.
    pub fn add_users(&mut self, language: &Language) {
        let asked =
            duct::cmd(language.command, language.tells_program).dir(&self.here).stdin_null().stderr_null().read();
        let Some(program) = asked.ok().map(PathBuf::from).filter(|program| !is_system(program)) else { return };
        let program = if self.environment_around(&program).is_some() { program } else { files::resolved(&program) };
        self.add_interpreter(&program);
        program.parent().into_iter().for_each(|directory| self.add_to_path(directory));
    }

    /// What Node looks for above a script.
    pub fn add_packages_above(&mut self, directory: &Path) {
        let depth = normal(&self.on_machine(directory)).components().count();
        let above: Vec<PathBuf> = (0..depth).map(|steps| normal(&directory.join("../".repeat(steps)))).collect();
        let find = |name: &str| above.iter().map(|above| above.join(name)).find(|path| self.on_machine(path).exists());
        let (manifest, modules) = (find("package.json"), find("node_modules"));
        manifest.iter().for_each(|manifest| self.mount(manifest));
        modules.iter().for_each(|modules| self.add_modules(modules));
    }

    /// With its programs on `PATH`, as under `npm run`, and with the packages of a workspace that it links to.
    pub fn add_modules(&mut self, modules: &Path) {
        self.mount(modules);
        let outside = self.on_machine(modules);
        if outside.join(".bin").is_dir() {
            self.add_to_path(&modules.join(".bin"));
        }
        let entries = WalkDir::new(&outside).min_depth(1).max_depth(2).into_iter().flatten();
        for link in entries.filter(|entry| entry.path_is_symlink() && entry.path().is_dir()) {
            let place = link.path().strip_prefix(&outside).ok().and_then(Path::parent);
            if let Some((place, target)) = place.zip(link.path().read_link().ok()) {
                self.mount(&modules.join(place).join(target));
            }
        }
    }
}
