//! `--guard`: the user's hook, installed in the host's own format, in files that exist only behind the wall.

use super::place::Place;
use super::request::Recipe;
use super::{Ready, Request, Role, refuse, scratch};
use crate::base::text::shell_words;
use crate::catalog::HookEvent;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The host's own limit is longer.
const TIMEOUT_SECONDS: u64 = 60;
/// The stem of a file among the user's settings that is ours alone.
const OWN_FILE: &str = "sandproof";

#[derive(Default)]
pub struct Guard {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
}

impl Guard {
    pub fn render(request: &Request, recipe: &Recipe, place: &Place, scratch: &Path) -> Ready<Self> {
        let Some((hook, hooks)) = request.guard.as_ref().zip(recipe.host.file.hooks.as_ref()) else {
            return Ok(Self::default());
        };
        if request.role == Role::Write && hook.starts_with(&place.target) {
            return refuse(format!(
                "the writer could rewrite its guard {}, or what it needs; keep it outside the worktree",
                hook.display()
            ));
        }
        let (id, hooks_dir) = (scratch::id(scratch), scratch.join("hooks"));
        // Hosts let the call through when a hook crashes or hangs.
        let script = format!(
            "timeout -s KILL {TIMEOUT_SECONDS} {} || {{ echo refused by the guard >&2; exit 2; }}",
            shell_words([hook.to_string_lossy()])
        );
        let commands = [(HookEvent::BeforeTool, shell_words(["/bin/sh", "-c", &script]))].into();
        let vars = place.vars.with("hooks_dir", hooks_dir.display().to_string());
        let install = hooks.for_launch(&commands, 2 * TIMEOUT_SECONDS, &vars)?;
        let mut files = BTreeMap::new();
        for (path, content) in install.files {
            let mut path = PathBuf::from(path);
            if path.file_stem().is_some_and(|stem| stem == OWN_FILE) {
                let extension = path.extension().unwrap_or_default().to_owned();
                path = path.with_file_name(format!("{OWN_FILE}-{id}")).with_extension(extension);
            } else if !path.starts_with(&hooks_dir) {
                return refuse(format!("a guard would have to go into your own {}; leave --guard out", path.display()));
            }
            files.insert(path.display().to_string(), content);
        }
        Ok(Self { args: install.args, env: install.env, files })
    }
}
