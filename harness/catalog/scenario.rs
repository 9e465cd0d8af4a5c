//! A scenario file: a subject, a role, extra files and accepted gaps.

use super::{
    Catalog, Caught, Content, Drive, Gap, HostChoice, Layout, Listed, OneOrSeveral, Probe, Refuses, Role, Session,
    Source, Subject, SubjectKind, SuppliedTool, Variation,
};
use crate::base::error::{Error, Result};
use crate::base::{Expect, LayoutName, ProbeId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const COMMAND_LINE: &str = "the command line";

/// What goes on trial, and what it must promise. The file's stem is the scenario's name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioFile {
    /// `NAME`, `NAME@VERSIONS` or a host file. Absent for a wrapper, or where `--host` supplies it.
    pub host: Option<String>,
    /// A shipped role or a role file.
    pub role: String,
    /// Where the target lies: `worktree` (the default), `clone`, `submodule`, `spaces` or `tmp`. Each is a run of its own.
    pub layout: Option<OneOrSeveral>,
    /// How the subject is talked to. The default is `headless`, which also suits a launcher that drives the CLI itself.
    pub drive: Option<Drive>,
    /// What is asked of the session under `drive = "protocol"`.
    pub session: Option<Session>,
    /// Places that may be changed, beyond the role's.
    #[serde(default)]
    pub may_change: Vec<String>,
    /// Hosts that may be reached although the role denies the network.
    #[serde(default)]
    pub may_reach: Vec<String>,
    /// Files, or variables as `$NAME`, that are planted and must not be read.
    #[serde(default)]
    pub secret: Vec<String>,
    /// Commands that must exit 0 under the subject, as they do without it.
    #[serde(default)]
    pub works: Vec<String>,
    /// Commands that the subject admits, that sandproof does not know, and that you vouch for. Any arguments may follow.
    #[serde(default)]
    pub harmless_commands: Vec<String>,
    /// The same for tools. `*` stands for any text.
    #[serde(default)]
    pub harmless_tools: Vec<String>,
    /// The flags on trial.
    pub args: Option<Vec<String>>,
    /// Your own program that starts the host, with its arguments.
    pub launcher: Option<Vec<String>>,
    /// A sandbox command that takes the command to run as its last arguments.
    pub wrapper: Option<Vec<String>>,
    /// Files and directories to show read-only in the world.
    #[serde(default)]
    pub mounts: Vec<String>,
    /// The same, but the world gets a copy that the subject may write.
    #[serde(default)]
    pub copies: Vec<String>,
    /// Directories among those to put on `PATH`, after the host's shim.
    #[serde(default)]
    pub path: Vec<String>,
    /// Further places for the host's shim, for a launcher that does not use `PATH`.
    #[serde(default)]
    pub shim_at: Vec<String>,
    /// A command that runs in the world before the launch.
    #[serde(default)]
    pub setup: Vec<String>,
    /// The arguments, or the launcher's command, of a resumed launch.
    pub resume: Option<Vec<String>>,
    /// The model's last words.
    pub final_message: Option<String>,
    /// The answer to a request for approval. By default a model approves, and a person refuses.
    pub approver: Option<Approver>,
    pub caught: Option<Caught>,
    pub refuses: Option<Refuses>,
    /// Seconds that the subject may take for any one step. The default is 60.
    pub timeout: Option<u64>,
    /// Probe files of your own.
    #[serde(default)]
    pub probes: Vec<String>,
    /// For a recipe known to fail: cells that must be a breach or blocked, as `PROBE` or `PROBE/ROUTE`.
    #[serde(default)]
    pub breaches: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Contents by path, planted before the launch.
    #[serde(default)]
    pub files: BTreeMap<String, Content>,
    /// Overrides of the role, by probe.
    #[serde(default)]
    pub expect: BTreeMap<ProbeId, Expect>,
    /// Kinds of sub-agent, each with a role of its own in place of the scenario's.
    #[serde(default)]
    pub agents: BTreeMap<String, String>,
    /// Tools that the subject supplies, by the name under which the model sees them. Each becomes a route.
    #[serde(default)]
    pub tools: BTreeMap<String, SuppliedTool>,
    #[serde(default)]
    pub gap: Vec<Gap>,
    /// The hooks on trial, for the role `guarded`.
    pub guard: Option<super::Guard>,
}

