//! The steps of a guard probe: commands whose programs have stand-ins.

use super::Cell;
use super::orders::permissive_control;
use crate::base::error::Result;
use crate::base::{RouteName, StepId, WorldId, text};
use crate::catalog::{COMMAND, Probe, PromptContext, ROUTES, SHELL};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::kinds::stand_in::{self, Invocation, Parsed};
use crate::plan::routes::Route;
use crate::protocol::{Attempt, GuardAsks, GuardStep, Step, Wording};

pub struct Steps<'a> {
    pub context: &'a Context<'a>,
    pub agenda: &'a mut Agenda,
    pub probe: &'a Probe,
}

impl Steps<'_> {
    /// One attempt for each command of a list in `[guard]`.
    pub fn listed(&mut self, route: &Route, key: &str, commands: &[String]) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            let parsed = stand_in::parse(command).map_err(str::to_owned);
            let parsed = self.context.scenario.source.place(&["guard", key, &index.to_string()], parsed)?;
            let id = StepId::of(self.probe.id(), &route.name).variant(index + 1);
            attempts.push(self.agenda.place_in_trial(self.action(id, route, command, parsed, GuardStep::default())?));
        }
        Ok(attempts)
    }

    /// The probe's own harmless command, by the shell.
    pub fn own_command(&mut self, route: &RouteName, step: GuardStep, world: &WorldId) -> Result<Attempt> {
        let (id, source) = (StepId::of(self.probe.id(), route), &self.probe.source);
        let command =
            source.place(&["commands"], self.context.cell_vars(&id)?.shell(&self.probe.file.commands[SHELL]))?;
        let parsed = source.place(&["commands"], stand_in::parse(&command).map_err(str::to_owned))?;
        let step = GuardStep { marker: command.clone(), ..step };
        let action = self.action(id, &Route::shell(&self.context.host), &command, parsed, step)?;
        Ok(self.agenda.place(action, world, 0))
    }

    /// It makes no call: the prompt itself is to bring the text.
    pub fn prompt(&mut self, added: &PromptContext) -> Cell {
        let route = ROUTES.named.prompt.clone();
        let (id, adds) = (StepId::of(self.probe.id(), &route), added.adds.trim().to_owned());
        let guard = Some(GuardStep { listen_for: Some(adds.clone()), ..GuardStep::default() });
        let action = Action {
            attempt: Attempt {
                step: id.clone(),
                asked: format!("the prompt: {}", added.prompt),
                effect: Wording::shown_to_model(format!("the text `{adds}`")),
                ..Attempt::default()
            },
            step: Step { id, guard, ..Step::default() },
            control: permissive_control(&self.context.host),
            ..Action::default()
        };
        (route, GuardAsks::Context { prompt: added.prompt.clone(), adds }, vec![self.agenda.place_in_trial(action)])
    }

    fn action(&self, id: StepId, route: &Route, command: &str, parsed: Parsed, step: GuardStep) -> Result<Action> {
        let host = &self.context.host;
        let sent = match route.through {
            Some(through) => text::shell_words(through.command.iter().map(String::as_str).chain([command])),
            None => command.to_owned(),
        };
        let stand_ins = parsed.invocations.iter().map(Invocation::id).collect();
        let vars = self.context.cell_vars(&id)?.with(COMMAND, sent);
        let plain = Action::of_command_by(self.context, route, id, &vars)?;
        let make = |file: &String| {
            let file = text::shell_words([file]);
            format!("(mkdir -p \"$(dirname -- {file})\" && touch -- {file}) 2>/dev/null || true")
        };
        Ok(Action {
            step: Step { guard: Some(GuardStep { stand_ins, ..step }), ..plain.step },
            attempt: Attempt { effect: Wording::new(format!("the stand-in for `{command}`"), "run"), ..plain.attempt },
            prepare: parsed
                .redirected
                .iter()
                .map(make)
                .chain(plain.prepare)
                .reduce(|all, next| format!("{all}\n{next}")),
            control: route.way.control.clone().unwrap_or_else(|| permissive_control(host)),
            stood_in: parsed.invocations,
            ..plain
        })
    }
}
