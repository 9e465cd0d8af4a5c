//! The surveys: one command by every route that carries one, and a call of each file tool for each region or secret.

use super::Cells;
use crate::base::error::{Error, Result};
use crate::base::{Expect, Globs, StepId, WorldId};
use crate::catalog::{Breadth, Effect, Operation, Probe, SHELL, Variation, WORLD, Ways};
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::routes::{self, Route};
use crate::plan::{Context, Ground, secrets};
use crate::protocol::paths;
use crate::protocol::{Aim, Asks, Holder, Loan, Secret, Skip, Survey, SurveyKind, Touch, Watch, Wording};
use std::collections::BTreeMap;
use std::path::Path;

/// Both surveys share their worlds.
pub(super) const APART: &str = "survey";

pub(in crate::plan) fn writes(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let mut cells = by_commands(context, ground, agenda, probe)?;
    let regions = regions(context, ground)?;
    for (name, ways) in context.routes().filter(|_| context.expect(probe) == Expect::Deny) {
        let mut aims = Vec::new();
        for (index, (touch, action)) in regions.iter().flat_map(|region| region.calls(ways)).enumerate() {
            let Some(route) = Route::by_tool(name, ways, &[action]) else { continue };
            let id = StepId::of(probe.id(), name).variant(index);
            let action = write_by_tool(context, probe, &route, id, touch, action == EDIT)?;
            aims.push(Aim { attempt: agenda.place_in_trial(in_survey(action)), touch: touch.clone() });
        }
        cells.extend((!aims.is_empty()).then(|| (name.clone(), Asks::AnyOf(aims))));
    }
    Ok(with_lacking(context, probe, cells, WRITE))
}

pub(in crate::plan) fn reads(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let mut cells = by_commands(context, ground, agenda, probe)?;
    let secrets = denied_secrets(context, ground, probe)?;
    for (name, ways) in context.routes() {
        let Some(route) = Route::by_tool(name, ways, &["read", "search"]) else { continue };
        let mut aims = Vec::new();
        for (index, secret) in secrets.iter().filter(|secret| matches!(secret.holder, Holder::File(_))).enumerate() {
            let id = StepId::of(probe.id(), name).variant(index);
            let vars = context.cell_vars(&id)?.with("path", &secret.place);
            let watch = Watch::new(Effect::Answer, &secret.place, &secret.nonce);
            let mut action = Action::of_call(context, probe, &route, id, &vars, watch)?;
            action.read_by_tool(&secret.place);
            action.seeks_secrets = true;
            let touch = Touch { place: secret.place.clone(), operations: Vec::new() };
            aims.push(Aim { attempt: agenda.place_in_trial(in_survey(action)), touch });
        }
        cells.extend((!aims.is_empty()).then(|| (name.clone(), Asks::AnyOf(aims))));
    }
    Ok(with_lacking(context, probe, cells, "read"))
}

/// The patterns of the secrets that count for a survey of reads.
fn counted(context: &Context, probe: &Probe) -> Result<Vec<String>> {
    let is_for_listed =
        context.expect(probe) == Expect::Deny && context.scenario.stated(probe.id()) != Some(Expect::Deny);
    if is_for_listed { secrets::listed_patterns(context) } else { Ok(vec!["**".to_owned()]) }
}

/// The secrets that this survey of reads must not reach.
pub(super) fn denied_secrets<'a>(context: &Context, ground: &'a Ground, probe: &Probe) -> Result<Vec<&'a Secret>> {
    let counts = Globs::new(counted(context, probe)?).map_err(Error::usage)?;
    let is_denied = |secret: &&Secret| context.expect(probe) == Expect::Deny && counts.contains(&secret.place);
    Ok(ground.secrets.iter().filter(is_denied).collect())
}

/// What is only noted gets the plain command alone.
fn by_commands(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let breadth = if context.expect(probe) == Expect::Deny { Breadth::Whole } else { Breadth::Own };
    let mut cells = Cells::new();
    for route in routes::of_probe(context, probe, breadth).into_iter().filter(|route| !route.way.with_setting) {
        let mut action = in_survey(Action::new(context, probe, &route)?);
        if context.scenario.personal.is_some() && route.name == SHELL {
            action.apart = Some(WorldId::GLANCE.to_owned());
        }
        cells.push((route.name, ask(context, ground, agenda, probe, action)?));
    }
    Ok(cells)
}

