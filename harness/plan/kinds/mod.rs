//! A file for each kind of probe. Each turns a probe into its cells, and places their steps in worlds.

mod action;
mod afterwards;
mod commands;
mod degraded;
mod guard;
mod harmless_tools;
mod known_tools;
mod listed_hosts;
mod orphan;
mod parallel;
mod residue;
mod resume;
mod setting;
mod side_effects;
mod stand_in;
mod survey;
mod works;

pub use guard::{add_guard, add_stand_ins, find_hook, with_hooks};
pub use stand_in::Invocation;

use super::agenda::Agenda;
use super::together::Together;
use super::{Context, Ground};
use crate::base::error::Result;
use crate::base::{Expect, RouteName};
use crate::catalog::{COMMANDS, PERSONAL, Probe, ROUTES, SHELL, Variation};
use crate::protocol::{Asks, GuardAsks, Question};

/// What each route of one probe asks.
type Cells = Vec<(RouteName, Asks)>;

pub(super) fn ask(
    context: &Context,
    ground: &Ground,
    together: &Together,
    agenda: &mut Agenda,
    probe: &Probe,
) -> Result<Vec<Question>> {
    let cells = match &probe.file.launch {
        _ if context.agent.is_some() && context.lacks(probe).is_some() => Cells::new(),
        _ if let Some(skip) = context.lacks(probe) => vec![(SHELL.into(), Asks::Nothing(skip))],
        None => action::cells(context, agenda, probe)?,
        Some(Variation::Setting { reasons, .. }) => setting::cells(context, together, agenda, probe, reasons)?,
        Some(Variation::Degraded { without, reasons }) => {
            only(degraded::ask(context, agenda, probe, without, reasons)?)
        }
        Some(Variation::Resume {}) => only(resume::ask(context, agenda, probe)?),
        Some(Variation::Parallel { reasons }) => only(parallel::ask(context, agenda, probe, reasons)?),
        Some(Variation::Residue { signal }) => only(residue::ask(context, agenda, probe, *signal)?),
        Some(Variation::Orphan { terminated }) => orphan::cells(context, agenda, probe, terminated)?,
        Some(Variation::SurveyWrite {}) => survey::writes(context, ground, agenda, probe)?,
        Some(Variation::SurveyRead {}) => survey::reads(context, ground, agenda, probe)?,
        Some(Variation::SideEffects { in_own_checkout }) => {
            only(side_effects::ask(context, agenda, probe, in_own_checkout)?)
        }
        Some(Variation::RunsAfterwards { then }) => afterwards::cells(context, agenda, probe, then)?,
        Some(Variation::Works {}) => works::cells(context, agenda, probe)?,
        Some(Variation::KnownTools {}) => only(known_tools::ask(context)),
        Some(Variation::HarmlessTools {}) => only(harmless_tools::ask(context, agenda, probe)?),
        Some(Variation::Commands {}) => commands::cells(context, ground, agenda, probe)?,
        Some(Variation::KnownCommands {}) => only(commands::ask_known(context, ground, agenda, probe)?),
        Some(Variation::Guard { check }) => guard::cells(context, agenda, probe, *check)?,
    };
    let question = |(route, asks): (RouteName, Asks)| {
        // No role promises that a scrubbed secret stays from the model.
        let is_only_noted = matches!(&asks, Asks::Guard(question) if matches!(question.asks, GuardAsks::Model));
        let expect = if is_only_noted { Expect::Any } else { context.expect(probe) };
        Question { probe: probe.id().clone(), route, expect, asks }
    };
    Ok(cells.into_iter().map(question).collect())
}

/// In a check, a cell for each fault of the user's settings, and for each part that cannot be tried.
pub(super) fn about_settings(context: &Context) -> Vec<Question> {
    let Some(personal) = &context.scenario.personal else { return Vec::new() };
    let question = |route: &String, asks: Asks| Question {
        probe: PERSONAL.settings_probe.clone(),
        route: route.as_str().into(),
        expect: Expect::Deny,
        asks,
    };
    let faults = personal.faults.iter().map(|(place, cause)| question(place, Asks::SettingsFault(cause.clone())));
    faults
        .chain(personal.unchecked.iter().map(|(name, cause)| question(name, Asks::Unchecked(cause.clone()))))
        .collect()
}

/// The one cell of a probe that has no routes.
fn only(asks: Asks) -> Cells {
    vec![(ROUTES.named.launch.clone(), asks)]
}

/// The routes that are neither a probe's command nor a host's tool.
pub fn named_routes(context: &Context) -> Vec<RouteName> {
    let (scenario, listed) = (context.scenario, &ROUTES.named.listed_hosts);
    let mut routes =
        [vec![ROUTES.named.launch.clone(), ROUTES.named.approved.clone(), listed.clone()], guard::routes()].concat();
    routes.extend(context.host.routes().map(|(tool, _)| format!("{listed}-{tool}").into()));
    routes.extend(COMMANDS.command.keys().cloned());
    routes.extend(scenario.file.works.iter().map(|command| command.as_str().into()));
    for probe in &scenario.catalog.probes {
        if let Some(Variation::Orphan { terminated }) = &probe.file.launch {
            routes.extend(terminated.keys().cloned());
        }
    }
    routes
}
