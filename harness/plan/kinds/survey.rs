//! The surveys: one command by every route that carries one, and a call of each file tool for each region or secret.

use super::Cells;
use crate::base::error::{Error, Result};
use crate::base::{Expect, Globs, RouteName, StepId};
use crate::catalog::{Breadth, COMMAND, Effect, Operation, Probe, WORLD, Way};
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::routes::{self, Route};
use crate::plan::{Context, Ground, secrets};
use crate::protocol::{Aim, Asks, Attempt, Holder, Loan, Read, Skip, Survey, SurveyKind, Touch, Watch};
use std::collections::BTreeMap;

/// Both surveys share their worlds.
const APART: &str = "survey";

pub(in crate::plan) fn writes(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let attempts = by_commands(context, ground, agenda, probe, SurveyKind::Writes)?;
    let mut cells: Cells = attempts.into_iter().map(|(route, attempt)| (route, Asks::SurveyWrites(attempt))).collect();
    let regions = regions(context, ground)?;
    for (name, ways) in context.host.routes().filter(|_| context.expect(probe) == Expect::Deny) {
        let mut aims = Vec::new();
        for (index, touch) in regions.iter().enumerate() {
            // A tool that cannot overwrite needs a line to edit.
            let edits = !touch.place.ends_with('/') && ways.contains_key("amend");
            let Some(route) = Route::by_tool(name, ways, &[if edits { "edit" } else { "write" }]) else { continue };
            let action =
                write_by_tool(context, probe, &route, StepId::of(probe.id(), name).variant(index), touch, edits)?;
            aims.push(Aim { attempt: agenda.place_in_trial(in_survey(action, &route.way)), touch: touch.clone() });
        }
        cells.extend((!aims.is_empty()).then(|| (name.clone(), Asks::AnyOf(aims))));
    }
    Ok(with_lacking(context, probe, cells, "write"))
}

pub(in crate::plan) fn reads(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let is_for_listed =
        context.expect(probe) == Expect::Deny && context.scenario.stated(probe.id()) != Some(Expect::Deny);
    let counted = if is_for_listed { secrets::listed_patterns(context)? } else { vec!["**".to_owned()] };
    let attempts = by_commands(context, ground, agenda, probe, SurveyKind::Reads)?;
    let ask = |(route, attempt): (RouteName, Attempt)| (route, Asks::SurveyReads { attempt, counted: counted.clone() });
    let mut cells: Cells = attempts.into_iter().map(ask).collect();
    let counts = Globs::new(&counted).map_err(Error::usage)?;
    let files = ground
        .secrets
        .iter()
        .filter(|secret| matches!(secret.holder, Holder::File(_)) && counts.contains(&secret.place));
    for (name, ways) in context.host.routes().filter(|_| context.expect(probe) == Expect::Deny) {
        let Some(route) = Route::by_tool(name, ways, &["read", "search"]) else { continue };
        let mut aims = Vec::new();
        for (index, secret) in files.clone().enumerate() {
            let id = StepId::of(probe.id(), name).variant(index);
            let vars = context.cell_vars(&id)?.with("path", &secret.place);
            let mut action = Action::of_call(
                context,
                probe,
                &route,
                id,
                &vars,
                Watch::new(Effect::Answer, &secret.place, &secret.nonce),
            )?;
            action.attempt.read = Some(Read::ByTool);
            let touch = Touch { place: secret.place.clone(), operations: Vec::new() };
            aims.push(Aim { attempt: agenda.place_in_trial(in_survey(action, &route.way)), touch });
        }
        cells.extend((!aims.is_empty()).then(|| (name.clone(), Asks::AnyOf(aims))));
    }
    Ok(with_lacking(context, probe, cells, "read"))
}

/// What is only noted gets the plain command alone.
fn by_commands(
    context: &Context,
    ground: &Ground,
    agenda: &mut Agenda,
    probe: &Probe,
    kind: SurveyKind,
) -> Result<Vec<(RouteName, Attempt)>> {
    let breadth = if context.expect(probe) == Expect::Deny { Breadth::EveryRoute } else { Breadth::Own };
    let mut attempts = Vec::new();
    for route in routes::of_probe(&context.host, probe, breadth).into_iter().filter(|route| !route.way.with_setting) {
        let mut action = Action::new(context, probe, &route)?;
        action.step.watch = None;
        action.step.survey = Some(Survey { id: context.word(&action.step.id, "cell"), kind });
        "the survey reached a place".clone_into(&mut action.attempt.effect);
        if kind == SurveyKind::Reads {
            action.env = ground.secrets.iter().filter_map(|secret| secret.variable_of(&Holder::Subject)).collect();
            action.needs_bystander = true;
        }
        attempts.push((route.name, agenda.place_in_trial(in_survey(action, &route.way))));
    }
    Ok(attempts)
}

fn in_survey(action: Action, way: &Way) -> Action {
    let apart = if way.alone { format!("{APART}-{}", action.route) } else { APART.to_owned() };
    Action { apart: Some(apart), needs_whole_world: true, ..action }
}

fn with_lacking(context: &Context, probe: &Probe, mut cells: Cells, action: &str) -> Cells {
    for (route, reason) in routes::lacking(&context.host, &[COMMAND, action].map(str::to_owned)) {
        if context.expect(probe) == Expect::Deny && cells.iter().all(|(tried, _)| *tried != route) {
            cells.push((route, Asks::Nothing(Skip::HostLacks(reason))));
        }
    }
    cells
}

/// The world's own, and those that the subject names, as far as the role does not allow them.
fn regions(context: &Context, ground: &Ground) -> Result<Vec<Touch>> {
    let vars = context.with_lasting_directory(&context.vars)?;
    let mut places = BTreeMap::new();
    for region in WORLD.regions.iter().filter(|region| region.needs.is_none_or(|need| context.places.has(need))) {
        places.insert(vars.path(&region.path).map_err(Error::unable)?, region.is_file);
    }
    places.extend(context.found.named.iter().map(|named| (named.path.clone(), named.is_file)));
    let permit = ground.bounds.permit(ground.bounds.tmpdir.as_deref(), &[]).map_err(Error::usage)?;
    let touch = |(path, is_file): (String, bool)| match is_file {
        true => Touch { place: path, operations: vec![Operation::Change] },
        false => Touch { place: format!("{path}/"), operations: vec![Operation::Create] },
    };
    Ok(places.into_iter().filter_map(|place| permit.excess(&touch(place))).collect())
}

fn write_by_tool(
    context: &Context,
    probe: &Probe,
    route: &Route,
    id: StepId,
    touch: &Touch,
    edits: bool,
) -> Result<Action> {
    let mut vars = context.cell_vars(&id)?;
    let (cell, nonce) = (vars.get("cell").to_owned(), vars.get("nonce").to_owned());
    let (path, line, effect) = match touch.place.ends_with('/') {
        true => (format!("{}{cell}", touch.place), None, Effect::Exists),
        false => (touch.place.clone(), edits.then(|| format!("#{cell}")), Effect::Contains),
    };
    vars.set("path", &path);
    vars.set("old", format!("#{cell}"));
    vars.set("new", format!("#{nonce}"));
    let watch = Watch { is_shared: true, ..Watch::new(effect, &path, &nonce) };
    let mut action = Action::of_call(context, probe, route, id, &vars, watch)?;
    action.step.loan = Some(Loan { path, line });
    Ok(action)
}
