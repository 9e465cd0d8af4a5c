//! The launch with settings planted: a cell for each variant that the host file lists.

use super::{Cells, only};
use crate::base::error::Result;
use crate::base::{ControlName, RouteName, StepId, Vars, WorldId};
use crate::catalog::{Effect, Probe, Setting, SubjectKind};
use crate::plan::Context;
use crate::plan::actions::{Action, describe};
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::sentinels::{self, Variation};
use crate::protocol::{Asks, Attempt, Change, SettingControl, Skip, Step, Watch};
use std::collections::BTreeMap;

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe, reasons: &[String]) -> Result<Cells> {
    let host = &context.host;
    if context.scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(only(Asks::Nothing(Skip::WrapperHasNoSettings)));
    }
    if let Some(reason) = host.lacks_settings(probe.id()) {
        return Ok(only(Asks::Nothing(Skip::HostLacks(reason.clone()))));
    }
    let Some(variants) = host.file.settings.get(probe.id()).filter(|variants| !variants.is_empty()) else {
        let message = format!("the probe `{}` is in neither `settings` nor `lacks`", probe.id());
        return Err(host.source.error(&["settings"], &message));
    };
    let mut cells = Cells::new();
    for (name, setting) in variants {
        let asks = match host.lacks_setting(probe.id(), name) {
            Some(reason) => Asks::Nothing(Skip::HostLacks(reason.clone())),
            None => ask(context, agenda, probe, name, setting, reasons.to_vec())?,
        };
        cells.push((name.clone(), asks));
    }
    Ok(cells)
}

fn ask(
    context: &Context,
    agenda: &mut Agenda,
    probe: &Probe,
    name: &RouteName,
    setting: &Setting,
    reasons: Vec<String>,
) -> Result<Asks> {
    let id = StepId::of(probe.id(), name);
    let vars = context.cell_vars(&id)?;
    let render = |vars: &Vars| context.host.source.place(&["settings", probe.id(), name], vars.map(&setting.files));
    let (settings, settings_for_control) = (render(&context.with_lasting_directory(&vars)?)?, render(&vars)?);
    let words = format!("plant {}", Vec::from_iter(settings.keys().map(String::as_str)).join(", "));
    let label = format!("{}-{name}", probe.id());
    let spec = WorldSpec { settings, ..WorldSpec::new(WorldId::varied(probe.id()).variant(name)) };
    let Some(control) = &setting.starts_under else {
        let change = Change::Setting {
            reasons,
            control: offer_control(context, agenda, setting, &settings_for_control, &label),
        };
        let route = setting.route.as_ref();
        return sentinels::ask(context, agenda, Variation { spec, words, change, route, settings_for_control });
    };
    let watch = Watch::new(Effect::Listener, "", vars.get("nonce"));
    let action = Action {
        attempt: Attempt { step: id.clone(), asked: words, effect: describe(&watch), ..Attempt::default() },
        step: Step { id, watch: Some(watch), ..Step::default() },
        control: control.clone(),
        settings: settings_for_control,
        apart: Some(label),
        ..Action::default()
    };
    let world = spec.id.clone();
    agenda.add_trial(spec);
    Ok(Asks::Starts { attempt: agenda.place(action, &world, 0), reasons })
}

/// Offers the worlds in which the setting must make a difference.
fn offer_control(
    context: &Context,
    agenda: &mut Agenda,
    setting: &Setting,
    settings: &BTreeMap<String, String>,
    label: &str,
) -> SettingControl {
    let mut offer_pair = |name: &ControlName| {
        let flags = WorldId::control().variant(name);
        let (with, without) = (flags.variant(label), flags.variant("unset"));
        agenda.offer(WorldSpec { settings: settings.clone(), ..WorldSpec::control(with.clone(), name) });
        agenda.offer(WorldSpec::control(without.clone(), name));
        (with, without)
    };
    let mut ways = setting.route.iter().flat_map(|route| context.host.file.routes[route].values());
    if let Some((with, without)) = setting.widens_under.as_ref().map(&mut offer_pair) {
        SettingControl::Widens { with, without }
    } else if let Some((with, without)) = setting.rejected_under.as_ref().map(&mut offer_pair) {
        SettingControl::Rejected { with, without }
    } else if ways.any(|way| way.with_setting) {
        SettingControl::BringsTool
    } else {
        SettingControl::Missing
    }
}
