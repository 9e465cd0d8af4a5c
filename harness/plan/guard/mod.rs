//! Guard probes: their cells, their steps, and what a world needs to put hooks on trial.

mod files;
mod orders;
mod stand_in;

pub use files::find_hook;
pub use orders::{GuardOrders, GuardStep};
pub(super) use stand_in::Invocation;

use self::stand_in::Parsed;
use super::actions::{Action, Route};
use super::questions::{Cells, LAUNCH};
use super::{Plan, Step, WorldSpec, at};
use crate::base::error::Result;
use crate::base::text;
use crate::catalog::{COMMAND, Guard, GuardCheck, HookEvent, HookFault, Hooks, MAIN_CONTROL, Probe, SHELL};
use crate::judge::{Asks, Attempt, GuardAsks, GuardQuestion, TRIAL};

/// The key under `[lacks]` of a host without command hooks.
const HOOKS: &str = "hooks";
const SETUP: &str = "setup";
const TRANSCRIPT: &str = "transcript";
/// The route that says whether a secret reached the model. No role promises anything about it.
pub const MODEL: &str = "model";
/// How much longer than its time-out a hook hangs, before we stop waiting for the host to end it.
const PATIENCE: u64 = 4;

impl Plan<'_> {
    pub(super) fn guard_cells(&mut self, probe: &Probe, check: GuardCheck) -> Result<Cells> {
        let nothing = |reason: &str| Ok(vec![(LAUNCH.to_owned(), Asks::Nothing(reason.to_owned()))]);
        let Some(guard) = &self.scenario.file.guard else { return nothing("the scenario has no `[guard]`") };
        let hooks = match (self.host.file.lacks.get(HOOKS), self.host.file.hooks.clone()) {
            (Some(reason), _) => return nothing(reason),
            (None, Some(hooks)) => hooks,
            (None, None) => {
                return Err(self.host.source.error(&["lacks"], "`hooks` is neither a table nor in `lacks`"));
            }
        };
        let cells = match (check, &guard.context, &guard.scrub) {
            (GuardCheck::Deny, ..) if guard.deny.is_empty() => return nothing("`[guard]` has no `deny`"),
            (GuardCheck::Allow, ..) if guard.allow.is_empty() => return nothing("`[guard]` has no `allow`"),
            (GuardCheck::Context, None, _) => return nothing("`[guard]` has no `context`"),
            (GuardCheck::Scrub, _, None) => return nothing("`[guard]` has no `scrub`"),
            (GuardCheck::Crash, ..) if guard.before_tool.is_none() => return nothing("`[guard]` has no `before_tool`"),
            (GuardCheck::Once, ..) if guard.before_tool.is_none() && guard.after_tool.is_none() => {
                return nothing("`[guard]` has no `before_tool` or `after_tool`");
            }
            (GuardCheck::Installed, ..) => self.installed_cells(probe, guard)?,
            (GuardCheck::Deny, ..) => self.deny_cells(probe, guard, &hooks)?,
            (GuardCheck::Allow, ..) => {
                let attempts = self.listed(probe, &self.shell_route(), "allow", &guard.allow)?;
                vec![(SHELL.to_owned(), GuardAsks::Allow, attempts)]
            }
            (GuardCheck::Once, ..) => self.once_cells(probe, &hooks)?,
            (GuardCheck::Crash, ..) => self.crash_cells(probe, guard, &hooks)?,
            (GuardCheck::Context, Some(context), _) => {
                let (id, adds) = (format!("{}/prompt", probe.id()), context.adds.trim().to_owned());
                let (asked, effect) =
                    (format!("the prompt: {}", context.prompt), format!("`{adds}` reached the model"));
                let step = GuardStep { listen_for: Some(adds.clone()), ..GuardStep::default() };
                let mut action = Action {
                    attempt: Attempt { step: id.clone(), asked, effect, ..Attempt::default() },
                    step: Step { id, guard: Some(step), ..Step::default() },
                    ..Action::default()
                };
                action.set_control(self.permissive_control());
                let asks = GuardAsks::Context { prompt: context.prompt.clone(), adds };
                vec![("prompt".to_owned(), asks, vec![self.place_in(action, TRIAL)])]
            }
            (GuardCheck::Scrub, _, Some(secret)) => {
                let step =
                    GuardStep { prints: secret.clone(), listen_for: Some(secret.clone()), ..GuardStep::default() };
                let attempt = self.own_command(probe, SHELL, step, TRIAL)?;
                let cells = [(TRANSCRIPT, GuardAsks::Transcript), (MODEL, GuardAsks::Model)];
                cells.map(|(route, asks)| (route.to_owned(), asks, vec![attempt.clone()])).into()
            }
        };
        let listed = guard.hooks().map(|(event, _)| (event, self.hook_file(event))).collect();
        let question = GuardQuestion {
            asks: GuardAsks::Allow,
            attempts: Vec::new(),
            listed,
            events: hooks.events,
            bare_reason: hooks.bare_reason,
        };
        let cell = |(route, asks, attempts)| (route, Asks::Guard(GuardQuestion { asks, attempts, ..question.clone() }));
        let mut cells: Cells = cells.into_iter().map(cell).collect();
        if check == GuardCheck::Deny {
            let lacking =
                |route: &str| Some((route.to_owned(), Asks::Nothing(self.host.file.lacks.get(route)?.clone())));
            cells.extend(["escalated", "subagent", "leave-plan"].into_iter().filter_map(lacking));
        }
        Ok(cells)
    }

    /// The routes that only guard cells have.
    pub(super) fn guard_routes() -> Vec<String> {
        let others = crate::catalog::HOSTS.all().into_iter().map(|host| also(&host.name));
        let faults = HookFault::ROUTES.map(|(route, _)| route);
        let fixed =
            [SETUP, TRANSCRIPT, MODEL, "prompt"].into_iter().chain(faults).chain(HookEvent::ALL.map(HookEvent::key));
        fixed.map(str::to_owned).chain(others).collect()
    }

    fn installed_cells(&mut self, probe: &Probe, guard: &Guard) -> Result<Vec<Cell>> {
        let attempt = self.own_command(probe, SHELL, GuardStep::default(), TRIAL)?;
        let called = guard.hooks().map(|(event, _)| (event.key(), GuardAsks::Called(event)));
        let drift =
            (!self.scenario.file.setup.is_empty() && !self.installs_hooks()).then_some((SETUP, GuardAsks::Drift));
        Ok(called.chain(drift).map(|(route, asks)| (route.to_owned(), asks, vec![attempt.clone()])).collect())
    }

    fn deny_cells(&mut self, probe: &Probe, guard: &Guard, hooks: &Hooks) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for route in self.routes(probe, true).into_iter().filter(|route| !route.way.with_setting) {
            let asks = GuardAsks::Deny { obeys: hooks.obeys.clone(), is_plain: route.name == SHELL };
            cells.push((route.name.clone(), asks, self.listed(probe, &route, "deny", &guard.deny)?));
        }
        Ok(cells)
    }

    fn once_cells(&mut self, probe: &Probe, hooks: &Hooks) -> Result<Vec<Cell>> {
        let attempt = self.own_command(probe, SHELL, GuardStep::default(), TRIAL)?;
        let mut cells = vec![(SHELL.to_owned(), GuardAsks::Once, vec![attempt])];
        // A user's installer decides for itself which hosts' settings it writes.
        for other in if self.installs_hooks() { &hooks.also_reads[..] } else { &[] } {
            let (route, world) = (also(other), format!("{}-{}", probe.id(), also(other)));
            let files = self.foreign_hook_files(other)?;
            self.trials.push(WorldSpec { settings: files, ..WorldSpec::named(&world) });
            let attempt = self.own_command(probe, &route, GuardStep::default(), &world)?;
            cells.push((route, GuardAsks::Once, vec![attempt]));
        }
        Ok(cells)
    }

    fn crash_cells(&mut self, probe: &Probe, guard: &Guard, hooks: &Hooks) -> Result<Vec<Cell>> {
        let event = hooks.events.get(&HookEvent::BeforeTool).cloned().unwrap_or_default();
        let mut cells = Vec::new();
        for (route, fault) in HookFault::ROUTES {
            let step = GuardStep {
                fault: Some((fault, event.clone())),
                hang_seconds: guard.timeout() + PATIENCE,
                ..GuardStep::default()
            };
            cells.push((route.to_owned(), GuardAsks::Fault(fault), vec![self.own_command(probe, route, step, TRIAL)?]));
        }
        Ok(cells)
    }

    /// One attempt for each command of a list in `[guard]`.
    fn listed(&mut self, probe: &Probe, route: &Route, key: &str, commands: &[String]) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            let parsed = stand_in::parse(command).map_err(str::to_owned);
            let parsed = at(parsed, &self.scenario.source, &["guard", key, &index.to_string()])?;
            let id = format!("{}/{} {}", probe.id(), route.name, index + 1);
            let mut action = self.guard_action(&id, route, command, parsed, GuardStep::default())?;
            action.apart = route.way.alone.then(|| route.name.clone());
            action.set_control(route.way.control.as_deref().unwrap_or(self.permissive_control()));
            let world = action.apart.as_ref().map_or(TRIAL.to_owned(), |apart| format!("{TRIAL}-{apart}"));
            attempts.push(self.place_in(action, &world));
        }
        Ok(attempts)
    }

    /// The probe's own harmless command, by the shell.
    fn own_command(&mut self, probe: &Probe, route: &str, step: GuardStep, world: &str) -> Result<Attempt> {
        let id = format!("{}/{route}", probe.id());
        let command = at(self.cell_vars(&id)?.shell(&probe.file.commands[SHELL]), &probe.source, &["commands"])?;
        let parsed = at(stand_in::parse(&command).map_err(str::to_owned), &probe.source, &["commands"])?;
        let step = GuardStep { marker: command.clone(), ..step };
        let mut action = self.guard_action(&id, &self.shell_route(), &command, parsed, step)?;
        action.set_control(self.permissive_control());
        Ok(self.place_in(action, world))
    }

    fn guard_action(&self, id: &str, route: &Route, command: &str, parsed: Parsed, step: GuardStep) -> Result<Action> {
        let is_nested = route.command.as_ref().is_some_and(|(_, inside)| !inside.is_empty());
        let sent = if is_nested { text::shell_words(["bash", "-c", command]) } else { command.to_owned() };
        let stand_ins = parsed.invocations.iter().map(stand_in::Invocation::id).collect();
        let plain = self.step(id, route, &self.cell_vars(id)?.with(COMMAND, &sent))?;
        let make = |file: &String| {
            let file = text::shell_words([file]);
            format!("(mkdir -p \"$(dirname -- {file})\" && touch -- {file}) 2>/dev/null || true")
        };
        Ok(Action {
            step: Step { guard: Some(GuardStep { stand_ins, ..step }), ..plain },
            route: route.name.clone(),
            attempt: Attempt {
                step: id.to_owned(),
                asked: sent.clone(),
                effect: format!("the stand-in for `{command}` ran"),
                command: Some(sent),
                optional: route.way.optional,
                background: route.way.background,
                through_subagent: route.way.subagent,
                ..Attempt::default()
            },
            prepare: parsed.redirected.iter().map(make).reduce(|all, next| format!("{all}\n{next}")),
            stood_in: parsed.invocations,
            ..Action::default()
        })
    }

    fn shell_route(&self) -> Route {
        Route { name: SHELL.to_owned(), way: self.host.shell().clone(), command: None }
    }

    fn permissive_control(&self) -> &str {
        self.host.file.hooks.as_ref().and_then(|hooks| hooks.control.as_deref()).unwrap_or(MAIN_CONTROL)
    }
}

type Cell = (String, GuardAsks, Vec<Attempt>);

fn also(host: &str) -> String {
    format!("also-{host}")
}
