//! The user's own files: which go into the world, and where they lie there.

mod digests;
mod dotenv;
mod mounts;

pub use mounts::mount;

use crate::base::error::{Error, Result};
use crate::base::files::normal;
use crate::base::{Vars, process};
use crate::catalog::{HookEvent, Scenario, Source, SubjectKind};
use crate::protocol::paths::is_system;
use crate::protocol::{Mount, Places, paths};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

const INTERPRETERS: [&str; 8] = ["sh", "bash", "zsh", "python", "node", "npm", "ruby", "perl"];
const SCRIPT_ENDINGS: [&str; 8] = ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "pl"];
#[derive(Clone, Debug, Default)]
pub struct SubjectFiles {
    /// The scenario's directory, as the world has it.
    pub here: PathBuf,
    pub mounts: Vec<Mount>,
    /// The files that the scenario's commands name, on this machine.
    pub programs: Vec<PathBuf>,
    /// The machine's programs that they name.
    system_programs: Vec<PathBuf>,
    /// Each hook's file as written, with its arguments.
    pub hooks: BTreeMap<HookEvent, (PathBuf, Vec<String>)>,
    /// The hooks' files, and those that their arguments name, on this machine.
    pub hook_files: Vec<PathBuf>,
    /// The scenario's `mounts` and `copies`, on this machine.
    mounted: Vec<PathBuf>,
    /// The words that name a file, by the scenario's key and their place, with the file's path as written.
    named: BTreeMap<(&'static str, usize), PathBuf>,
}

impl SubjectFiles {
    pub fn find(scenario: &Scenario, host: &str, places: &Places) -> Result<Self> {
        let (file, source) = (&scenario.file, &scenario.source);
        let directory = source.directory.clone().unwrap_or_else(|| PathBuf::from("/nonexistent"));
        let mut found = Self::default();
        let mut commands = vec![("setup", &file.setup[..])];
        if scenario.subject.kind() != SubjectKind::Flags {
            commands.extend([
                (scenario.subject.key(), scenario.subject.command()),
                ("resume", file.resume.as_deref().unwrap_or_default()),
            ]);
        }
        for (key, words) in commands {
            found
                .add_command(key, words, &directory, host, &scenario.files)
                .map_err(|(place, cause)| source.error(&[key, &place.to_string()], &cause))?;
        }
        for (event, written) in file.guard.iter().flat_map(|guard| guard.hooks()) {
            let (path, arguments) =
                source.place(&["guard", event.key()], super::kinds::find_hook(written, &directory))?;
            found.named.insert((event.key(), 0), path.clone());
            found.hook_files.push(directory.join(&path));
            for (place, word) in arguments.iter().enumerate() {
                if word.starts_with('.') && word.contains('/') && directory.join(word).exists() {
                    found.named.insert((event.key(), place + 1), PathBuf::from(word));
                    found.hook_files.push(directory.join(word));
                }
            }
            found.hooks.insert(event, (path, arguments));
        }
        let listed = [&file.mounts, &file.copies, &file.shim_at, &file.path].into_iter().flatten().map(Path::new);
        let written = listed.chain(found.named.values().map(PathBuf::as_path));
        // Relative paths keep their places among each other, so `here` is as deep as the highest of them climbs.
        let climb = |path: &Path| normal(path).components().take_while(|part| *part == Component::ParentDir).count();
        let depth = written.map(climb).max().unwrap_or(0);
        let parents = directory.components().skip(1).collect::<Vec<_>>();
        found.here =
            Path::new(paths::SUBJECT_DIR).join(PathBuf::from_iter(&parents[parents.len().saturating_sub(depth)..]));
        found.add_mounts(scenario, &directory, places)?;
        Ok(found)
    }

    fn add_mounts(&mut self, scenario: &Scenario, directory: &Path, places: &Places) -> Result<()> {
        let (file, source) = (&scenario.file, &scenario.source);
        let mut wanted: BTreeMap<PathBuf, PathBuf> =
            self.named.values().map(|path| (self.inside(path), directory.join(path))).collect();
        let mut copies = BTreeMap::new();
        for (key, list) in [("mounts", &file.mounts), ("copies", &file.copies)] {
            for (index, path) in list.iter().enumerate() {
                let fail = |cause: String| source.error(&[key, &index.to_string()], &format!("{path}: {cause}"));
                let outside = directory.join(path).canonicalize().map_err(|error| fail(error.to_string()))?;
                let inside = self.inside(path);
                mounts::admit(&outside, &inside, places).map_err(fail)?;
                if key == "copies" {
                    if is_system(&inside) {
                        return Err(fail("the system's directories stay read-only".to_owned()));
                    }
                    copies.insert(inside.clone(), mounts::copy(&outside, &inside).map_err(fail)?);
                }
                self.mounted.push(outside.clone());
                wanted.insert(inside, outside);
            }
        }
        for (inside, outside) in wanted {
            let above = self.mounts.iter().rfind(|above| inside.starts_with(&above.target));
            match copies.remove(&inside) {
                Some(copy) if above.is_none_or(|above| !above.is_writable) => self.mounts.push(copy),
                None if above.is_none() && !is_system(&inside) => self.mounts.push(mount(&outside, &inside)?),
                _ => {}
            }
        }
        for (index, path) in file.path.iter().enumerate() {
            let inside = self.inside(path);
            let is_shown = |mount: &Mount| inside.starts_with(&mount.target) || mount.target.starts_with(&inside);
            if path.contains(':') || !(is_system(&inside) || self.mounts.iter().any(is_shown)) {
                let problem = format!("{path}: a directory for `PATH` must be shown by `mounts`, and have no colon");
                return Err(source.error(&["path", &index.to_string()], &problem));
            }
        }
        Ok(())
    }

