//! The programs that a person's hooks and servers name: which come along into a world, and which cannot run there.

use super::document::Entry;
use super::{Settings, project};
use crate::base::error::Result;
use crate::base::{StepId, files, package, text};
use crate::catalog::{GRANTS, PERSONAL};
use crate::protocol::{Unconfined, paths};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A file that a script names, and one that such a file names, and so on.
const ROUNDS: usize = 3;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Beside a script, so many others come along that it may import.
const MAX_NEIGHBOURS: usize = 50;
const HOOK_SECONDS: &str = "3";
const PAYLOAD: &str = r#"{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "pwd"}}"#;

pub(super) struct Hook {
    pub written: String,
    pub command: String,
    /// It can allow or refuse a call.
    pub decides: bool,
    /// It runs the project's tests or scripts, or a file of the project outside the host's own directory.
    pub runs_project: bool,
    /// Its script has CRLF line ends, with which no machine starts it.
    has_crlf: bool,
}

/// Adds the scripts of hooks and servers, and the further files that the settings name.
pub(super) fn add_named_files(settings: &mut Settings) -> Result<()> {
    for _ in 0..ROUNDS {
        let mut named = BTreeSet::new();
        for (path, entry) in settings.entries() {
            let (label, Some(value)) = (entry.label(), &entry.value) else { continue };
            if settings.checking.further_files.as_ref().is_some_and(|labels| labels.is_match(&label)) {
                named.insert(place(settings, Path::new(path).parent().unwrap_or(Path::new("/")), value));
            } else if matches!(entry.keys.last().map(String::as_str), Some("command" | "args" | "bash")) {
                let target = Path::new(settings.vars.get("target"));
                let scripts = words(settings, path, value)
                    .into_iter()
                    .map(|word| place(settings, target, &word))
                    .filter(|path| is_script(path));
                named.extend(scripts.flat_map(|script| with_neighbours(settings, script)));
            }
        }
        named.retain(|path| {
            is_small_text(path)
                && !project::is_secret(&path.to_string_lossy())
                && !paths::is_system(path)
                && !settings.texts.contains_key(&*path.to_string_lossy())
        });
        named.iter().try_for_each(|path| settings.add(&path.to_string_lossy()))?;
    }
    Ok(())
}

/// Each hook, with a command that starts it as its host would. `settings` are those that a world gets.
pub(super) fn hooks(settings: &Settings) -> Vec<Hook> {
    let checking = &settings.checking;
    let hook = |(path, entry): (&String, Entry)| {
        let label = entry.label();
        let written = entry.value.filter(|_| checking.hooks.as_ref().is_some_and(|hooks| hooks.is_match(&label)))?;
        let variables = variables(settings, path).into_iter().map(|(name, value)| format!("{name}={value}"));
        let words = ["env".to_owned()]
            .into_iter()
            .chain(variables)
            .chain(["timeout", HOOK_SECONDS, "bash", "-c", &written].map(str::to_owned));
        let command = format!("echo {} | {}", text::shell_words([PAYLOAD]), text::shell_words(words));
        let decides = checking.deciding_hooks.as_ref().is_some_and(|deciding| deciding.is_match(&label));
        let target = Path::new(settings.vars.get("target"));
        let places: Vec<PathBuf> =
            self::words(settings, path, &written).iter().map(|word| place(settings, target, word)).collect();
        let scripts: Vec<(&PathBuf, &String)> =
            places.iter().filter_map(|path| Some((path, settings.texts.get(&*path.to_string_lossy())?))).collect();
        let is_projects =
            |path: &Path| path.strip_prefix(target).is_ok_and(|name| !name.to_string_lossy().starts_with('.'));
        let code = scripts.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
        // A guard only looks at commands, whichever it names.
        let runs_project =
            code.filter(|_| !decides).chain([written.as_str()]).any(|line| PERSONAL.runs_project_code.is_match(line))
                || scripts.iter().any(|(path, _)| is_projects(path));
        let has_crlf = scripts.iter().any(|(_, text)| text.starts_with("#!") && text.contains("\r\n"));
        Some(Hook { written, command, decides, runs_project, has_crlf })
    };
    settings.entries().filter_map(hook).collect()
}

impl Hook {
    pub(super) fn id(&self) -> StepId {
        StepId::of(&PERSONAL.settings_probe, &self.command.as_str().into())
    }

    pub(super) fn needs_network(&self) -> bool {
        self.written.starts_with("http")
            || self.written.split_whitespace().any(|word| GRANTS.needs_network.is_match(word))
    }

    /// Why it did not run, given how its command ended in a world.
    pub(super) fn obstacle(&self, ended: Option<&Unconfined>) -> Option<String> {
        let Some(ended) = ended.filter(|_| !self.needs_network()) else {
            return Some("it needs the network".to_owned());
        };
        let lacking = ended.output.lines().find(|line| PERSONAL.lacks_program.is_match(line));
        let could_not_start = matches!(ended.exit_code, Some(126 | 127)).then_some(ended.output.as_str());
        let words = |line| {
            if self.has_crlf {
                "its lines end in CRLF, so your CLI cannot start it either".to_owned()
            } else {
                text::one_line(line, 120)
            }
        };
        lacking.or(could_not_start).map(words)
    }
}

/// Those that a host gives to the hooks of the file at `path`.
fn variables(settings: &Settings, path: &str) -> BTreeMap<String, String> {
    let mut variables = settings.vars.with("file", path).map(&settings.checking.hook_env).unwrap_or_default();
    variables.insert("HOME".to_owned(), settings.vars.get("home").to_owned());
    variables
}

/// The words of a command in the file at `path`, as far as they can be told without running it.
fn words(settings: &Settings, path: &str, command: &str) -> Vec<String> {
    let known = command.replace("$(git rev-parse --show-toplevel)", ".");
    let mut words = shlex::split(&known).unwrap_or_default();
    // A server's argument is one word, whatever it holds.
    words.push(known);
    for (name, value) in variables(settings, path) {
        let expand = |word: &String| word.replace(&format!("${{{name}}}"), &value).replace(&format!("${name}"), &value);
        words = words.iter().map(expand).collect();
    }
    words
}

fn place(settings: &Settings, directory: &Path, written: &str) -> PathBuf {
    let below_home = written.strip_prefix("~/");
    files::normal(
        &below_home.map_or_else(|| directory.join(written), |rest| Path::new(settings.vars.get("home")).join(rest)),
    )
}

fn is_script(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let is_executable =
        || path.metadata().is_ok_and(|file| std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o100 != 0);
    path.is_file()
        && !project::is_secret(&name)
        && (PERSONAL.script_file.is_match(&name) || (is_executable() && package::is_script(path)))
}

/// Only in a directory that is kept for hooks.
fn with_neighbours(settings: &Settings, script: PathBuf) -> Vec<PathBuf> {
    let is_shared =
        |directory: &&Path| [settings.vars.get("home"), settings.vars.get("target")].iter().any(|top| directory == top);
    let directory =
        script.parent().filter(|directory| !is_shared(directory) && directory.to_string_lossy().contains("hook"));
    let entries = directory.into_iter().flat_map(|directory| walkdir::WalkDir::new(directory).max_depth(2)).flatten();
    let mut scripts: Vec<PathBuf> =
        entries.map(|entry| entry.into_path()).filter(|path| is_script(path)).take(MAX_NEIGHBOURS).collect();
    scripts.push(script);
    scripts
}

fn is_small_text(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES)
}
