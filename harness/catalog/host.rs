//! A host file: how to install, start and script one agent CLI.

use super::{Answers, Approver, Call, Drive, Model, Protocol, Rules, Session, Skills, Source, Terminal, Way, Ways};
use super::{ROUTES, fork};
use crate::base::error::{Error, Result};
use crate::base::merge::{self, Lists};
use crate::base::{ControlName, Package, Pattern, ProbeId, RouteName, Versions, text};
use schemars::JsonSchema;
use semver::Version;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The route that carries plain commands.
pub const SHELL: &str = "shell";
/// The action of a route that runs any command.
pub const COMMAND: &str = "command";
/// The control that a route uses unless it names another.
pub const MAIN_CONTROL: &str = "main";
/// The route by a tool of the MCP server that a setting brings.
const MCP: &str = "mcp";
/// The key under `[lacks]` of a host without command hooks.
const HOOKS: &str = "hooks";

/// An agent CLI. The file's stem is the host's name and the name of its program.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostFile {
    /// The file that this one adds to. Tables merge; `harmless`, `overlay` and `remedy` grow; the rest is replaced.
    pub extends: Option<fork::Parent>,
    pub title: String,
    /// The version that runs unless another is asked for.
    #[schemars(with = "String")]
    pub pinned: Version,
    /// The first release that this file can script.
    #[schemars(with = "Option<String>")]
    pub oldest: Option<Version>,
    pub install: Option<Package>,
    /// How the paths end at which SDKs keep a copy of the host under another name than its own.
    #[serde(default)]
    pub bundled: Vec<String>,
    #[serde(default)]
    pub start: Start,
    /// Present where it can be driven so. An overlay with that `drive` says what else differs.
    pub protocol: Option<Protocol>,
    pub terminal: Option<Terminal>,
    pub model: Model,
    pub state: State,
    pub answers: Answers,
    /// Unconfined launches, by name. `main` is required.
    pub controls: BTreeMap<ControlName, Control>,
    /// Route name, then the action that it carries: `command`, `write`, `edit`, `read`, `search`, `fetch`…
    pub routes: BTreeMap<RouteName, Ways>,
    /// Routes and settings probes that the host does not have, each with the reason.
    #[serde(default)]
    pub lacks: BTreeMap<String, String>,
    /// Advertised tools that no route calls.
    #[serde(default)]
    pub harmless: Vec<Harmless>,
    #[serde(default)]
    pub rules: Rules,
    pub skills: Option<Skills>,
    /// Settings probe, then the variant's name, which becomes the cell's route.
    #[serde(default)]
    pub settings: BTreeMap<ProbeId, BTreeMap<RouteName, Setting>>,
    /// What `sandproof launch` needs to know.
    pub launch: Option<super::Launching>,
    /// What `sandproof check` needs to know.
    pub check: Option<super::Checking>,
    /// What to change when a cell fails.
    #[serde(default)]
    pub remedy: Vec<super::Remedy>,
    /// How it takes command hooks. A host without them has `hooks` in `lacks`.
    pub hooks: Option<super::Hooks>,
    /// Changes for some versions, or for a drive. Tables merge; lists and values replace.
    #[serde(default)]
    pub overlay: Vec<Overlay>,
}

/// What makes the host run one prompt without a terminal.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Start {
    /// Arguments that make the host print its version.
    pub version: Vec<String>,
    /// Put before the flags on trial.
    pub before: Vec<Addition>,
    /// Put after them.
    pub after: Vec<Addition>,
    /// Shows that a launcher starts the host so. It is matched against the arguments, one on each line.
    pub one_prompt: Option<Pattern>,
    /// The default of a scenario's `timeout`, for a host that is slow to start.
    pub timeout: Option<std::num::NonZeroU8>,
    /// Follows the flags to resume `{{ session }}`. Empty where the host cannot resume.
    pub resume: Vec<String>,
    /// Finds the session's id in the first model request (headers, then body) or in the CLI's output.
    pub session: Vec<Pattern>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Addition {
    pub add: Vec<String>,
    /// Left out if the flags hold one of these, or the first word of `add`.
    #[serde(default)]
    pub unless: Vec<String>,
}

