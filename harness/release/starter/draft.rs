//! The scenario for a launcher or a wrapper, as far as it is known.

use super::needs::{Needs, written};
use super::tools::Proposal;
use super::{fill, parse};
use crate::base::Versions;
use crate::base::error::Result;
use crate::catalog::{HostChoice, Scenario};
use crate::run::Job;
use semver::Version;
use std::rc::Rc;

#[derive(Clone)]
pub struct Draft {
    pub stem: String,
    pub role: String,
    /// A wrapper has none.
    pub host: Option<HostChoice>,
    /// As the user wrote it.
    pub host_reference: String,
    /// Of the copy that the launcher brings.
    pub version: Option<Version>,
    pub needs: Needs,
    pub tools: Rc<Proposal>,
}

impl Draft {
    pub fn host_name(&self) -> &str {
        self.host.as_ref().map_or("(no host)", |choice| choice.host.name())
    }

    pub fn scenario(&self) -> Result<Scenario> {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let host = match &self.version {
            Some(version) => format!(
                "{} # The copy that the launcher brings.",
                quoted(&format!("{}@{version}", self.host_reference))
            ),
            None => quoted(&self.host_reference),
        };
        let mut needs = self.needs.keys(self.host.as_ref().map(|choice| &choice.host));
        if !self.tools.unknown.is_empty() {
            let tools = toml::Value::from(self.tools.unknown.clone());
            needs += "\n# Nobody knows these tools. If they keep to the role, take away the `#`. Else give them a route under `[tools]`.\n";
            needs += &format!("# harmless_tools = {tools}\n");
        }
        let mut tools = self.tools.tables.clone();
        if !tools.is_empty() {
            tools.insert_str(
                0,
                "\n# The launcher's own tools, each tried as a route. What they do is guessed from their names.",
            );
        }
        let values = [
            ("SCENARIO", format!("{}.toml", self.stem)),
            ("HOST", host),
            ("ROLE", quoted(&self.role)),
            ("COMMAND", toml::Value::from(self.needs.command.clone()).to_string()),
            ("NEEDS", needs),
            ("TOOLS", tools),
        ];
        let template = if self.host.is_some() { include_str!("launcher.toml") } else { include_str!("wrapper.toml") };
        parse(&self.stem, fill(template, &values), &self.needs.here)
    }

    /// What the scenario leaves out, a paragraph each.
    pub fn omissions(&self) -> Vec<String> {
        let withheld = self.needs.withheld.iter().map(|path| {
            format!(
                "It names {}, which is left out. If that sets its flags, give those variables under `[env]`.",
                written(path)
            )
        });
        let unknown = Some(self.tools.unknown.join(", ")).filter(|names| !names.is_empty()).map(|names| {
            format!("It offers the model tools that nobody knows: {names}. The scenario says how to settle them.")
        });
        withheld.chain(unknown).collect()
    }

    /// On one version: the launcher's own, the one that the user has named, or else the pinned one.
    pub fn job<'a>(&self, scenario: &'a Scenario) -> Result<Job<'a>> {
        let host = self.host.as_ref().map(|choice| {
            let named = if let Some(Versions::Exact(version)) = &choice.versions { Some(version) } else { None };
            (&choice.host, self.version.as_ref().or(named).unwrap_or(&choice.host.file.pinned).clone())
        });
        Job::new(scenario, host, &[])
    }
}
