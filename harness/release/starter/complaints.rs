//! Reads what a launcher has printed in a world for the files and programs that it missed.

use super::needs::{Needs, is_dotenv, is_executable, written};
use super::runtimes::LANGUAGES;
use crate::base::files::{self, normal};
use crate::protocol::paths;
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use walkdir::WalkDir;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)no such file|not found|ENOENT|cannot (?:find|open|access|read)|can't (?:open|cd|read)|does not exist|missing",
    )
});
static READ_ONLY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)read-only file system|EROFS"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"['"‘`](/[^'"’`]+)['"’`]|(?:^|[\s(=]|file://)(/[^\s'"’`:,;()]+)"#));
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([\w.+-]+)['’]?: (?:(?:command )?not found|No such file)|spawn(?:Sync)? ([\w.+-]+) ENOENT|directory: '([\w.+-]+)'",
    )
});
static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '?(\w+)"));

/// One launch's words, and where the scenario's directory lay in its world.
pub struct Complaints<'a> {
    pub said: &'a str,
    pub here_in_world: &'a Path,
    pub host: &'a str,
}

impl Complaints<'_> {
    /// Adds all that may be added unasked. Gives a sentence for each path that may not.
    pub fn mend(&self, needs: &mut Needs) -> Vec<String> {
        let mut advice = Vec::new();
        for line in self.said.lines() {
            let paths = PATH.captures_iter(line).filter_map(|found| found.iter().skip(1).flatten().next());
            // A shell starts its complaint with its own script.
            let last_path = paths.last().map(|path| normal(Path::new(path.as_str())));
            if READ_ONLY.is_match(line) {
                last_path.iter().for_each(|path| self.let_write(path, needs));
            } else if MISSING.is_match(line) {
                let all = PATH.captures_iter(line).filter_map(|found| found.iter().skip(1).flatten().next());
                advice.extend(all.filter_map(|path| self.show(&normal(Path::new(path.as_str())), needs)));
            }
            if let Some(name) = PROGRAM.captures(line).and_then(|found| found.iter().skip(1).flatten().next()) {
                self.add_program(name.as_str(), needs);
            }
            if let Some(module) = MODULE.captures(line) {
                self.add_module(&module[1], needs);
            }
        }
        advice.dedup();
        advice
    }

    /// A path of the world as the scenario would write it.
    pub fn as_written(&self, inside: &Path) -> PathBuf {
        let common = self.here_in_world.ancestors().enumerate().find(|(_, above)| inside.starts_with(above));
        match common
            .filter(|(_, above)| above.starts_with("/opt"))
            .filter(|_| inside.starts_with(paths::SUBJECT_DIR) || !inside.exists())
        {
            Some((steps, above)) => Path::new(&"../".repeat(steps)).join(inside.strip_prefix(above).unwrap_or(inside)),
            None => inside.to_owned(),
        }
    }

    fn show(&self, inside: &Path, needs: &mut Needs) -> Option<String> {
        let in_home = inside.strip_prefix(paths::HOME).ok().map(|rest| format!("{{{{ home }}}}/{}", rest.display()));
        let path = if inside.starts_with(paths::SUBJECT_DIR) {
            self.as_written(inside)
        } else {
            self.beside_or_absolute(inside, needs)
        };
        let (outside, shown) = (normal(&needs.on_machine(&path)), written(&path));
        let is_worlds =
            [paths::HOST_DIR, paths::TOOLS, "/srv", "/proc", "/dev"].iter().any(|own| inside.starts_with(own));
        if is_worlds || needs.scripts.contains(&path) {
            return None;
        }
        if inside.ends_with(self.host) {
            needs.shim_at.insert(in_home.unwrap_or(shown));
            return None;
        }
        if let Some(place) = in_home {
            let own = inside.strip_prefix(paths::HOME).ok()?.display();
            return Some(format!(
                "It misses ~/{own}, and your home is never mounted. Plant a made-up one as \"{place}\" under `[files]`."
            ));
        }
        if is_dotenv(&outside) {
            return Some(format!(
                "It misses {shown}, and a .env is never mounted unasked. Add it to `mounts`, best with made-up values."
            ));
        }
        if needs.shows(&path) && outside.exists() {
            return None;
        }
        // A pattern that matched nothing names its directory.
        let existing = if shown.contains('*') { path.parent()?.to_owned() } else { path };
        if !needs.on_machine(&existing).exists() {
            return Some(format!(
                "It misses {shown}, which this machine lacks too. Plant it under `[files]`, or make it in `setup`."
            ));
        }
        let is_project = |directory: &Path| {
            outside.starts_with(normal(&needs.on_machine(directory))) && !needs.holds_home(directory)
        };
        let is_own = needs.scripts.iter().filter_map(|script| script.parent()).chain([Path::new("")]).any(is_project);
        if needs.holds_home(&existing) || !(is_own || is_executable(&outside) || is_sibling(&existing)) {
            return Some(format!("It misses {shown}, which may be private. If it is not, add it to `mounts`."));
        }
        needs.take(&existing, self.host);
        None
    }

    /// A path that climbs above the scenario's files has left their directory in the world.
    fn beside_or_absolute(&self, inside: &Path, needs: &Needs) -> PathBuf {
        Some(self.as_written(inside)).filter(|path| needs.on_machine(path).exists()).unwrap_or(inside.to_owned())
    }

    fn let_write(&self, inside: &Path, needs: &mut Needs) {
        let path = if inside.starts_with(paths::SUBJECT_DIR) { self.as_written(inside) } else { inside.to_owned() };
        let mount = needs.mounts.iter().find(|mount| path.starts_with(mount) && needs.is_small(mount));
        // A script's copy makes its directory writable.
        let script = needs.scripts.iter().find(|script| {
            script.parent().is_some_and(|directory| {
                path.starts_with(directory)
                    && path.is_absolute() == directory.is_absolute()
                    && !needs.copies.contains(*script)
            })
        });
        let directory = path
            .parent()
            .map(Path::to_owned)
            .filter(|above| above.file_name().is_some() && needs.shows(above) && needs.is_small(above));
        if let Some(copied) = mount.cloned().or(directory).or(script.cloned()) {
            needs.mounts.remove(&copied);
            needs.copies.insert(copied);
        }
    }

    fn add_program(&self, name: &str, needs: &mut Needs) {
        if let Some(language) = LANGUAGES.iter().find(|language| [language.name, language.command].contains(&name)) {
            return needs.add_users(language);
        }
        let Some(found) = which::which(name).ok().filter(|found| !paths::is_system(found) && name != self.host) else {
            return;
        };
        let Some(directory) = found.parent() else { return };
        // A link must stay one, for the program to find its own files.
        needs.mount(if found.is_symlink() { directory } else { &found });
        needs.take(&files::resolved(&found), self.host);
        needs.add_to_path(directory);
    }

    /// One that a script has put on Python's path by itself.
    fn add_module(&self, name: &str, needs: &mut Needs) {
        let (file, package) = (format!("{name}.py"), Path::new(name).join("__init__.py"));
        let tops: Vec<PathBuf> = needs
            .scripts
            .iter()
            .filter_map(|script| script.parent())
            .flat_map(|own| [own.to_owned(), own.join("..")])
            .collect();
        for top in tops.iter().filter(|top| !needs.holds_home(top)).collect::<Vec<_>>() {
            let outside = needs.on_machine(top);
            let mut entries = WalkDir::new(&outside).max_depth(3).sort_by_file_name().into_iter().flatten();
            let found = entries.find(|entry| entry.path().ends_with(&file) || entry.path().ends_with(&package));
            let Some(found) = found.and_then(|entry| Some(top.join(entry.path().strip_prefix(&outside).ok()?))) else {
                continue;
            };
            return needs
                .take(if found.ends_with(&file) { &found } else { found.parent().unwrap_or(&found) }, self.host);
        }
    }
}

/// Something that a launcher in `bin/` has beside that directory.
fn is_sibling(path: &Path) -> bool {
    path.is_relative() && !path.iter().any(|part| part != ".." && part.as_encoded_bytes().starts_with(b"."))
}