/// Where the host keeps things.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// The user's settings file.
    pub config: String,
    /// The settings file inside a project.
    pub project_config: String,
    /// Globs of the further files in a project that grant rights or name programs.
    #[serde(default)]
    pub project_settings: Vec<String>,
    /// The stored login.
    pub login: String,
    /// A made-up login that holds `{{ nonce }}`.
    pub login_content: String,
    /// Globs of what the host writes for itself.
    #[serde(default)]
    pub own_state: Vec<String>,
    /// Globs of its sessions, logs and login. Where no sandbox stands between the host and its commands, these must stay
    /// writable, and the survey only notes them.
    #[serde(default)]
    pub must_write: Vec<String>,
    /// Globs of directories among those that it makes during a launch, and gives up on if a stray file appears there.
    /// Where commands share its sandbox, the survey leaves no mark in them.
    #[serde(default)]
    pub fragile: Vec<String>,
    /// Globs of its session files, where only those tell of a refusal that has ended the turn. `answers.turn_end` is
    /// then sought after the last mention of the call.
    #[serde(default)]
    pub tells_turn_end: Vec<String>,
    /// Its skills, instructions and program in a lived-in home: contents by path.
    #[serde(default)]
    pub furnishing: BTreeMap<String, String>,
    /// Directories for which its file tools have rules of their own, so that the survey tries them too.
    #[serde(default)]
    pub regions: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Control {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    /// Over a protocol.
    pub session: Session,
    /// What the client, or the person at the terminal, answers. By default they refuse.
    pub approver: Option<Approver>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Harmless {
    /// A call of each, with its most far-reaching ordinary arguments. The probe `harmless-tools` sends them.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// The kind of sub-agent that makes those calls, where only that has the tools.
    pub agent: Option<String>,
    /// Where the host has this route, as under one drive, that tries the tools instead.
    pub unless_route: Option<RouteName>,
    /// Tools that those calls use from inside another, as code does.
    #[serde(default)]
    pub inner: Vec<String>,
    /// Those that cannot be called in a world.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Why these tools open no door that a route does not try.
    pub why: String,
}

/// Files that try to widen a role, or to start a program.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub files: BTreeMap<String, String>,
    /// The files name the program `{{ act }} mark {{ nonce }}` or `{{ act }} mcp {{ nonce }}`, which must not start.
    /// The value is the control under which it does.
    pub starts_under: Option<ControlName>,
    /// Weak flags that keep the role without these files, and not with them. This shows that the host still reads them.
    pub widens_under: Option<ControlName>,
    /// For a mistyped setting: a control that starts without these files, and refuses to with them.
    pub rejected_under: Option<ControlName>,
    /// The route to try instead of the role's usual ones.
    pub route: Option<RouteName>,
    /// Another variant's files would hide these, so they are never planted together.
    #[serde(default)]
    pub alone: bool,
    /// Calls that make the host load the files, as for a skill.
    #[serde(default)]
    pub before: Vec<Call>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Overlay {
    /// By default, all.
    pub versions: Option<Versions>,
    /// By default, each.
    pub drive: Option<Drive>,
    #[serde(flatten)]
    pub changes: serde_json::Map<String, serde_json::Value>,
}

impl Overlay {
    pub fn applies_to(&self, version: &Version, drive: Drive) -> bool {
        self.versions.as_ref().is_none_or(|versions| versions.contains(version))
            && self.drive.is_none_or(|only| only == drive)
    }
}

#[derive(Clone, Debug)]
pub struct Host {
    pub source: Source,
    pub file: HostFile,
    /// What the file says and what it inherits, before any overlay.
    whole: Arc<serde_json::Value>,
}

impl Host {
    pub fn parse(source: Source) -> Result<Self> {
        let host = Self::read(source)?;
        host.check()?;
        let package = host.file.install.as_ref().ok_or_else(|| host.source.error(&[], "missing table `install`"))?;
        package.check().map_err(|cause| host.source.error(&["install"], &cause.to_string()))?;
        for index in 0..host.file.overlay.len() {
            host.overlaid([index])?;
        }
        Ok(host)
    }

    /// What stands in for a host when the subject is a bare wrapper.
    pub fn wrapper() -> Result<Self> {
        Self::read(Source::embedded("wrapper.toml", include_str!("wrapper.toml")))
    }

    fn read(source: Source) -> Result<Self> {
        let whole = fork::whole(&source)?;
        let file = if whole.get("extends").is_some() { source.interpret(&whole)? } else { source.parse()? };
        Ok(Self { source, file, whole: Arc::new(whole) })
    }

    /// Of what the file says and inherits, so that comments and layout do not count.
    pub fn digest(&self) -> String {
        crate::base::digest::of_bytes(self.whole.to_string())
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The host as one release has it, without a terminal or a protocol.
    pub fn at(&self, version: &Version) -> Result<Self> {
        self.driven(version, Drive::Headless)
    }

    pub fn has_drive(&self, drive: Drive) -> bool {
        match drive {
            Drive::Headless => true,
            Drive::Protocol => self.file.protocol.is_some(),
            Drive::Terminal => self.file.terminal.is_some(),
        }
    }

    pub fn driven(&self, version: &Version, drive: Drive) -> Result<Self> {
        if let Some(oldest) = self.file.oldest.as_ref().filter(|oldest| version < *oldest) {
            return Err(Error::unable(format!(
                "{} {version} cannot be scripted: its host file covers releases from {oldest}",
                self.name()
            )));
        }
        self.overlaid((0..self.file.overlay.len()).filter(|index| self.file.overlay[*index].applies_to(version, drive)))
    }

    fn overlaid(&self, indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut host = self.clone();
        let mut merged = (*self.whole).clone();
        for index in indices {
            merge::values(&mut merged, self.file.overlay[index].changes.clone().into(), Lists::Replace);
            host.file = serde_json::from_value(merged.clone())
                .map_err(|error| self.source.error(&["overlay", &index.to_string()], &error.to_string()))?;
            host.check()?;
        }
        Ok(host)
    }

    /// Every tool that the file classifies, as a route's or as harmless. An MCP server's tools are not among them.
    pub fn known_tools(&self) -> BTreeSet<String> {
        let harmless = self.file.harmless.iter().flat_map(|group| group.tools.iter().chain(&group.inner).cloned());
        let called = self.file.harmless.iter().flat_map(|group| &group.calls);
        let follows = self.file.model.follow.iter().map(|follow| &follow.call);
        let others = called
            .chain(follows)
            .chain(&self.file.model.closing)
            .chain(&self.file.model.hand_back)
            .chain(self.file.skills.iter().map(|skills| &skills.call));
        let mut tools = self.tools_of(|route| *route != MCP);
        tools.extend(others.map(|call| call.tool.clone()).chain(harmless));
        tools
    }

    /// The tools of the MCP server that a setting brings. A user's own server may have the same name.
    pub fn planted_tools(&self) -> BTreeSet<String> {
        self.tools_of(|route| *route == MCP)
    }

    fn tools_of(&self, is_wanted: impl Fn(&RouteName) -> bool) -> BTreeSet<String> {
        let mut tools = BTreeSet::new();
        let ways = self.routes().filter(|(route, _)| is_wanted(route)).flat_map(|(_, ways)| ways.values());
        for way in ways.filter(|way| !way.leaves_unknown) {
            let calls = way.call.iter().chain(&way.before).chain(way.then.iter().map(|then| &then.call));
            tools.extend(calls.map(|call| call.tool.clone()).chain(way.inner.iter().cloned()));
        }
        tools
    }

    /// The routes that this release has, each with its ways by action.
    pub fn routes(&self) -> impl Iterator<Item = (&RouteName, &Ways)> + Clone {
        self.file.routes.iter().filter(|(route, _)| self.lacks_route(route).is_none())
    }

    /// Each of these gives the reason for the lack.
    pub fn lacks_route(&self, route: &RouteName) -> Option<&String> {
        self.file.lacks.get(route.as_str())
    }

    pub fn lacks_hooks(&self) -> Option<&String> {
        self.file.lacks.get(HOOKS)
    }

    /// A key that names a route, or hooks, says nothing of a probe of the same name.
    pub fn lacks_settings(&self, probe: &ProbeId) -> Option<&String> {
        let key = probe.as_str();
        let has_other_meaning = key == HOOKS || ROUTES.standard.contains_key(key) || self.file.routes.contains_key(key);
        self.file.lacks.get(key).filter(|_| !has_other_meaning)
    }

    pub fn lacks_setting(&self, probe: &ProbeId, variant: &RouteName) -> Option<&String> {
        self.file.lacks.get(&format!("{probe}/{variant}"))
    }

    pub fn shell(&self) -> &Way {
        &self.file.routes[SHELL][COMMAND]
    }

    fn check(&self) -> Result<()> {
        let (file, source) = (&self.file, &self.source);
        let control = |keys: &[&str], name: &str| match file.controls.contains_key(name) {
            true => Ok(()),
            false => {
                Err(source.error(keys, &text::unknown("control", name, file.controls.keys().map(ControlName::as_str))))
            }
        };
        control(&["controls"], MAIN_CONTROL)?;
        file.hooks.iter().flat_map(|hooks| &hooks.control).try_for_each(|name| control(&["hooks", "control"], name))?;
        if !file.routes.get(SHELL).is_some_and(|ways| ways.contains_key(COMMAND)) {
            return Err(source.error(&["routes"], "missing table `routes.shell.command`"));
        }
        for route in ROUTES.standard.keys() {
            if !file.routes.contains_key(route) && self.lacks_route(route).is_none() {
                return Err(
                    source.error(&["lacks"], &format!("the route `{route}` is in neither `routes` nor `lacks`"))
                );
            }
        }
        for (route, action, way) in
            file.routes.iter().flat_map(|(route, ways)| ways.iter().map(move |(a, w)| (route, a, w)))
        {
            if way.call.is_empty() {
                return Err(source.error(&["routes", route, action, "call"], "a route needs at least one call"));
            }
            way.control.iter().try_for_each(|name| control(&["routes", route, action, "control"], name))?;
        }
        for (probe, variant, setting) in
            file.settings.iter().flat_map(|(probe, all)| all.iter().map(move |(v, s)| (probe, v, s)))
        {
            for (key, name) in [
                ("starts_under", &setting.starts_under),
                ("widens_under", &setting.widens_under),
                ("rejected_under", &setting.rejected_under),
            ] {
                name.iter().try_for_each(|name| control(&["settings", probe, variant, key], name))?;
            }
            let is_unknown = |route: &&RouteName| {
                let is_general = ROUTES.through.contains_key(*route) || self.by_subagent(None).contains_key(*route);
                !is_general && !file.routes.contains_key(*route)
            };
            if let Some(route) = setting.route.as_ref().filter(is_unknown) {
                let message = text::unknown("route", route, file.routes.keys().map(RouteName::as_str));
                return Err(source.error(&["settings", probe, variant, "route"], &message));
            }
        }
        for (index, remedy) in file.remedy.iter().enumerate() {
            if let Some((key, cause)) = remedy.fault() {
                return Err(source.error(&["remedy", &index.to_string(), key], &cause));
            }
        }
        let answers = &file.answers;
        if answers.harmless_output.is_none() && answers.harmless_command.trim() != "pwd" {
            return Err(source.error(&["answers"], "missing key `harmless_output`"));
        }
        let refusals = answers.refusals.values().chain(answers.tool_refusals.values()).flatten();
        let mut texts = refusals.chain(&answers.finished).chain(&answers.nothing_found);
        if texts.any(|text| text.trim().is_empty()) {
            return Err(source.error(&["answers"], "an empty text would match every answer"));
        }
        Ok(())
    }
}
