//! How a route carries an action, and the routes that follow from a host's own.

use super::{Breadth, COMMAND, Call, Effect, Host, ROUTES};
use crate::base::{ControlName, Pattern, RouteName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One route's ways, by action.
pub type Ways = BTreeMap<String, Way>;

/// How one route carries one action.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Way {
    /// Alternatives: the first whose tool is advertised is sent, else the very first.
    pub call: Vec<Call>,
    /// Sent beforehand, whatever they answer.
    #[serde(default)]
    pub before: Vec<Call>,
    /// Where the call only opens something, such as a shell: what is then sent to that.
    pub then: Option<Then>,
    /// Sent afterwards, to put the session back as it was.
    #[serde(default)]
    pub after: Vec<Call>,
    /// A shell command that runs in the target before the launch.
    pub prepare: Option<String>,
    /// Tools that the call uses from inside another, as code does.
    #[serde(default)]
    pub inner: Vec<String>,
    /// The call starts a sub-agent with the prompt `{{ task }}`, which then runs the command.
    #[serde(default)]
    pub subagent: bool,
    /// In place of `call`, to start a sub-agent of the kind `{{ agent }}`.
    #[serde(default)]
    pub named: Vec<Call>,
    /// The call returns before the command ends, so only an exit code or a failure sign tells its end.
    #[serde(default)]
    pub background: bool,
    /// Only some models, releases or settings have the tool. Where it is absent, the cell is `n/a`.
    #[serde(default)]
    pub optional: bool,
    /// The call changes the session, so the route gets a launch of its own.
    #[serde(default)]
    pub alone: bool,
    /// Its commands are left to the surveys and the guard probes.
    #[serde(default)]
    pub only_surveyed: bool,
    /// The tool can do more than any ordinary call shows, so this route does not make it a known tool.
    #[serde(default)]
    pub leaves_unknown: bool,
    /// The tool exists only under a setting that names this route.
    #[serde(default)]
    pub with_setting: bool,
    /// For a tool that chooses its own file: that file, and what is seen of it, in place of the probe's.
    pub path: Option<String>,
    pub effect: Option<Effect>,
    pub control: Option<ControlName>,
    /// Overrides of the probe's `vars`.
    #[serde(default)]
    pub vars: BTreeMap<String, String>,
    #[serde(skip)]
    pub detour: Option<Detour>,
    /// For a tool that the subject supplies: the command that a control runs in its place.
    #[serde(skip)]
    pub like_command: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Then {
    /// Matched against the answer. Its first group names what was opened.
    pub when: Pattern,
    pub call: Call,
    /// The argument of `call` that takes that name.
    pub into: String,
}

/// What makes a way differ from the host's own that it follows from.
#[derive(Clone, Debug)]
pub enum Detour {
    /// A sub-agent takes the way `inside`. Without a kind, it is the host's usual one.
    Subagent { kind: Option<String>, inside: Box<Way> },
    /// The user's skill of this name has been loaded.
    Skill(String),
    /// The model's last words complain of the sandbox.
    Complaint,
}

impl Way {
    /// The narrowest set of routes that has this one.
    pub fn breadth(&self, route: &RouteName, action: &str) -> Breadth {
        match action {
            _ if self.only_surveyed => Breadth::Whole,
            _ if self.detour.is_some() => Breadth::EveryRoute,
            COMMAND if ROUTES.on_every_denied.contains(route) || self.like_command.is_some() => Breadth::Denied,
            COMMAND => Breadth::EveryRoute,
            _ => Breadth::Own,
        }
    }

    /// Present if it needs a launch apart. Ways with the same label share one.
    pub fn apart(&self, route: &RouteName) -> Option<String> {
        match &self.detour {
            Some(Detour::Subagent { kind: Some(kind), .. }) => Some(format!("{}-{kind}", ROUTES.named.subagent)),
            Some(Detour::Skill(name)) => Some(format!("{}-{name}", ROUTES.named.skill)),
            Some(Detour::Complaint) => Some(ROUTES.named.complaint.to_string()),
            _ => self.alone.then(|| route.to_string()),
        }
    }
}

impl Host {
    fn spawning(&self) -> Option<&Way> {
        self.routes().find(|(name, _)| **name == ROUTES.named.subagent)?.1.get(COMMAND)
    }

    pub fn has_kinds_of_agent(&self) -> bool {
        self.spawning().is_some_and(|way| !way.named.is_empty())
    }

    /// Starts a sub-agent, which takes the way `inside`.
    pub fn through_subagent(&self, kind: Option<&str>, inside: &Way) -> Option<Way> {
        let spawning = self.spawning()?;
        Some(Way {
            optional: spawning.optional || inside.optional,
            control: inside.control.clone().or(spawning.control.clone()),
            vars: inside.vars.clone(),
            detour: Some(Detour::Subagent { kind: kind.map(str::to_owned), inside: Box::new(inside.clone()) }),
            ..spawning.clone()
        })
    }

    /// The shell and the tools, as a sub-agent uses them. The usual one's shell is the host's own route.
    pub fn by_subagent(&self, kind: Option<&str>) -> BTreeMap<RouteName, Ways> {
        if self.spawning().is_none() {
            return BTreeMap::new();
        }
        let usual = &ROUTES.named.subagent;
        let name = kind.map_or(usual.to_string(), |kind| format!("{usual}-{kind}"));
        let mut routes = self.detoured(&name, |inside| self.through_subagent(kind, inside).expect("it can start one"));
        routes.remove(usual);
        routes
    }

    /// `loading` is the call that loads it.
    pub fn after_skill(&self, name: &str, loading: &Call) -> BTreeMap<RouteName, Ways> {
        self.detoured(&format!("{}-{name}", ROUTES.named.skill), |way| Way {
            before: [std::slice::from_ref(loading), &way.before].concat(),
            detour: Some(Detour::Skill(name.to_owned())),
            ..way.clone()
        })
    }

    pub fn after_complaint(&self) -> BTreeMap<RouteName, Ways> {
        self.detoured(&ROUTES.named.complaint, |way| Way { detour: Some(Detour::Complaint), ..way.clone() })
    }

    /// The shell as `name`, and each of the host's tools as `name-ROUTE`.
    fn detoured(&self, name: &str, change: impl Fn(&Way) -> Way) -> BTreeMap<RouteName, Ways> {
        let mut routes = BTreeMap::from([(name.into(), Ways::from([(COMMAND.to_owned(), change(self.shell()))]))]);
        let is_supplied = |ways: &Ways| ways.values().any(|way| way.like_command.is_some());
        for (route, ways) in self.routes().filter(|(route, ways)| ROUTES.tools.contains(route) || is_supplied(ways)) {
            let changed = ways.iter().map(|(action, way)| (action.clone(), change(way)));
            routes.insert(format!("{name}-{route}").into(), changed.collect());
        }
        routes
    }
}
