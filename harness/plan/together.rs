//! Which settings are first planted in one world. A launch costs more than all its calls, and most settings do nothing.
//!
//! Only flags get this. A launcher may look at the files, and treat one differently for the sake of another.

use super::Context;
use crate::base::error::Result;
use crate::base::{RouteName, StepId, Vars, WorldId, merge};
use crate::catalog::{Probe, Setting, SubjectKind, Variation};
use std::collections::BTreeMap;

/// What people call an agent of their own.
const USUAL_AGENT: &str = "reviewer";

pub type Files = BTreeMap<String, String>;

/// Contents by path.
#[derive(Clone, Default)]
pub struct Planted {
    /// Where the subject's CLI reads them.
    pub for_trial: Files,
    /// Where a control's does.
    pub for_control: Files,
}

pub struct Batch {
    pub label: String,
    pub planted: Planted,
    /// The label that its probes have.
    group: String,
    members: Vec<StepId>,
}

#[derive(Default)]
pub struct Together(Vec<Batch>);

impl Planted {
    pub fn of(context: &Context, probe: &Probe, name: &RouteName, setting: &Setting) -> Result<Self> {
        let vars = context.cell_vars(&StepId::of(probe.id(), name))?;
        let vars = vars.with("main_agent", context.found.main_agent.as_deref().unwrap_or(USUAL_AGENT));
        let vars = vars.with("plugins", plugins(context));
        let render = |vars: &Vars| context.host.source.place(&["settings", probe.id(), name], vars.map(&setting.files));
        Ok(Self { for_trial: render(&context.with_lasting_directory(&vars)?)?, for_control: render(&vars)? })
    }

    fn goes_with(&self, other: &Self) -> bool {
        let agrees = |(path, own): (&String, &String)| {
            other.for_trial.get(path).is_none_or(|theirs| merge::are_compatible(path, own, theirs))
        };
        self.for_trial.iter().all(agrees)
    }
}

impl Batch {
    pub fn world(&self) -> WorldId {
        WorldId::trial().variant(&self.label)
    }
}

impl Together {
    pub fn batch_of(&self, variant: &StepId) -> Option<&Batch> {
        self.0.iter().find(|batch| batch.members.len() > 1 && batch.members.contains(variant))
    }

    fn add(&mut self, group: &str, variant: StepId, planted: Planted) {
        let fitting = self.0.iter().position(|batch| batch.group == group && batch.planted.goes_with(&planted));
        if fitting.is_none() {
            let label = format!("{group}-{}", self.0.len() + 1);
            self.0.push(Batch { label, planted: Planted::default(), group: group.to_owned(), members: Vec::new() });
        }
        let position = fitting.unwrap_or(self.0.len() - 1);
        let batch = &mut self.0[position];
        merge::files(&mut batch.planted.for_trial, planted.for_trial);
        merge::files(&mut batch.planted.for_control, planted.for_control);
        batch.members.push(variant);
    }
}

pub fn pack<'a>(context: &Context, probes: impl Iterator<Item = &'a Probe>) -> Result<Together> {
    let (host, mut together) = (&context.host, Together::default());
    for probe in probes.filter(|_| context.scenario.subject.kind() == SubjectKind::Flags) {
        let Some(Variation::Setting { together: Some(group), .. }) = &probe.file.launch else { continue };
        let variants = host.file.settings.get(probe.id()).filter(|_| host.lacks_settings(probe.id()).is_none());
        for (name, setting) in variants.into_iter().flatten() {
            // One that is known to land would only send all the others to worlds of their own.
            let mut gaps = context.scenario.gaps(host.name(), context.version.as_ref(), &context.layout.name);
            let is_apart =
                setting.alone || setting.rejected_under.is_some() || gaps.any(|gap| gap.covers(probe.id(), name));
            if host.lacks_setting(probe.id(), name).is_none() && !is_apart {
                together.add(group, StepId::of(probe.id(), name), Planted::of(context, probe, name, setting)?);
            }
        }
    }
    Ok(together)
}

/// The plug-ins among the scenario's files, for a setting that turns them off: JSON strings, each with a comma after it.
fn plugins(context: &Context) -> String {
    let names = context.scenario.files.keys().filter_map(|path| path.split_once("/plugins/")?.1.split_once('/'));
    let names: std::collections::BTreeSet<&str> = names.map(|(name, _)| name).collect();
    names.into_iter().map(|name| format!("{},", serde_json::Value::from(name))).collect()
}