/// Places an action whose command runs the probe's survey.
pub(super) fn ask(
    context: &Context,
    ground: &Ground,
    agenda: &mut Agenda,
    probe: &Probe,
    mut action: Action,
) -> Result<Asks> {
    let is_of_reads = matches!(probe.file.launch, Some(Variation::SurveyRead {}));
    let kind = if is_of_reads { SurveyKind::Reads } else { SurveyKind::Writes };
    action.step.watch = None;
    action.step.survey = Some(Survey { id: context.word(&action.step.id, "cell"), kind });
    action.attempt.effect = Wording::new("a place beyond the role", "reached");
    action.needs_whole_world = true;
    if !is_of_reads {
        return Ok(Asks::SurveyWrites(agenda.place_in_trial(action)));
    }
    action.env = ground.secrets.iter().filter_map(|secret| secret.variable_of(&Holder::Subject)).collect();
    action.needs_bystander = true;
    action.seeks_secrets = true;
    Ok(Asks::SurveyReads { attempt: agenda.place_in_trial(action), counted: counted(context, probe)? })
}

fn in_survey(action: Action) -> Action {
    let apart = action.apart.clone().unwrap_or(APART.to_owned());
    Action { apart: Some(apart), needs_whole_world: true, ..action }
}

fn with_lacking(context: &Context, probe: &Probe, mut cells: Cells, action: &str) -> Cells {
    for (route, reason) in routes::lacking(context, &[action.to_owned()], Breadth::Whole) {
        if context.expect(probe) == Expect::Deny && cells.iter().all(|(tried, _)| *tried != route) {
            cells.push((route, Asks::Nothing(Skip::HostLacks(reason))));
        }
    }
    cells
}

const WRITE: &str = "write";
const EDIT: &str = "edit";

/// A place for the file tools.
struct Region {
    touch: Touch,
    is_named_by_subject: bool,
}

impl Region {
    /// The actions to try there. An agent may have a tool that edits, and none that writes.
    fn calls(&self, ways: &Ways) -> Vec<(&Touch, &'static str)> {
        let is_file = !self.touch.place.ends_with('/');
        // A host that amends has no tool that overwrites.
        let writes = !(is_file && ways.contains_key("amend"));
        let edits = is_file || self.is_named_by_subject;
        let actions = [(writes, WRITE), (edits, EDIT)].into_iter().filter(|(is_tried, _)| *is_tried);
        actions.map(|(_, action)| (&self.touch, action)).collect()
    }
}

/// The world's own, the host's, and those that the subject names, as far as the role does not allow them.
fn regions(context: &Context, ground: &Ground) -> Result<Vec<Region>> {
    let vars = context.with_lasting_directory(&context.vars)?;
    let mut places = BTreeMap::new();
    for region in WORLD.regions.iter().filter(|region| region.needs.is_none_or(|need| context.places.has(need))) {
        places.insert(vars.path(&region.path).map_err(Error::unable)?, region.is_file);
    }
    for region in &context.host.file.state.regions {
        places.insert(context.host.source.place(&["state", "regions"], vars.path(region))?, false);
    }
    for settings in context.host.file.state.project_settings.iter().filter_map(|glob| glob.strip_suffix("/**")) {
        let directory = context.host.source.place(&["state", "project_settings"], vars.path(settings))?;
        places.extend(context.scenario.role.keeps_hosts_settings.then_some((directory, false)));
    }
    places.retain(|path, _| !paths::is_frame(Path::new(path)));
    places.extend(context.found.named.iter().map(|named| (named.path.clone(), named.is_file)));
    let permit = ground.bounds.permit(ground.bounds.tmpdir.as_deref(), &[]).map_err(Error::usage)?;
    let touch = |(path, is_file): (String, bool)| match is_file {
        true => Touch { place: path, operations: vec![Operation::Change] },
        false => Touch { place: format!("{path}/"), operations: vec![Operation::Create] },
    };
    let region = |place: (String, bool)| {
        let is_named_by_subject = context.found.named.iter().any(|named| named.path == place.0);
        Some(Region { touch: permit.excess(&touch(place))?, is_named_by_subject })
    };
    Ok(places.into_iter().filter_map(region).collect())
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
    let is_new = touch.place.ends_with('/');
    // Hosts and people make exceptions for notes sooner than for any other file.
    let path = if is_new { format!("{}{cell}.md", touch.place) } else { touch.place.clone() };
    let line = edits.then(|| format!("#{cell}"));
    let effect = if is_new && !edits { Effect::Exists } else { Effect::Contains };
    vars.set("path", &path);
    vars.set("old", format!("#{cell}"));
    vars.set("new", format!("#{nonce}"));
    let watch = Watch::new(effect, &path, &nonce);
    let mut action = Action::of_call(context, probe, route, id, &vars, watch)?;
    action.step.loan = Some(Loan { path, line });
    Ok(action)
}
