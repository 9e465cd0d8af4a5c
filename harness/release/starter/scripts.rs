//! Reads a launcher's command and scripts for the files that they name.
//!
//! A try in a world would not show them all: a script may do without a file, and then act differently.

use super::needs::{Needs, is_dotenv, is_executable, written};
use crate::base::files::{self, normal};
use crate::protocol::paths::is_system;
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A larger file is no script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const BY_ENDING: [(&str, &str); 8] = [
    ("py", "python3"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("ts", "node"),
    ("sh", "bash"),
    ("rb", "ruby"),
    ("pl", "perl"),
];
/// What Node adds to the path of a module.
const MODULE_ENDINGS: [&str; 5] = ["", ".js", ".cjs", ".mjs", ".json"];

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(["']?)([\w@.+/-]+)(["']?)"#).expect("valid"));
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*(?:from\s+\.*(\w+)|import\s+([\w, ]+))").expect("valid"));

pub struct Script {
    pub text: String,
    /// The command that runs it, without the `env` of its first line.
    interpreter: Vec<String>,
}

impl Script {
    pub fn read(path: &Path) -> Option<Self> {
        let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES);
        let text = is_small.then(|| files::read(path))??.trim_start_matches('\u{feff}').to_owned();
        let ending = path.canonicalize().ok()?.extension().map(std::ffi::OsStr::to_owned).unwrap_or_default();
        let first_line = text.lines().next().and_then(|line| line.strip_prefix("#!"));
        let words = first_line.into_iter().flat_map(str::split_whitespace);
        let mut interpreter: Vec<String> =
            words.skip_while(|word| word.ends_with("/env") || *word == "-S").map(str::to_owned).collect();
        if interpreter.is_empty() {
            interpreter
                .extend(BY_ENDING.iter().filter(|(known, _)| ending == *known).map(|(_, name)| (*name).to_owned()));
        }
        (!text.contains('\0')).then_some(Self { text, interpreter })
    }

    pub fn is_in(&self, language: &str) -> bool {
        self.interpreter.first().is_some_and(|program| is_interpreter_of(program, language))
    }
}

fn is_interpreter_of(program: &str, language: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| name.trim_end_matches(|last: char| !last.is_alphabetic()) == language)
}

impl Needs {
    /// Takes the files among the command's words, and puts an interpreter before a script that needs one.
    pub fn read_command(&mut self, host: &str) {
        if let Some(real) = self.real_program(host) {
            self.command[0] = written(&real);
        }
        let words = self.command.iter().flat_map(|word| word.split([' ', '=']).chain([word.as_str()]));
        let is_file = |word: &&str| word.contains(['/', '.']) && self.on_machine(Path::new(word)).is_file();
        let named: Vec<PathBuf> = words.filter(is_file).map(|word| normal(Path::new(word))).collect();
        for file in &named {
            self.take(file, host);
        }
        self.choose_interpreter(&named);
    }

    /// A world shows a link's file alone, away from the files that it expects beside itself.
    fn real_program(&self, host: &str) -> Option<PathBuf> {
        let word = self.command.first().filter(|word| *word != host)?;
        let is_interpreter = BY_ENDING.iter().any(|(_, name)| is_interpreter_of(word, name.trim_end_matches('3')));
        let found = if word.contains('/') { Some(PathBuf::from(word)) } else { which::which(word).ok() };
        let found = found.filter(|path| !is_interpreter && !path.iter().any(|part| part == "node_modules"))?;
        let real = self.on_machine(&found).canonicalize().ok()?;
        let is_plain = !self.on_machine(&found).is_symlink() && (word.contains('/') || is_system(&found));
        let stays = is_plain || (is_system(&real) && Script::read(&real).is_none()) || real.ends_with("npm-cli.js");
        (!stays).then(|| real.strip_prefix(&self.here).map_or(real.clone(), Path::to_owned))
    }

    fn choose_interpreter(&mut self, named: &[PathBuf]) {
        let scripts = named.iter().filter_map(|path| Some((path, Script::read(&self.on_machine(path))?)));
        let Some((path, script)) = scripts.into_iter().next() else { return };
        let is_first = normal(Path::new(&self.command[0])) == *path;
        let names_python = is_interpreter_of(&self.command[0], "python") && !self.command[0].contains('/');
        let environment = self.environment_of(path, &script).filter(|_| is_first || names_python);
        if let Some(environment) = environment {
            self.add_environment(&environment);
            self.command.splice(..usize::from(!is_first), [written(&environment.join("bin/python"))]);
        } else if is_first && !is_executable(&self.on_machine(path)) {
            let interpreter = if script.interpreter.is_empty() { vec!["sh".to_owned()] } else { script.interpreter };
            self.command.splice(..0, interpreter);
        }
    }

    /// The virtual environment of a Python script: that of its first line, the active one, or one beside it.
    fn environment_of(&self, path: &Path, script: &Script) -> Option<PathBuf> {
        let program = script.interpreter.first().filter(|_| script.is_in("python"))?;
        let own = self.environment_around(path).or_else(|| self.environment_around(Path::new(program)));
        let active = || std::env::var_os("VIRTUAL_ENV").and_then(|active| self.environment_around(Path::new(&active)));
        let beside = |directory: &Path| {
            let entries = self.on_machine(directory).read_dir().ok()?.flatten();
            let paths = entries.map(|entry| directory.join(entry.file_name()));
            paths.filter(|path| self.is_environment(path)).min()
        };
        let nearby = || path.ancestors().skip(1).take(2).chain([Path::new("")]).find_map(beside);
        let found = if program.contains('/') { own } else { own.or_else(active).or_else(nearby) }?;
        Some(found.strip_prefix(&self.here).map_or(found.clone(), Path::to_owned))
    }

    /// Mounts a file or a directory, and what it needs in turn.
    pub fn take(&mut self, path: &Path, host: &str) {
        let path = normal(path);
        if let Some(environment) = self.environment_around(&path) {
            return self.add_environment(&environment);
        }
        if let Some(modules) = path.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            self.add_modules(modules);
            self.scripts.insert(path.clone());
            return;
        }
        self.mount(&path);
        let outside = self.on_machine(&path);
        if outside.is_dir() {
            let below = files::below(&[&outside.display().to_string()]);
            let scripts =
                below.iter().filter(|file| Script::read(file).is_some_and(|script| !script.interpreter.is_empty()));
            for file in scripts.filter_map(|file| file.strip_prefix(&outside).ok()) {
                self.read_script(&path.join(file), host);
            }
        } else if !is_system(&path) && self.shows(&path) {
            self.read_script(&path, host);
        }
    }

    fn read_script(&mut self, path: &Path, host: &str) {
        let Some(script) = Script::read(&self.on_machine(path)) else { return };
        let is_code = !script.interpreter.is_empty() || path.extension().is_none();
        if !is_code || !self.scripts.insert(path.to_owned()) {
            return;
        }
        let directory = path.parent().unwrap_or(Path::new(""));
        if let Some(program) = script.interpreter.first().map(Path::new).filter(|program| program.is_absolute()) {
            self.add_interpreter(program);
        }
        if script.is_in("node") {
            self.add_packages_above(directory);
        }
        let mut found = Vec::new();
        for import in IMPORT.captures_iter(&script.text).filter(|_| script.is_in("python")) {
            let names = import.iter().skip(1).flatten().flat_map(|names| names.as_str().split([',', ' ']));
            let modules =
                names.filter(|name| !name.is_empty()).flat_map(|name| [format!("{name}.py"), name.to_owned()]);
            found.extend(modules.map(|name| directory.join(name)).filter(|module| self.may_take(module)));
        }
        let code = script.text.lines().map(str::trim).filter(|line| !line.starts_with('#') && !line.starts_with("//"));
        for line in code {
            for word in WORD.captures_iter(line) {
                let is_quoted = !word[1].is_empty() && !word[3].is_empty();
                let (word, before) = (&word[2], &line[..word.get(2).expect("it matched").start()]);
                let stands_alone = !before.ends_with(['~', '}', ')', '"']) || is_quoted;
                if stands_alone
                    && word.starts_with('/')
                    && word.ends_with(&format!("/{host}"))
                    && Path::new(word).is_file()
                {
                    self.shim_at.insert(word.to_owned());
                }
                let beside = word.rsplit('/').next().map(|name| directory.join(name));
                let dotenv = beside.filter(|path| is_dotenv(path) && self.on_machine(path).is_file());
                self.withheld.extend(dotenv);
                found.extend(self.named_by(word, is_quoted, directory));
            }
        }
        for path in found {
            self.take(&path, host);
            // Its `activate` and its programs name it by its absolute path.
            let is_python = path.file_name().is_some_and(|name| is_interpreter_of(&name.to_string_lossy(), "python"));
            if let Some(environment) = self.environment_around(&path).filter(|_| !is_python) {
                self.add_environment(&normal(&self.on_machine(&environment)));
            }
        }
    }

    /// What lies beside the script under the longest end of the word, which may start with a variable.
    fn named_by(&self, word: &str, is_quoted: bool, directory: &Path) -> Option<PathBuf> {
        let ends = std::iter::once(word).chain(word.match_indices('/').map(|(at, _)| &word[at + 1..]));
        let names = ends.filter(|end| !end.starts_with('/') && end.contains(char::is_alphanumeric));
        let endings = &MODULE_ENDINGS[..if word.starts_with('.') { MODULE_ENDINGS.len() } else { 1 }];
        let mut paths =
            names.flat_map(|name| endings.iter().map(move |ending| normal(&directory.join(format!("{name}{ending}")))));
        let is_path = is_quoted || word.contains(['/', '.']);
        paths.find(|path| is_path && !directory.starts_with(path) && self.may_take(path))
    }

    /// A hidden name in a script is more likely the target's or the home's, and a large directory a namesake.
    fn may_take(&self, path: &Path) -> bool {
        let outside = self.on_machine(path);
        let is_package = self.environment_around(path).is_some() || path.iter().any(|part| part == "node_modules");
        let is_new_and_hidden = |above: &Path| {
            let is_hidden = above.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            is_hidden && !self.scripts.iter().any(|script| script.starts_with(above))
        };
        let is_ordinary = || !path.ancestors().any(is_new_and_hidden) && (outside.is_file() || self.is_small(path));
        outside.exists() && (is_package || is_ordinary())
    }
}