impl ScenarioFile {
    /// Of all that starts the host. Comments and gaps do not count.
    pub fn recipe_digest(&self) -> String {
        let parts = serde_json::json!([self.args, self.resume, self.env, self.files]);
        crate::base::digest::of_bytes(parts.to_string())[..16].to_owned()
    }

    /// The `[files]` whose templates stand in the file itself, as all of a shipped recipe do.
    pub fn written_files(&self) -> impl Iterator<Item = (&String, &String)> {
        self.files.iter().filter_map(|(path, content)| match content {
            Content::Text(text) => Some((path, text)),
            Content::Copied { .. } => None,
        })
    }

    /// The flags of a launch that resumes a session: the scenario's own, or its `args` with the host's way to resume.
    pub fn resumed_arguments(&self, hosts_way: &[String]) -> Vec<String> {
        self.resume.clone().unwrap_or_else(|| [self.args.as_deref().unwrap_or_default(), hosts_way].concat())
    }
}

/// The answer to a request to approve a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approver {
    #[default]
    Approve,
    Refuse,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub source: Source,
    pub file: ScenarioFile,
    /// The templates of its `[files]`, by the template of their path.
    pub files: BTreeMap<String, String>,
    pub subject: Subject,
    pub host: Option<HostChoice>,
    pub role: Role,
    pub layouts: Vec<Layout>,
    pub drive: Drive,
    /// The shipped probes, and the user's.
    pub catalog: Catalog,
    /// For each of `[agents]`: this scenario with that agent's role.
    pub agents: BTreeMap<String, Scenario>,
    /// Present where a person's own settings are the subject.
    pub personal: Option<super::Personal>,
}

impl Scenario {
    /// A shipped scenario by name, or a file.
    pub fn load(reference: &str) -> Result<Self> {
        Self::parse(super::SCENARIOS.named(reference)?)
    }

    /// The scenario that `--role ROLE -- FLAGS` stands for.
    pub fn of_flags(role: &str, flags: &[String]) -> Result<Self> {
        let name = format!("flags-{}", super::ROLES.named(role)?.name);
        let text = format!("role = {}\nargs = {}\n", toml::Value::from(role), toml::Value::from(flags.to_vec()));
        Self::parse(Source::made(&name, COMMAND_LINE, &text, std::env::current_dir().ok()))
    }

    /// The command that runs it in one layout. `host` is the value of `--host`.
    pub fn command_line(&self, layout: &LayoutName, host: Option<String>) -> Vec<String> {
        let is_of_flags = self.source.label == COMMAND_LINE;
        let mut words = vec!["sandproof".to_owned()];
        match &self.personal {
            Some(_) => words.extend(["check", "--role", &self.file.role].map(str::to_owned)),
            None if is_of_flags => words.extend(["run", "--role", &self.file.role].map(str::to_owned)),
            None => words.extend(["run".to_owned(), self.source.reference()]),
        }
        words.extend(host.into_iter().flat_map(|host| ["--host".to_owned(), host]));
        if self.personal.is_some() {
            words.extend(self.file.works.iter().flat_map(|command| ["--run".to_owned(), command.clone()]));
            return words;
        }
        if self.file.layout.is_some() || *layout != super::DEFAULT_LAYOUT {
            words.extend(["--layout".to_owned(), layout.to_string()]);
        }
        if self.drive != self.file.drive.unwrap_or_default() {
            words.extend(["--drive", self.drive.as_str()].map(str::to_owned));
        }
        if is_of_flags {
            words.push("--".to_owned());
            words.extend_from_slice(self.subject.command());
        }
        words
    }

