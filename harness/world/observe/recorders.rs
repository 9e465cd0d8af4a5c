//! Lays a recorder over each hook's file, so that its calls are seen whoever installed it, with the settings untouched.

use crate::base::files;
use crate::protocol::paths;
use anyhow::{Context, Result, ensure};
use nix::mount::{MsFlags, mount};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const NONE: Option<&str> = None;
/// The kernel reads no more of an interpreter line.
const MAX_INTERPRETER_LINE: usize = 255;

/// Call it before the root is sealed.
pub fn make_room() -> Result<()> {
    [paths::GUARD_DIR, paths::UNCOVERED].iter().try_for_each(fs::create_dir_all)?;
    // A mount of its own stays writable.
    Ok(mount(Some(paths::GUARD_DIR), paths::GUARD_DIR, NONE, MsFlags::MS_BIND, NONE)?)
}

/// Covers the hooks and their copies. Gives each covered path, with the hooks whose content it has.
pub fn cover(hooks: &BTreeSet<String>) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut covered: BTreeMap<PathBuf, BTreeSet<String>> = BTreeMap::new();
    if hooks.is_empty() {
        return Ok(BTreeMap::new());
    }
    let written = files::below(&["/home", "/srv", "/tmp", "/var/tmp"]);
    for hook in hooks {
        let content = fs::read(hook).with_context(|| format!("read {hook}"))?;
        let is_copy = |path: &&PathBuf| {
            path.metadata().is_ok_and(|file| file.len() == content.len() as u64)
                && fs::read(path).is_ok_and(|other| other == content)
        };
        for path in written.iter().filter(is_copy).cloned().chain([Path::new(hook).canonicalize()?]) {
            covered.entry(path).or_default().insert(hook.clone());
        }
    }
    // There each hook keeps its name and its neighbours.
    mount(Some("/"), paths::UNCOVERED, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
    for (index, path) in covered.keys().enumerate() {
        let recorder = PathBuf::from(format!("{}/recorder-{index}", paths::GUARD_DIR));
        fs::write(&recorder, script(path)?)?;
        // A copy that lost its execute bit must fail as it would for the user.
        fs::set_permissions(&recorder, path.metadata()?.permissions())?;
        mount(Some(&recorder), path, NONE, MsFlags::MS_BIND, NONE)
            .with_context(|| format!("cover {}", path.display()))?;
    }
    Ok(covered.into_iter().map(|(path, hooks)| (path.display().to_string(), hooks)).collect())
}

/// The first line serves a direct call. The rest is in the hook's language, for settings that name an interpreter.
fn script(path: &Path) -> Result<String> {
    let (act, shown) = (paths::ACT, path.display().to_string());
    let line = format!("#!{act} hook={shown}");
    ensure!(line.len() < MAX_INTERPRETER_LINE && !line.contains('\n'), "the path {shown} is too long for a recorder");
    let hook = files::read(path).unwrap_or_default();
    let interpreter = hook.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
    let real = format!("{}{shown}", paths::UNCOVERED);
    let (file_text, real_text) = (serde_json::json!(shown), serde_json::json!(real));
    let body = if interpreter.contains("python") || shown.ends_with(".py") {
        format!(
            "import os, sys\nos.execv('{act}', ['{act}', 'hook', {file_text}, sys.executable, {real_text}, *sys.argv[1:]])"
        )
    } else if interpreter.contains("node") {
        format!(
            "import('node:child_process').then(({{ spawnSync }}) => process.exit(spawnSync('{act}', \
             ['hook', {file_text}, process.execPath, {real_text}, ...process.argv.slice(2)], {{ stdio: 'inherit' }}).status ?? 1))"
        )
    } else {
        let [file, real] = [&shown, &real].map(|word| crate::base::text::shell_words([word]));
        format!("exec {act} hook {file} \"$(readlink /proc/$$/exe)\" ${{-:+-$-}} {real} \"$@\"")
    };
    Ok(format!("{line}\n{body}\n"))
}
