//! The programs that a person's hooks and servers name: which come along into a world, and which cannot run there.

use super::{Settings, project};
use crate::base::error::Result;
use crate::base::{files, package, text};
use crate::catalog::{COMMANDS, GRANTS, PERSONAL};
use crate::protocol::paths;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A file that a script names, and one that such a file names, and so on.
const ROUNDS: usize = 3;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Beside a script, so many others come along that it may import.
const MAX_NEIGHBOURS: usize = 50;
const KEYWORDS: [&str; 17] = [
    "[", "[[", "!", "{", "}", "case", "do", "done", "else", "esac", "exit", "export", "fi", "for", "if", "read", "then",
];

pub struct IdleHook {
    pub command: String,
    pub cause: String,
    /// It could have allowed or refused a call.
    pub decides: bool,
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
                let scripts =
                    words(value).into_iter().map(|word| place(settings, target, &word)).filter(|path| is_script(path));
                named.extend(scripts.flat_map(|script| with_neighbours(settings, script)));
            }
        }
        named.retain(|path| {
            is_small_text(path) && !paths::is_system(path) && !settings.texts.contains_key(&*path.to_string_lossy())
        });
        named.iter().try_for_each(|path| settings.add(&path.to_string_lossy()))?;
    }
    Ok(())
}

/// `settings` are those that a world gets.
pub(super) fn idle_hooks(settings: &Settings) -> Vec<IdleHook> {
    let checking = &settings.checking;
    let mut idle = Vec::new();
    for (_, entry) in settings
        .entries()
        .filter(|(_, entry)| checking.hooks.as_ref().is_some_and(|hooks| hooks.is_match(&entry.label())))
    {
        let Some((command, cause)) =
            entry.value.as_ref().and_then(|command| Some((command, obstacle(settings, command)?)))
        else {
            continue;
        };
        let decides = checking.deciding_hooks.as_ref().is_some_and(|deciding| deciding.is_match(&entry.label()));
        idle.push(IdleHook { command: text::one_line(command, 80), cause, decides });
    }
    idle
}

fn obstacle(settings: &Settings, command: &str) -> Option<String> {
    if command.starts_with("http://") || command.starts_with("https://") {
        return Some("it needs the network".to_owned());
    }
    let target = Path::new(settings.vars.get("target"));
    let is_there = |word: &str| {
        let path = place(settings, target, word);
        settings.texts.contains_key(&*path.to_string_lossy()) || (paths::is_system(&path) && path.exists())
    };
    let unquoted = shlex::split(&with_places(command)).unwrap_or_default();
    for simple in unquoted.split(|word| ["&&", "||", "|", ";"].contains(&word.as_str())) {
        let mut words = simple.iter().skip_while(|word| word.contains('='));
        let Some(program) = words.next() else { continue };
        let is_shells = COMMANDS.built_in.contains(program)
            || KEYWORDS.contains(&program.as_str())
            || program.contains(['$', '(', ';']);
        let is_found = if program.contains('/') { is_there(program) } else { paths::find_program(program).is_some() };
        if GRANTS.needs_network.is_match(program) {
            return Some(format!("`{program}` needs the network"));
        }
        if !is_shells && !is_found {
            return Some(format!("`{program}` is neither a script nor a program under /usr"));
        }
        if let Some(script) = words
            .next()
            .filter(|word| PERSONAL.script_file.is_match(word) && !word.contains([' ', '$']) && !is_there(word))
        {
            return Some(format!("{script} is missing, or cannot be copied"));
        }
        let text = settings.texts.get(&*place(settings, target, program).to_string_lossy());
        if let Some(lacking) = text
            .and_then(|text| interpreter(text))
            .filter(|name| paths::find_program(name).is_none_or(|path| !paths::is_system(&path)))
        {
            return Some(format!("its interpreter `{lacking}` is not under /usr"));
        }
    }
    None
}

fn interpreter(script: &str) -> Option<&str> {
    let words = script.lines().next()?.strip_prefix("#!")?.split_whitespace();
    words.into_iter().find(|word| !word.ends_with("/env") && !word.starts_with('-'))
}

fn with_places(command: &str) -> String {
    let mut command = command.to_owned();
    let places: Vec<_> = PERSONAL.project_variable.places(&command).collect();
    for place in places.into_iter().rev() {
        let quotes: String = command[place.clone()].matches('"').collect();
        command.replace_range(place, &format!(".{quotes}"));
    }
    command
}

fn words(command: &str) -> Vec<String> {
    let mut words = shlex::split(&with_places(command)).unwrap_or_default();
    // A server's argument is one word, whatever it holds.
    words.push(command.to_owned());
    words
}

fn place(settings: &Settings, directory: &Path, written: &str) -> PathBuf {
    let below_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| written.strip_prefix(start));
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