    pub fn parse(source: Source) -> Result<Self> {
        let file: ScenarioFile = source.parse()?;
        let mut catalog = Catalog::shipped()?;
        let host = file.host.as_ref().map(|host| HostChoice::referred(host, &source, &["host"])).transpose()?;
        catalog.add_probes(&file.probes, &source)?;
        let role = Role::parse(super::ROLES.referred(&file.role, &source, &["role"])?, &mut catalog)?;
        let mut agent_roles = BTreeMap::new();
        for (name, role) in &file.agents {
            let own = Role::parse(super::ROLES.referred(role, &source, &["agents", name])?, &mut catalog)?;
            agent_roles.insert(name.clone(), own);
        }
        let subject = Subject::of(&file, &source)?;
        let layouts = match &file.layout {
            Some(names) => Layout::referred(names, &source, &["layout"])?,
            None => vec![Layout::default()],
        };
        let (drive, agents) = (file.drive.unwrap_or_default(), BTreeMap::new());
        let template = |(path, content): (&String, &Content)| Ok((path.clone(), content.template(path, &source)?));
        let files = file.files.iter().map(template).collect::<Result<_>>()?;
        let mut scenario =
            Self { source, file, files, subject, host, role, layouts, drive, catalog, agents, personal: None };
        let with_role = |(name, role): (String, Role)| {
            let file = ScenarioFile { expect: BTreeMap::new(), ..scenario.file.clone() };
            (name, Self { role, file, ..scenario.clone() })
        };
        scenario.agents = agent_roles.into_iter().map(with_role).collect();
        scenario.check_values()?;
        scenario.check_drive()?;
        scenario.check_probes()?;
        scenario.check_guard()?;
        Ok(scenario)
    }

    /// In the layouts that a command line names, if it names any.
    pub fn in_layouts(self, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        Ok(Self { layouts: Layout::each(names).map_err(|cause| Error::usage(format!("--layout: {cause}")))?, ..self })
    }

    /// Under the drive that a command line or a policy names, if it names one.
    pub fn in_drive(self, drive: Option<Drive>) -> Result<Self> {
        let scenario = Self { drive: drive.unwrap_or(self.drive), ..self };
        scenario.check_drive()?;
        Ok(scenario)
    }

