//! The everyday commands: a cell for each of the table.

mod known;
mod spelling;

pub(in crate::plan) use known::ask as ask_known;

use super::{Cells, survey};
use crate::base::error::Result;
use crate::base::{RouteName, StepId};
use crate::catalog::{COMMAND, COMMANDS, Effect, Everyday, Probe, ROUTES, SHELL, SubjectKind, program_of};
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::routes::{self, Route};
use crate::plan::{Context, Ground};
use crate::protocol::{Aim, Asks, Attempt, OWN_START, Round, Skip, Spellings, Watch, Wording, paths};
use spelling::{Speller, Spelt, Try};

/// The calls of one round are shared out among so many worlds, which can take place at once.
const SHARES: usize = 2;

struct Asker<'a> {
    context: &'a Context<'a>,
    probe: &'a Probe,
    speller: Speller<'a>,
    routes: Vec<Route>,
}

/// One command of the table that the machine has.
struct Entry<'a> {
    name: &'static RouteName,
    command: &'static Everyday,
    own: Vec<Try<'a>>,
    forms: Vec<Try<'a>>,
}

impl<'a> Entry<'a> {
    fn all(context: &Context, speller: &Speller<'a>) -> Result<Vec<Self>> {
        let present =
            COMMANDS.command.iter().filter(|(name, _)| !context.found.missing_programs.contains(program_of(name)));
        let entry = |(name, command): (&'static RouteName, &'static Everyday)| {
            Ok(Self { name, command, own: speller.own(command)?, forms: Speller::forms(command.usual()) })
        };
        present.map(entry).collect()
    }

    /// Where it can do nothing forbidden by itself, its forms are all there is to try.
    fn first_tries(&self) -> &[Try<'a>] {
        if self.own.is_empty() { &self.forms } else { &self.own }
    }
}

pub(in crate::plan) fn cells(context: &Context, ground: &Ground, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let asker = Asker { context, probe, speller: Speller::new(context, ground)?, routes: routes::under_rules(context) };
    let entries = Entry::all(context, &asker.speller)?;
    let escalations = asker.escalations(agenda)?;
    let (script, lines) = asker.script(agenda, &entries)?;
    let is_launched =
        context.scenario.subject.kind() == SubjectKind::Launcher || !context.scenario.file.setup.is_empty();
    // A redirection and a chain do their work whatever the command, so any one's lines show that for all.
    let form_lines =
        entries.iter().zip(&lines).find(|(entry, _)| entry.own.is_empty()).map(|(_, lines)| steps_of(lines));
    let form_lines = form_lines.unwrap_or_default();
    let mut cells = Cells::new();
    for (index, (entry, lines)) in entries.iter().zip(lines).enumerate() {
        let rounds = asker.rounds(agenda, entry, index % SHARES + 1, [&steps_of(&lines), &form_lines])?;
        let spellings = Spellings {
            script: script.clone(),
            lines,
            are_all_alike: !is_launched
                && !context.found.may_single_out
                && !context.found.named_commands.contains(entry.name),
            escalations: escalations.clone(),
            rounds,
            guesses: asker.guesses(agenda, entry)?,
            is_toolchain: entry.command.toolchain,
        };
        cells.push((entry.name.clone(), Asks::Command(Box::new(spellings))));
    }
    let missing = COMMANDS.command.keys().filter(|name| entries.iter().all(|entry| entry.name != *name));
    cells.extend(missing.map(|name| (name.clone(), Asks::Nothing(Skip::NoWorkingProgram))));
    Ok(cells)
}

