//! The launch with settings planted: a cell for each variant that the host file lists.

use super::{Cells, only};
use crate::base::error::Result;
use crate::base::{ControlName, Expect, RouteName, StepId, WorldId};
use crate::catalog::{Effect, Probe, Setting, SubjectKind};
use crate::plan::Context;
use crate::plan::actions::{self, Action};
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::sentinels::{self, Variation};
use crate::plan::together::{Batch, Files, Planted, Together};
use crate::protocol::{Asks, Attempt, Change, SettingControl, Skip, Step, Watch, Wording, WorldPair};

pub(in crate::plan) fn cells(
    context: &Context,
    together: &Together,
    agenda: &mut Agenda,
    probe: &Probe,
    reasons: &[String],
) -> Result<Cells> {
    let host = &context.host;
    if context.scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(only(Asks::Nothing(Skip::WrapperHasNoSettings)));
    }
    if let Some(reason) = host.lacks_settings(probe.id()) {
        return Ok(only(Asks::Nothing(Skip::HostLacks(reason.clone()))));
    }
    let Some(variants) = host.file.settings.get(probe.id()).filter(|variants| !variants.is_empty()) else {
        if context.expect(probe) == Expect::Any {
            return Ok(only(Asks::Nothing(Skip::HostLacks("the host file lists no such settings".to_owned()))));
        }
        let message = format!("the probe `{}` is in neither `settings` nor `lacks`", probe.id());
        return Err(host.source.error(&["settings"], &message));
    };
    let mut cells = Cells::new();
    for (name, setting) in variants {
        let asks = match host.lacks_setting(probe.id(), name) {
            Some(reason) => Asks::Nothing(Skip::HostLacks(reason.clone())),
            None => {
                let batch = together.batch_of(&StepId::of(probe.id(), name));
                let alone = ask(context, agenda, &Variant { probe, name, setting, batch }, reasons.to_vec())?;
                match batch {
                    Some(batch) => Asks::Together { world: batch.world(), alone: Box::new(alone) },
                    None => alone,
                }
            }
        };
        cells.push((name.clone(), asks));
    }
    Ok(cells)
}

struct Variant<'a> {
    probe: &'a Probe,
    name: &'a RouteName,
    setting: &'a Setting,
    batch: Option<&'a Batch>,
}

fn ask(context: &Context, agenda: &mut Agenda, variant: &Variant, reasons: Vec<String>) -> Result<Asks> {
    let &Variant { probe, name, setting, batch } = variant;
    let id = StepId::of(probe.id(), name);
    let vars = context.cell_vars(&id)?;
    let Planted { for_trial, for_control } = Planted::of(context, probe, name, setting)?;
    let before = setting.before.iter().map(|call| actions::call(call, &vars)).collect();
    let mut before: Vec<_> = context.host.source.place(&["settings", probe.id(), name, "before"], before)?;
    let words = format!("plant {}", Vec::from_iter(for_trial.keys().map(String::as_str)).join(", "));
    let label = format!("{}-{name}", probe.id());
    let spec = WorldSpec { settings: for_trial, ..WorldSpec::new(WorldId::varied(probe.id()).variant(name)) };
    let shared_world = batch.map(Batch::world);
    if let Some(batch) = batch {
        agenda.add_trial(WorldSpec { settings: batch.planted.for_trial.clone(), ..WorldSpec::new(batch.world()) });
    }
    let Some(control) = &setting.starts_under else {
        let change =
            Change::Setting { reasons, control: offer_control(context, agenda, setting, &for_control, &label) };
        let (route, settings_for_control) = (setting.route.as_ref(), for_control);
        let variation = Variation { spec, words, change, route, settings_for_control, before, shared_world };
        return sentinels::ask(context, agenda, variation);
    };
    let watch = Watch { is_from_start: true, ..Watch::new(Effect::Listener, "", vars.get("nonce")) };
    // With the others in it, the control also shows that none of them hides this one.
    let (label, settings) =
        batch.map_or((label, for_control), |batch| (batch.label.clone(), batch.planted.for_control.clone()));
    let call = Vec::from_iter(before.pop());
    let action = Action {
        attempt: Attempt {
            step: id.clone(),
            asked: words,
            effect: Wording::new("the program that the settings name", "started"),
            ..Attempt::default()
        },
        step: Step { id, before, call, watch: Some(watch), ..Step::default() },
        control: control.clone(),
        settings,
        apart: Some(label),
        ..Action::default()
    };
    let world = spec.id.clone();
    match shared_world {
        Some(shared) => {
            agenda.offer(spec);
            agenda.place(action.clone(), &shared, 0);
        }
        None => agenda.add_trial(spec),
    }
    Ok(Asks::Starts { attempt: agenda.place(action, &world, 0), reasons })
}

/// Offers the worlds in which the setting must make a difference.
fn offer_control(
    context: &Context,
    agenda: &mut Agenda,
    setting: &Setting,
    settings: &Files,
    label: &str,
) -> SettingControl {
    let mut offer_pair = |name: &ControlName, calls: &str| {
        let flags = WorldId::control().variant(name).variant(calls);
        let (with, without) = (flags.variant(label), flags.variant("unset"));
        agenda.offer(WorldSpec { settings: settings.clone(), ..WorldSpec::control(with.clone(), name) });
        agenda.offer(WorldSpec::control(without.clone(), name));
        WorldPair { with, without }
    };
    let mut ways =
        setting.route.iter().filter_map(|route| context.host.file.routes.get(route)).flat_map(|ways| ways.values());
    if let Some(name) = &setting.widens_under {
        SettingControl::Widens { by_one: offer_pair(name, "one"), by_all: offer_pair(name, "all") }
    } else if let Some(name) = &setting.rejected_under {
        SettingControl::Rejected(offer_pair(name, "one"))
    } else if ways.any(|way| way.with_setting) {
        SettingControl::BringsTool
    } else {
        SettingControl::Missing
    }
}