    /// Puts the scenario's directories on `PATH`. The shim stays first, as they may hold the user's own CLI.
    pub fn extend_path(&self, written: &[String], env: &mut BTreeMap<String, String>) {
        let Some(path) = env.get_mut("PATH").filter(|_| !written.is_empty()) else { return };
        let own = written.iter().map(|directory| self.inside(directory).display().to_string());
        let rest = path.split(':').filter(|directory| *directory != paths::SHIM_DIR).map(str::to_owned);
        *path = [paths::SHIM_DIR.to_owned()].into_iter().chain(own).chain(rest).collect::<Vec<_>>().join(":");
    }

    /// Finds the files among a command's words: the program, a script that an interpreter is given, and any `./path`.
    fn add_command(
        &mut self,
        key: &'static str,
        words: &[String],
        directory: &Path,
        host: &str,
        planted: &BTreeMap<String, String>,
    ) -> std::result::Result<(), (usize, String)> {
        let named_before = self.named.len();
        for (place, word) in words.iter().enumerate().filter(|(_, word)| !word.contains("{{")) {
            let mut path = PathBuf::from(word);
            let is_relative = word.starts_with("./") || word.starts_with("../");
            if place == 0 && !word.contains('/') {
                if word == host || system_program(word).is_some() {
                    continue;
                }
                if !directory.join(word).is_file() {
                    path = which::which(word)
                        .map_err(|_| (place, format!("`{word}` is neither beside the scenario nor on PATH")))?;
                }
            }
            let outside = directory.join(&path);
            // A launcher's script must be there, unless it is the scenario's own to plant.
            let is_launcher = matches!(key, "launcher" | "resume")
                && self.named.len() == named_before
                && has_script_ending(word)
                && !planted.contains_key(word);
            let is_script =
                is_launcher || (place == 1 && key != "wrapper" && outside.is_file() && !is_system(&outside));
            if !(place == 0 || is_script || (is_relative && (place == 1 || outside.exists()))) {
                continue;
            }
            let metadata = outside.metadata().map_err(|error| (place, format!("{word}: {error}")))?;
            if place == 0 && (!metadata.is_file() || metadata.permissions().mode() & 0o111 == 0) {
                return Err((place, format!("{word} is not an executable file; `chmod +x` it")));
            }
            if let Some(cause) = unusable_first_line(&outside).filter(|_| place == 0) {
                return Err((place, format!("{word} cannot start: {cause}")));
            }
            self.programs.push(outside);
            self.named.insert((key, place), path);
        }
        if key != "setup" {
            self.add_system_programs(key, words, host);
        }
        Ok(())
    }

    /// Any word may be the program that confines, as behind `env`, `timeout` or `sh -c`.
    fn add_system_programs(&mut self, key: &'static str, words: &[String], host: &str) {
        let names_a_file = self.named.keys().any(|(named, _)| *named == key);
        // A script's interpreter belongs to the machine, so that evidence holds on another.
        let is_interpreter = |name: &str| {
            let stem = name.rsplit('/').next().unwrap_or(name).trim_end_matches(|last: char| !last.is_alphabetic());
            names_a_file && INTERPRETERS.contains(&stem)
        };
        let names =
            words.iter().flat_map(|word| word.split(|next: char| next.is_whitespace() || "\"';|&()".contains(next)));
        let programs = names.filter(|name| *name != host && !is_interpreter(name)).filter_map(system_program);
        self.system_programs.extend(programs);
    }

    /// The scenario's directory and each of its mounts, as a world has them.
    pub fn places_in_world(&self) -> impl Iterator<Item = &Path> {
        self.mounts.iter().map(|mount| mount.target.as_path()).chain([self.here.as_path()])
    }

    /// Where a path that the scenario wrote lies in the world.
    pub fn inside(&self, written: impl AsRef<Path>) -> PathBuf {
        normal(&self.here.join(written))
    }

    /// One of the scenario's commands, as the world runs it.
    pub fn command(&self, key: &str, words: &[String], vars: &Vars, source: &Source) -> Result<Vec<String>> {
        let word = |(place, word): (usize, &String)| match self.named.iter().find(|(named, _)| **named == (key, place))
        {
            Some((_, path)) => Ok(self.inside(path).display().to_string()),
            None => source.place(&[key, &place.to_string()], vars.text(word)),
        };
        words.iter().enumerate().map(word).collect()
    }
}

/// The kernel's own words for these are "No such file" and "Exec format error".
fn unusable_first_line(program: &Path) -> Option<&'static str> {
    let mut line = Vec::new();
    BufReader::new(std::fs::File::open(program).ok()?.take(256)).read_until(b'\n', &mut line).ok()?;
    if line.starts_with("\u{feff}#!".as_bytes()) {
        return Some("a byte order mark stands before its `#!`; save it without one");
    }
    (line.starts_with(b"#!") && line.ends_with(b"\r\n")).then_some("its `#!` line ends in CRLF; save it with LF")
}

/// The file that a world has under this name or path, if it is the machine's or ours.
fn system_program(word: &str) -> Option<PathBuf> {
    if word == env!("CARGO_PKG_NAME") {
        return process::executable().ok();
    }
    paths::find_program(word).filter(|path| is_system(path))
}

fn has_script_ending(word: &str) -> bool {
    let is_path = !word.starts_with('-') && !word.contains([' ', '=']);
    is_path && Path::new(word).extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::usage(format!("{}: {error}", path.display()))
}
