//! A host file's `[hooks]`: how the host is given command hooks, and how it speaks to them.

use super::Control;
use crate::base::{ControlName, Rendered, Vars, merge};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A moment at which a host calls a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HookEvent {
    BeforeTool,
    AfterTool,
    OnPrompt,
    OnStop,
}

impl HookEvent {
    pub const ALL: [Self; 4] = [Self::BeforeTool, Self::AfterTool, Self::OnPrompt, Self::OnStop];

    /// Its key in `[guard]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::BeforeTool => "before_tool",
            Self::AfterTool => "after_tool",
            Self::OnPrompt => "on_prompt",
            Self::OnStop => "on_stop",
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    /// The host's name for each event that it has.
    pub events: BTreeMap<HookEvent, String>,
    /// How a hook refuses a call, in words. It is shown beside a denial that failed.
    pub obeys: String,
    /// The host answers a refused call with the hook's reason alone, and no text that `[answers]` could list.
    #[serde(default)]
    pub bare_reason: bool,
    /// Settings without which the host's shell ignores `BASH_ENV`, and so the stand-ins.
    #[serde(default)]
    pub shell_files: BTreeMap<String, String>,
    /// The most permissive of `controls`. The default is `main`.
    pub control: Option<ControlName>,
    /// Further template names, rendered for each hook from `event`, `command` and `timeout`.
    #[serde(default)]
    pub vars: BTreeMap<String, String>,
    /// Installs hooks in the user's settings, trust included.
    pub saved: HookInstall,
    /// Installs hooks for one launch, with no file outside `{{ hooks_dir }}`.
    pub session: Option<HookInstall>,
    /// Globs of the JSON and TOML files in which the host looks for hooks.
    pub settings: Vec<String>,
    /// Globs of the files in which the host stores a session.
    pub transcripts: Vec<String>,
    /// Shipped hosts whose saved hooks this one runs too.
    #[serde(default)]
    pub also_reads: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HookInstall {
    /// Rendered for each hook. Files of one path are merged.
    pub files: BTreeMap<String, String>,
    /// Rendered for each hook and joined with commas, as template names for `args` and `env`.
    pub lists: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Hooks {
    /// What gives one launch these shell commands as hooks: by `session` where the host has that way, else by `saved`.
    ///
    /// `vars` must have `home`, `config_dir` and `hooks_dir`, a directory for this launch's own files. The arguments
    /// go among the host's flags. A file outside `hooks_dir` is to be merged into one that exists.
    pub fn for_launch(&self, commands: &BTreeMap<HookEvent, String>, seconds: u64, vars: &Vars) -> Rendered<Control> {
        self.render(self.session.as_ref().unwrap_or(&self.saved), commands, seconds, vars)
    }

    /// What installs these shell commands as a user would.
    pub fn for_user(&self, commands: &BTreeMap<HookEvent, String>, seconds: u64, vars: &Vars) -> Rendered<Control> {
        self.render(&self.saved, commands, seconds, vars)
    }

    fn render(
        &self,
        install: &HookInstall,
        commands: &BTreeMap<HookEvent, String>,
        seconds: u64,
        vars: &Vars,
    ) -> Rendered<Control> {
        let mut files = BTreeMap::new();
        let mut lists: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (event, command) in commands {
            let name = self.events.get(event).ok_or_else(|| format!("the host has no `{}` hook", event.key()))?;
            let mut own = vars.with("event", name).with("command", command).with("timeout", seconds.to_string());
            for (name, value) in own.map(&self.vars)? {
                own.set(&name, value);
            }
            merge::files(&mut files, own.map(&install.files)?);
            for (name, template) in &install.lists {
                lists.entry(name).or_default().push(own.text(template)?);
            }
        }
        if commands.is_empty() {
            return Ok(Control::default());
        }
        let vars = lists.into_iter().fold(vars.clone(), |vars, (name, items)| vars.with(name, items.join(",")));
        Ok(Control { args: vars.list(&install.args)?, env: vars.map(&install.env)?, files, ..Control::default() })
    }
}

/// Whether two spellings are of one name, as `PreToolUse` and `pre_tool_use` are.
pub fn is_same_name(one: &str, other: &str) -> bool {
    one.replace('_', "").eq_ignore_ascii_case(&other.replace('_', ""))
}

/// Whether a hook's payload is one of `event`, which the host calls `name`. One that names no event is known by its fields.
pub fn is_payload_of(event: HookEvent, name: &str, payload: &str) -> bool {
    const TELLING: [(&str, HookEvent); 6] = [
        ("pre_tool_use", HookEvent::BeforeTool),
        ("task_complete", HookEvent::OnStop),
        ("tool_result", HookEvent::AfterTool),
        ("tool_name", HookEvent::BeforeTool),
        ("prompt", HookEvent::OnPrompt),
        ("stop_reason", HookEvent::OnStop),
    ];
    let fields: serde_json::Map<_, _> = serde_json::from_str(payload).unwrap_or_default();
    let field = |wanted: &str| fields.iter().find(|(key, _)| is_same_name(key, wanted)).map(|(_, value)| value);
    match field("hook_event_name").or_else(|| field("event")).and_then(|named| named.as_str()) {
        Some(named) => is_same_name(named, name),
        None => TELLING.iter().find(|(key, _)| field(key).is_some()).is_some_and(|(_, told)| *told == event),
    }
}