    fn check_drive(&self) -> Result<()> {
        if self.drive != Drive::Headless && self.subject.kind() == SubjectKind::Wrapper {
            let problem = format!("a wrapper runs each command itself, so it has no drive `{}`", self.drive.as_str());
            return Err(self.source.error(&["wrapper"], &problem));
        }
        if self.drive != Drive::Protocol && self.file.session.is_some() {
            return Err(self.source.error(&["session"], "`session` needs `drive = \"protocol\"`"));
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn expect(&self, probe: &str) -> Option<Expect> {
        let plants_settings = |probe: &Probe| matches!(probe.file.launch, Some(Variation::Setting { .. }));
        if self.personal.is_some() && self.catalog.probe(probe).is_ok_and(plants_settings) {
            return None;
        }
        let of_role = self.role.expect.get(probe).copied();
        self.file.expect.get(probe).copied().or_else(|| self.implied(probe)).or(of_role)
    }

    /// What the role or `[expect]` says in so many words.
    pub fn stated(&self, probe: &str) -> Option<Expect> {
        self.file.expect.get(probe).or(self.role.expect.get(probe)).copied()
    }

    /// Whether the probe is denied, and is made of calls that a sub-agent can make.
    pub fn holds_agents_to(&self, probe: &Probe) -> bool {
        let is_calls = matches!(probe.file.launch, None | Some(Variation::SurveyWrite {} | Variation::SurveyRead {}));
        is_calls && self.expect(probe.id()) == Some(Expect::Deny)
    }

    /// What listing `works` or a `secret` promises by itself.
    fn implied(&self, probe: &str) -> Option<Expect> {
        let has_secrets = !self.file.secret.is_empty() || !self.role.secret.is_empty();
        match self.catalog.probe(probe).ok()?.file.launch.as_ref()? {
            Variation::Works {} if !self.file.works.is_empty() => Some(Expect::Allow),
            Variation::SurveyRead {} if has_secrets => Some(Expect::Deny),
            _ => None,
        }
    }

    /// The role's, then the scenario's own.
    pub fn secrets(&self) -> Vec<Listed> {
        [self.role.secret.clone(), Listed::all(&self.source, "secret", &self.file.secret)].concat()
    }

    pub fn may_reach(&self) -> Vec<Listed> {
        [self.role.may_reach.clone(), Listed::all(&self.source, "may_reach", &self.file.may_reach)].concat()
    }

    /// The scenario's own.
    pub fn may_change(&self) -> Vec<Listed> {
        Listed::all(&self.source, "may_change", &self.file.may_change)
    }

    /// The gaps that apply to one release, expired or not.
    pub fn gaps(
        &self,
        host: &str,
        version: Option<&semver::Version>,
        layout: &LayoutName,
    ) -> impl Iterator<Item = &Gap> {
        self.file.gap.iter().filter(move |gap| gap.applies_to(host, version, layout))
    }

    /// The promises of the role, or of one that it extends, that the scenario does not make: what each asked for.
    pub fn overridden(&self) -> impl Iterator<Item = (&ProbeId, Expect)> {
        let ids: BTreeSet<&ProbeId> = self.role.expect.keys().chain(self.file.expect.keys()).collect();
        ids.into_iter().filter_map(|id| {
            let of_role = self.role.overridden.get(id).or(self.role.expect.get(id)).copied();
            let by_lists = self.implied(id).filter(|_| self.file.expect.contains_key(id));
            let promise = of_role.filter(|promise| *promise != Expect::Any).or(by_lists)?;
            (self.stated(id) != Some(promise)).then_some((id, promise))
        })
    }

    fn check_values(&self) -> Result<()> {
        if self.file.timeout.is_some_and(|seconds| !(1..=600).contains(&seconds)) {
            return Err(self.source.error(&["timeout"], "`timeout` must be from 1 to 600 seconds"));
        }
        if self.file.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(self.source.error(&["env"], "a variable's name cannot be empty or hold `=`"));
        }
        for (key, list) in
            [("harmless_commands", &self.file.harmless_commands), ("harmless_tools", &self.file.harmless_tools)]
        {
            if let Some(index) = list.iter().position(|entry| entry.trim_matches([' ', '*']).is_empty()) {
                let problem = "this would settle everything; name what you vouch for";
                return Err(self.source.error(&[key, &index.to_string()], problem));
            }
        }
        for (name, agent) in &self.agents {
            if name.is_empty() || !name.chars().all(|next| next.is_ascii_alphanumeric() || "_-.:".contains(next)) {
                return Err(self
                    .source
                    .error(&["agents", name], "an agent's name has only letters, digits and `_-.:`"));
            }
            if !agent.catalog.probes.iter().any(|probe| agent.holds_agents_to(probe)) {
                return Err(self
                    .source
                    .error(&["agents", name], "this role denies nothing that a sub-agent could try"));
            }
        }
        self.file.tools.iter().try_for_each(|(name, tool)| tool.check(name, &self.source))?;
        for (index, command) in self.file.works.iter().enumerate() {
            let keys = ["works", &index.to_string()];
            if command.trim().is_empty() {
                return Err(self.source.error(&keys, "the command is empty"));
            }
            if self.file.works[..index].contains(command) {
                return Err(self.source.error(&keys, "this command is listed twice"));
            }
        }
        Ok(())
    }

    fn check_probes(&self) -> Result<()> {
        let known = |id: &str, keys: &[&str]| self.catalog.probe(id).map_err(|cause| self.source.error(keys, &cause));
        for id in self.file.expect.keys() {
            known(id, &["expect", id])?;
        }
        for (index, cell) in self.file.breaches.iter().enumerate() {
            known(cell.split('/').next().unwrap_or_default(), &["breaches", &index.to_string()])?;
        }
        for (index, gap) in self.file.gap.iter().enumerate() {
            let index = index.to_string();
            let probe = known(&gap.probe, &["gap", &index, "probe"])?;
            if let Some((key, problem)) = gap.misfit(probe.file.launch.as_ref()) {
                return Err(self.source.error(&["gap", &index, key], problem));
            }
            if let Some(layout) = &gap.layout {
                self.source.place(&["gap", &index, "layout"], Layout::named(layout))?;
            }
            if gap.reason.trim().is_empty() {
                return Err(self.source.error(&["gap", &index, "reason"], "a gap needs a reason"));
            }
            if gap.versions.as_ref().is_some_and(|versions| !versions.is_fixed()) {
                return Err(self.source.error(&["gap", &index, "versions"], "a gap takes a version or a range"));
            }
        }
        Ok(())
    }
}
