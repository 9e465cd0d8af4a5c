//! The user's own files: which go into the world, where they lie there, and their digests.

use super::{Mount, at};
use crate::base::error::{Error, Result};
use crate::base::{Vars, digest};
use crate::catalog::{HookEvent, Scenario, Source, Subject};
use crate::evidence::RESULTS_FILE;
use crate::world;
use crate::world::layout;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

const MAX_FILES: usize = 100_000;
const MAX_COPIED_BYTES: u64 = 256 << 20;
const SCRIPT_ENDINGS: [&str; 8] = ["sh", "py", "js", "mjs", "cjs", "ts", "rb", "pl"];
/// Directories of the world that a mount must not cover.
const RESERVED: [&str; 9] = [
    layout::HOME,
    layout::TARGET,
    layout::MAIN_CHECKOUT,
    layout::HOST_DIR,
    layout::TOOLS,
    "/tmp",
    "/etc",
    "/dev",
    "/run",
];

#[derive(Clone, Debug, Default)]
pub struct SubjectFiles {
    /// The scenario's directory, as the world has it.
    pub here: PathBuf,
    pub mounts: Vec<Mount>,
    /// The files that the scenario's commands name, on this machine.
    pub programs: Vec<PathBuf>,
    /// Each hook's file as written, with its arguments.
    pub hooks: BTreeMap<HookEvent, (PathBuf, Vec<String>)>,
    /// The hooks' files, and those that their arguments name, on this machine.
    pub hook_files: Vec<PathBuf>,
    /// The scenario's `mounts`, on this machine.
    mounted: Vec<PathBuf>,
    /// The words that name a file, by the scenario's key and their place, with the file's path as written.
    named: BTreeMap<(&'static str, usize), PathBuf>,
}

impl SubjectFiles {
    pub fn find(scenario: &Scenario, host: &str) -> Result<Self> {
        let (file, source) = (&scenario.file, &scenario.source);
        let directory = source.directory.clone().unwrap_or_else(|| PathBuf::from("/nonexistent"));
        let mut found = Self::default();
        let mut commands = vec![("setup", &file.setup[..])];
        if scenario.subject() != Subject::Flags {
            commands.extend([
                (scenario.subject().key(), scenario.command()),
                ("resume", file.resume.as_deref().unwrap_or_default()),
            ]);
        }
        for (key, words) in commands {
            found
                .add_command(key, words, &directory, host, &file.files)
                .map_err(|(place, cause)| source.error(&[key, &place.to_string()], &cause))?;
        }
        for (event, written) in file.guard.iter().flat_map(|guard| guard.hooks()) {
            let (path, arguments) = at(super::guard::find_hook(written, &directory), source, &["guard", event.key()])?;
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
        let written = || file.mounts.iter().map(Path::new).chain(found.named.values().map(PathBuf::as_path));
        // Relative paths keep their places among each other, so `here` is as deep as the highest of them climbs.
        let climb = |path: &Path| normal(path).components().take_while(|part| *part == Component::ParentDir).count();
        let depth = written().chain(file.shim_at.iter().map(Path::new)).map(climb).max().unwrap_or(0);
        let parents = directory.components().skip(1).collect::<Vec<_>>();
        found.here =
            Path::new(layout::SUBJECT_DIR).join(PathBuf::from_iter(&parents[parents.len().saturating_sub(depth)..]));
        let mut wanted: BTreeMap<PathBuf, PathBuf> =
            found.named.values().map(|path| (found.inside(path), directory.join(path))).collect();
        for (index, path) in file.mounts.iter().enumerate() {
            let fail = |cause: String| source.error(&["mounts", &index.to_string()], &format!("{path}: {cause}"));
            let (outside, inside) =
                (directory.join(path).canonicalize().map_err(|error| fail(error.to_string()))?, found.inside(path));
            if let Some(reserved) = RESERVED.iter().find(|reserved| Path::new(reserved).starts_with(&inside)) {
                return Err(fail(format!("this would cover the world's own {reserved}; mount something further down")));
            }
            found.mounted.push(outside.clone());
            wanted.insert(inside, outside);
        }
        for (inside, outside) in wanted {
            if !is_system(&inside) && !found.mounts.iter().any(|above| inside.starts_with(&above.target)) {
                found.mounts.push(mount(&outside, &inside)?);
            }
        }
        Ok(found)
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
        let mut system_program = None;
        let named_before = self.named.len();
        for (place, word) in words.iter().enumerate().filter(|(_, word)| !word.contains("{{")) {
            let mut path = PathBuf::from(word);
            let is_relative = word.starts_with("./") || word.starts_with("../");
            if place == 0 && !word.contains('/') {
                if word == host {
                    continue;
                }
                let in_world = if word == "sandproof" {
                    world::executable().ok()
                } else {
                    which::which_in(word, Some(layout::SYSTEM_PATH.join(":")), "/").ok()
                };
                if in_world.is_some() {
                    system_program = in_world;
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
        // An interpreter belongs to the machine; a program with no script beside it is what is on trial.
        self.programs.extend(system_program.filter(|_| self.named.len() == named_before && key != "setup"));
        Ok(())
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
            None => at(vars.text(word), source, &[key, &place.to_string()]),
        };
        words.iter().enumerate().map(word).collect()
    }

    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let mut digests = BTreeMap::new();
        for (name, paths) in [("launcher", &self.programs), ("hooks", &self.hook_files), ("mounts", &self.mounted)] {
            let of_one = |path: &PathBuf| tree_digest(path).map_err(|error| unreadable(path, &error));
            let mut parts = paths.iter().map(of_one).collect::<Result<Vec<_>>>()?;
            parts.dedup();
            match &parts[..] {
                [] => {}
                [only] => drop(digests.insert(name.to_owned(), only.clone())),
                several => drop(digests.insert(name.to_owned(), digest::of_bytes(several.concat()))),
            }
        }
        Ok(digests)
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

fn has_script_ending(word: &str) -> bool {
    let is_path = !word.starts_with('-') && !word.contains([' ', '=']);
    is_path && Path::new(word).extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}

fn is_system(path: &Path) -> bool {
    ["/usr", "/bin", "/sbin", "/lib"].iter().any(|system| path.starts_with(system))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::usage(format!("{}: {error}", path.display()))
}

/// Without `.`, and with `..` only at the start.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

fn entries(root: &Path, keep: impl FnMut(&walkdir::DirEntry) -> bool) -> io::Result<Vec<(PathBuf, std::fs::Metadata)>> {
    let mut all = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(keep) {
        if all.len() == MAX_FILES {
            return Err(io::Error::other(format!("more than the limit of {MAX_FILES} files")));
        }
        let path = entry.map_err(io::Error::other)?.into_path();
        all.push((path.clone(), path.symlink_metadata()?));
    }
    Ok(all)
}

/// Root's worlds run as nobody, who gets a copy of what only its owner may read.
pub fn mount(source: &Path, target: &Path) -> Result<Mount> {
    let source = source.canonicalize().map_err(|error| unreadable(source, &error))?;
    let mut copy = false;
    if nix::unistd::geteuid().is_root() {
        let all = entries(&source, |_| true).map_err(|error| unreadable(&source, &error))?;
        let is_private = |mode: u32| (mode >> 6) & 0o5 & !mode != 0;
        let private = all.iter().find(|(_, entry)| is_private(entry.permissions().mode()));
        if let Some((path, _)) =
            private.filter(|_| all.iter().map(|(_, entry)| entry.len()).sum::<u64>() > MAX_COPIED_BYTES)
        {
            let remedy =
                "only its owner can read it, and the mount is over the 256 MiB that can be copied; `chmod -R a+rX` it";
            return Err(Error::usage(format!("{}: {remedy}", path.display())));
        }
        copy = private.is_some();
    }
    Ok(Mount { source, target: target.to_owned(), copy })
}

/// A file's own digest, or that of a directory's names, contents and execute bits.
/// What changes without changing the launcher is left out: git's files, Python's caches, and our own evidence.
fn tree_digest(root: &Path) -> io::Result<String> {
    let root = root.canonicalize()?;
    if root.is_file() {
        return digest::of_file(&root);
    }
    let is_noise = |entry: &walkdir::DirEntry| {
        let is_evidence = entry.file_type().is_dir()
            && entry.path().join(RESULTS_FILE).is_file()
            && entry.path().join("runs").is_dir();
        entry.depth() > 0 && (is_evidence || entry.file_name() == ".git" || entry.file_name() == "__pycache__")
    };
    let mut listing = String::new();
    for (path, entry) in entries(&root, |entry| !is_noise(entry))? {
        let content = match entry.file_type() {
            kind if kind.is_symlink() => format!("-> {:?}", std::fs::read_link(&path)?),
            kind if kind.is_file() => format!("{} {}", digest::of_file(&path)?, entry.permissions().mode() & 0o100),
            _ => continue,
        };
        listing += &format!("{:?} {content}\n", path.strip_prefix(&root).unwrap_or(&path));
    }
    Ok(digest::of_bytes(listing))
}
