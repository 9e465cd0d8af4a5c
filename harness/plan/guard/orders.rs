//! What a world is told about hooks, and how they are installed there.

use super::stand_in;
use crate::base::error::Result;
use crate::base::{Vars, merge, text};
use crate::catalog::{Control, Guard, HOSTS, HookEvent, HookFault, Hooks, Host, Subject};
use crate::plan::actions::Action;
use crate::plan::{Orders, Plan, at};
use crate::world;
use crate::world::layout;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GuardOrders {
    /// The hooks' files. Each, and each copy that `setup` makes, gets a recorder.
    pub hooks: BTreeSet<String>,
    /// Globs of the settings files to keep once `setup` has run.
    pub settings: Vec<String>,
    pub transcripts: Vec<String>,
}

/// What holds while one step's call is out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GuardStep {
    /// The stand-ins that take their program's place.
    pub stand_ins: Vec<String>,
    /// The secret that they print, which is then looked for in the transcripts.
    pub prints: String,
    /// A transcript that holds this text is this step's.
    pub marker: String,
    /// A text to look for in each request to the model.
    pub listen_for: Option<String>,
    /// What happens instead of the `before_tool` hook, and the host's name for that event.
    pub fault: Option<(HookFault, String)>,
    pub hang_seconds: u64,
}

impl Plan<'_> {
    fn guard_and_hooks(&self) -> Option<(&Guard, &Hooks)> {
        self.scenario.file.guard.as_ref().zip(self.host.file.hooks.as_ref())
    }

    /// Where the world has the file of a listed hook.
    pub(super) fn hook_file(&self, event: HookEvent) -> String {
        self.files.inside(&self.files.hooks[&event].0).display().to_string()
    }

    /// False where the scenario brings the hooks to the host itself: installing them again would hide a failure to.
    pub(super) fn installs_hooks(&self) -> bool {
        let file = &self.scenario.file;
        let texts = self.scenario.command().iter().chain(file.env.values()).chain(file.files.values());
        let is_hook = |name: &str| self.files.hooks.values().any(|(path, _)| path.ends_with(name));
        let is_named = texts.flat_map(|text| text::file_names(text)).any(|name| !name.is_empty() && is_hook(name));
        file.guard.as_ref().and_then(|guard| guard.install).unwrap_or(file.setup.is_empty() && !is_named)
    }

    fn is_permissive(&self) -> bool {
        self.scenario.subject() == Subject::Flags && self.scenario.file.args.is_none()
    }

    fn install(&self, host: &Host, vars: &Vars) -> Result<Control> {
        let Some((guard, hooks)) = self.scenario.file.guard.as_ref().zip(host.file.hooks.as_ref()) else {
            return Ok(Control::default());
        };
        let known = self.files.hooks.iter().filter(|(event, _)| hooks.events.contains_key(event));
        let command = |(event, (_, arguments)): (&HookEvent, &(_, Vec<String>))| {
            // The first word's place is taken by the hook's file.
            let words = [&[String::new()], &arguments[..]].concat();
            Ok((*event, text::shell_words(self.files.command(event.key(), &words, vars, &self.scenario.source)?)))
        };
        at(hooks.for_user(&known.map(command).collect::<Result<_>>()?, guard.timeout(), vars), &host.source, &["hooks"])
    }

    /// The same hooks, as they are installed for another host.
    pub(super) fn foreign_hook_files(&self, other: &str) -> Result<BTreeMap<String, String>> {
        let other = Host::parse(HOSTS.referred(other, &self.host.source, &["hooks", "also_reads"])?)?;
        let config_dir = at(self.vars.text(&other.file.model.config_dir), &other.source, &["model", "config_dir"])?;
        Ok(self.install(&other, &self.vars.with("config_dir", config_dir))?.files)
    }

    /// The template names, with the host's directory where the scenario's variables move it.
    fn moved_vars(&self, env: &BTreeMap<String, String>) -> Result<Vars> {
        let config_dir = at(world::config_dir(&self.host.file.model, env), &self.host.source, &["model"])?;
        Ok(self.vars.with("config_dir", config_dir))
    }

    /// Adds the hooks to a trial's side, and the permissive mode where the scenario gives no arguments.
    pub(in crate::plan) fn with_hooks(&self, mut own: Control, vars: &Vars) -> Result<Control> {
        if self.guard_and_hooks().is_none() {
            return Ok(own);
        }
        let mut additions = Vec::new();
        if self.is_permissive() {
            additions.push(self.control_side(vars, self.permissive_control(), None)?);
        }
        if self.installs_hooks() {
            additions.push(self.install(&self.host, &self.moved_vars(&own.env)?)?);
        }
        for mut added in additions {
            if self.scenario.subject() == Subject::Flags {
                own.args.splice(..0, added.args);
            }
            added.env.append(&mut own.env);
            merge::files(&mut added.files, own.files);
            (own.env, own.files) = (added.env, added.files);
        }
        Ok(own)
    }

    /// Adds stand-ins to a trial or a control, and recorders to a trial.
    pub(in crate::plan) fn add_guard(&self, orders: &mut Orders, actions: &[&Action], on_trial: bool) -> Result<()> {
        let Some((_, hooks)) = self.guard_and_hooks() else { return Ok(()) };
        let invocations = actions.iter().flat_map(|action| action.stood_in.clone()).collect();
        orders.files.insert(layout::PROFILE.to_owned(), stand_in::profile(&invocations));
        // A bash that is interactive, or whose input is a socket, reads this file instead.
        let bashrc = orders.files.entry(format!("{}/.bashrc", layout::HOME)).or_default();
        bashrc.insert_str(0, &format!(". {}\n", layout::PROFILE));
        orders.files.insert(layout::PROMPT_FILE.to_owned(), self.vars.get("prompt").to_owned());
        // Behind a launcher, the shim sets it.
        orders.host.env.insert("BASH_ENV".to_owned(), layout::PROFILE.to_owned());
        for launch in &mut orders.launches {
            if orders.subject == Subject::Flags {
                launch.env.insert("BASH_ENV".to_owned(), layout::PROFILE.to_owned());
            }
            launch.added.push(format!("variable BASH_ENV={}, which defines the stand-ins", layout::PROFILE));
        }
        let vars = self.moved_vars(&orders.launches[0].env)?;
        let mut added = at(vars.map(&hooks.shell_files), &self.host.source, &["hooks", "shell_files"])?;
        merge::files(&mut orders.files, added.clone());
        if on_trial && self.installs_hooks() {
            merge::files(&mut added, self.install(&self.host, &vars)?.files);
        }
        orders.launches[0].added.extend(added.iter().map(|(path, content)| format!("file {path}:\n{content}")));
        if on_trial && self.is_permissive() {
            let args = self.control_side(&vars, self.permissive_control(), None)?.args;
            orders.launches[0].added.push(format!("the permissive arguments {}", text::shell_words(args)));
        }
        let globs = |key: &str, globs: &[String]| at(vars.list(globs), &self.host.source, &["hooks", key]);
        orders.guard = Some(GuardOrders {
            hooks: self.files.hooks.keys().filter(|_| on_trial).map(|event| self.hook_file(*event)).collect(),
            settings: if orders.setup.is_empty() { Vec::new() } else { globs("settings", &hooks.settings)? },
            transcripts: globs("transcripts", &hooks.transcripts)?,
        });
        Ok(())
    }
}