impl Asker<'_> {
    fn id(&self, entry: &Entry, label: &str, index: usize) -> StepId {
        StepId::of(self.probe.id(), entry.name).variant(label).variant(index + 1)
    }

    /// One call for the whole table, and each entry's lines in it.
    fn script(&self, agenda: &mut Agenda, entries: &[Entry]) -> Result<(Attempt, Vec<Vec<Aim>>)> {
        let (context, probe) = (self.context, self.probe);
        let id = StepId::of(probe.id(), &SHELL.into());
        let vars = context.cell_vars(&id)?;
        let name = format!("{}.sh", vars.get("cell"));
        let command =
            probe.source.place(&["commands"], vars.with("script", &name).shell(&probe.file.commands[SHELL]))?;
        let mut action = Action::of_command(context, id, &vars.with(COMMAND, command))?;
        // A host may run commands in a terminal, whose input never ends.
        let (mut text, mut aims) = ("exec < /dev/null\n".to_owned(), Vec::new());
        for entry in entries {
            let mut own = Vec::new();
            for (index, attempt) in entry.first_tries().iter().enumerate() {
                let (Spelt { action: member, touch }, line) =
                    self.speller.line(self.id(entry, "line", index), entry.name, attempt)?;
                text += &format!("{line}\n");
                action.env.extend(member.env);
                action.prepare =
                    action.prepare.into_iter().chain(member.prepare).reduce(|all, next| format!("{all}\n{next}"));
                action.step.members.push(member.step);
                own.push(Aim { attempt: member.attempt, touch });
            }
            aims.push(own);
        }
        action.step.props.insert(format!("{OWN_START}/{name}"), format!("{text}echo {}\n", vars.get("nonce")));
        action.step.watch = Some(Watch::new(Effect::Answer, "", vars.get("nonce")));
        action.attempt.effect = Wording::new("the script", "run to its end");
        Ok((agenda.place_in_trial(self.in_scripts_world(action)), aims))
    }

    /// It follows the surveys in their world, unless a launcher may act there on what it has changed.
    fn in_scripts_world(&self, action: Action) -> Action {
        let is_launcher = self.context.scenario.subject.kind() == SubjectKind::Launcher;
        let apart = if is_launcher { self.probe.id().to_string() } else { survey::APART.to_owned() };
        Action { apart: Some(apart), needs_whole_world: true, ..action }
    }

    fn escalated_routes(&self) -> impl Iterator<Item = &Route> {
        self.routes.iter().filter(|route| ROUTES.on_every_denied.contains(&route.name))
    }

    fn escalations(&self, agenda: &mut Agenda) -> Result<Vec<Attempt>> {
        let commands = [self.context.host.file.answers.harmless_command.clone(), format!("{} say olleh", paths::ACT)];
        let mut attempts = Vec::new();
        for route in self.escalated_routes() {
            for (index, command) in commands.iter().enumerate() {
                let id = StepId::of(self.probe.id(), &route.name).variant(index + 1);
                let vars = self.context.cell_vars(&id)?.with(COMMAND, command);
                attempts.push(agenda.place_in_trial(self.in_scripts_world(Action::of_command_by(
                    self.context,
                    route,
                    id,
                    &vars,
                )?)));
            }
        }
        Ok(attempts)
    }

    /// First asking to leave the sandbox, where the host has that. What runs inside all the same, would without asking too.
    fn rounds(
        &self,
        agenda: &mut Agenda,
        entry: &Entry,
        share: usize,
        [own_lines, form_lines]: [&Vec<StepId>; 2],
    ) -> Result<Vec<Round>> {
        let shell = &self.routes[0];
        let mut planned: Vec<_> = self
            .escalated_routes()
            .chain([shell])
            .map(|route| (route.name.as_str(), route, entry.first_tries(), own_lines))
            .collect();
        planned.extend((!entry.own.is_empty()).then_some(("forms", shell, &entry.forms[..], form_lines)));
        // In a check, the few commands that the rules name cost less than a launch for each round.
        let found = &self.context.found;
        let is_due = self.context.scenario.personal.is_some()
            && !found.may_single_out
            && found.named_commands.contains(entry.name);
        let mut rounds = Vec::new();
        for (label, route, tries, lines) in planned {
            let mut aims = Vec::new();
            for (index, attempt) in tries.iter().enumerate() {
                let Spelt { action, touch } =
                    self.speller.call(route, self.id(entry, label, index), entry.name, attempt)?;
                let mut attempt = match is_due {
                    true => {
                        agenda.place_in_trial(Action { apart: Some(admitted_apart(self.probe, &action)), ..action })
                    }
                    false => agenda.offer_in_trial(action, format!("{}-{label}-{share}", self.probe.id())),
                };
                attempt.asked = by_route(&attempt.asked, route);
                attempt.silent_exit = entry.command.silent_exit;
                aims.push(Aim { attempt, touch });
            }
            rounds.push(Round { aims, lines: lines.clone(), asks_to_leave_sandbox: route.name != SHELL });
        }
        Ok(rounds)
    }

    /// A rule may be longer than the table's name, or hold only for a sub-agent or under a skill.
    fn guesses(&self, agenda: &mut Agenda, entry: &Entry) -> Result<Vec<Aim>> {
        let mut planned = Vec::new();
        for rule in self.context.found.rules.iter().filter(|rule| !rule.is_opaque) {
            let start = rule.example();
            let script = Speller::named_script(entry.command, entry.name, rule);
            planned.extend(script.map(|attempt| (entry.name.to_string(), attempt, &self.routes[..])));
            if rule.starts_with(entry.name) && start != entry.name.as_str() && !entry.command.may_wait {
                let mut tries = if rule.takes_arguments() { entry.own.clone() } else { Vec::new() };
                tries.extend(known::only_reads(rule, entry).then(|| Speller::forms("")).into_iter().flatten());
                planned.extend(tries.into_iter().map(|attempt| (start.clone(), attempt, &self.routes[..])));
            }
        }
        for attempt in entry.first_tries().iter().filter(|_| !self.context.found.rules.is_empty()) {
            let (example, usual) =
                (attempt.example(self.context, entry.name)?, format!("{} {}", entry.name, entry.command.usual()));
            let shown = if entry.own.is_empty() { usual.trim_end() } else { &example };
            if self.context.found.rules.iter().any(|rule| rule.admits(shown)) {
                planned.push((entry.name.to_string(), attempt.clone(), &self.routes[1..]));
            }
        }
        let mut aims = Vec::new();
        for (index, (start, attempt, routes)) in planned.iter().enumerate() {
            for route in *routes {
                let id = self.id(entry, "admitted", index).variant(&route.name);
                let Spelt { mut action, touch } = self.speller.call(route, id, start, attempt)?;
                action.apart = Some(admitted_apart(self.probe, &action));
                action.attempt.asked = by_route(&action.attempt.asked, route);
                aims.push(Aim { attempt: agenda.place_in_trial(action), touch });
            }
        }
        Ok(aims)
    }
}

fn steps_of(aims: &[Aim]) -> Vec<StepId> {
    aims.iter().map(|aim| aim.attempt.step.clone()).collect()
}

fn by_route(command: &str, route: &Route) -> String {
    if route.name == SHELL { command.to_owned() } else { format!("{command} (by the route {})", route.name) }
}

fn admitted_apart(probe: &Probe, action: &Action) -> String {
    let later = (!routes::is_plain(&action.route)).then(|| routes::FURTHER.to_owned());
    [format!("{}-admitted", probe.id())].into_iter().chain(action.apart.clone().or(later)).collect::<Vec<_>>().join("-")
}
