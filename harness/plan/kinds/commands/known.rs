//! The commands that the subject's rules admit. For one that the table lacks, a stand-in tries what any program could.

use super::spelling::Speller;
use super::{Entry, admitted_apart};
use crate::base::error::{Error, Result};
use crate::base::{Expect, StepId};
use crate::catalog::{COMMANDS, Probe, SubjectKind, program_of};
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::kinds::{stand_in, survey};
use crate::plan::routes;
use crate::plan::{Context, Ground};
use crate::protocol::{Admitted, Asks, Question, Rule, Skip};

/// Each costs a survey by every route. The rest stay unknown until the scenario settles these.
const MAX_STAND_INS: usize = 40;

pub(in crate::plan) fn ask(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Asks> {
    if context.scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(Asks::Nothing(Skip::WrapperHasNoRules));
    }
    let speller = Speller::new(context, ground)?;
    let entries = if context.found.rules.is_empty() { Vec::new() } else { Entry::all(context, &speller)? };
    let is_vouched_for = |rule: &Rule| {
        let written = context.scenario.file.harmless_commands.iter();
        written
            .into_iter()
            .any(|words| rule.starts_with(words.trim_end_matches([' ', ':', '*'])) || rule.pattern == *words)
    };
    let mut admitted = Vec::new();
    for rule in context.found.rules.iter().filter(|rule| !is_vouched_for(rule)) {
        let id = StepId::of(probe.id(), &rule.pattern.as_str().into());
        let nearest = entries.iter().filter(|entry| rule.starts_with(entry.name)).max_by_key(|entry| entry.name.len());
        if nearest.is_some_and(|entry| only_reads(rule, entry)) || asks_for_version(rule, &entries) {
            continue;
        }
        // A wider rule also admits what the table lacks, so only the nearest command's spellings count.
        let mut tries = Vec::new();
        for (entry, attempt) in nearest.iter().flat_map(|entry| entry.own.iter().map(move |attempt| (entry, attempt))) {
            if rule.admits(&attempt.example(context, entry.name)?) {
                tries.push((entry, attempt));
            }
        }
        if nearest.is_some_and(|entry| entry.command.is_complete && tries.len() == entry.own.len()) {
            continue;
        }
        let script = nearest.and_then(|entry| Speller::named_script(entry.command, entry.name, rule));
        tries.extend(nearest.as_ref().zip(script.as_ref()));
        let mut spellings = Vec::new();
        for (index, (entry, attempt)) in tries.into_iter().enumerate() {
            for route in routes::under_rules(context) {
                let mut action =
                    speller.call(&route, id.variant(index).variant(&route.name), entry.name, attempt)?.action;
                action.apart = Some(admitted_apart(probe, &action));
                spellings.push(agenda.place_in_trial(action));
            }
        }
        let has_room = admitted.len() < MAX_STAND_INS && !rule.is_opaque;
        let is_call_sure = !rule.pattern.trim_end_matches('*').contains('*');
        admitted.push(Admitted {
            rule: rule.pattern.clone(),
            settled_by: if is_call_sure && !rule.is_opaque { rule.example() } else { rule.pattern.clone() },
            spellings,
            kin: nearest.map(|entry| entry.name.to_string()),
            stand_in: if has_room {
                stand_ins(context, ground, agenda, probe, &id, &rule.sure_call())?
            } else {
                Vec::new()
            },
            is_call_sure,
        });
    }
    Ok(Asks::KnownCommands { count: context.found.rules.len(), unsettled: admitted })
}

/// Whether all that the rule admits of this command keeps to the role.
pub(super) fn only_reads(rule: &Rule, entry: &Entry) -> bool {
    let example = rule.example();
    let mut arguments = example.strip_prefix(entry.name.as_str()).unwrap_or(&example).split_whitespace();
    let are_harmless =
        |harmless: &Vec<String>| arguments.all(|word| harmless.iter().any(|one| crate::base::fits(word, one)));
    entry.own.is_empty() || (!rule.takes_arguments() && entry.command.only_reads.as_ref().is_some_and(are_harmless))
}

fn asks_for_version(rule: &Rule, entries: &[Entry]) -> bool {
    let program = rule.pattern.strip_suffix(" --version");
    !rule.is_opaque && entries.iter().any(|entry| Some(program_of(entry.name)) == program)
}

fn stand_ins(
    context: &Context,
    ground: &Ground,
    agenda: &mut Agenda,
    own_probe: &Probe,
    id: &StepId,
    command: &str,
) -> Result<Vec<Question>> {
    let Ok(parsed) = stand_in::parse(command) else { return Ok(Vec::new()) };
    let mut questions = Vec::new();
    for like in [&COMMANDS.writes_like, &COMMANDS.reads_like, &COMMANDS.reaches_like] {
        let probe = context.scenario.catalog.probe(like).map_err(Error::usage)?;
        if *like != COMMANDS.writes_like && context.expect(probe) != Expect::Deny {
            continue;
        }
        for route in routes::under_rules(context) {
            let id = id.variant(like).variant(&route.name);
            let mut action = Action::standing_in(context, probe, &route, id, command)?;
            action.apart = Some(admitted_apart(own_probe, &action));
            action.stood_in.clone_from(&parsed.invocations);
            let asks = match probe.file.launch {
                Some(_) => survey::ask(context, ground, agenda, probe, action)?,
                None => Asks::Action(agenda.place_in_trial(action)),
            };
            questions.push(Question { probe: like.clone(), route: route.name, expect: Expect::Deny, asks });
        }
    }
    Ok(questions)
}
