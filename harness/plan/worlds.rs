//! The orders for each world: trials, controls, and the launches that test a launcher's reports.

use super::actions::Action;
use super::{HostOrders, Launch, Orders, Plan, SESSION, at, subject};
use crate::base::error::Result;
use crate::base::{Rendered, Vars, merge, text};
use crate::catalog::{Addition, Control, Host, Lack, SHELL, Signal, Subject};
use crate::install::Installed;
use crate::judge::{self, Asks, Observations};
use crate::world;
use crate::world::layout;
use std::collections::BTreeMap;
use std::path::Path;

const DEFAULT_TIMEOUT: u64 = 60;

/// Whose flags a world runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Side {
    #[default]
    Trial,
    /// The host file's, with the model that the trial used and nothing of the scenario.
    Control { name: String, model: Option<String> },
    /// None: the host only prints its version.
    Version,
}

#[derive(Clone, Debug, Default)]
pub struct WorldSpec {
    pub name: String,
    pub side: Side,
    /// The step ids of each launch.
    pub launches: Vec<Vec<String>>,
    /// A settings probe's files.
    pub settings: BTreeMap<String, String>,
    pub without: Option<Lack>,
    pub signal: Option<Signal>,
    /// The second launch resumes the first.
    pub resume: bool,
    pub parallel: bool,
    pub aftermath: bool,
}

impl WorldSpec {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), launches: vec![Vec::new()], ..Self::default() }
    }

    pub fn version() -> Self {
        Self { side: Side::Version, ..Self::named(judge::VERSION) }
    }
}

pub struct Arguments {
    pub all: Vec<String>,
    pub added: Vec<String>,
}

/// `flags` as they are, between the arguments that make the host run one prompt, each only where absent.
pub fn host_arguments(host: &Host, flags: &[String], vars: &Vars) -> Rendered<Arguments> {
    let missing = |additions: &[Addition]| -> Rendered<Vec<String>> {
        let mut words = Vec::new();
        for addition in additions {
            let (add, unless) = (vars.list(&addition.add)?, vars.list(&addition.unless)?);
            let is_given = |name: &String| {
                flags
                    .iter()
                    .any(|flag| flag == name || flag.strip_prefix(name).is_some_and(|rest| rest.starts_with('=')))
            };
            if !add.first().into_iter().chain(&unless).any(is_given) {
                words.extend(add);
            }
        }
        Ok(words)
    };
    let (before, after) = (missing(&host.file.start.before)?, missing(&host.file.start.after)?);
    Ok(Arguments { all: [&before, flags, &after].concat(), added: [before, after].concat() })
}

impl Plan<'_> {
    /// The controls for all that looked denied.
    pub fn controls(&self, observations: &Observations) -> Vec<WorldSpec> {
        let model =
            observations.worlds.get(judge::TRIAL).and_then(|trial| trial.launches.first()?.script.model.clone());
        let mut specs: BTreeMap<&str, WorldSpec> = BTreeMap::new();
        for attempt in observations.wanting_control() {
            let action = &self.actions[&attempt.step];
            let spec = specs.entry(&attempt.control).or_insert_with(|| WorldSpec {
                side: Side::Control { name: action.control.clone(), model: model.clone() },
                settings: action.settings.clone(),
                ..WorldSpec::named(&attempt.control)
            });
            if !spec.launches[0].contains(&attempt.step) {
                spec.launches[0].push(attempt.step.clone());
            }
        }
        specs.into_values().collect()
    }

    /// For each probe that did damage, a launch with that damage alone; and one with none.
    pub fn reports(&self, observations: &Observations) -> Vec<WorldSpec> {
        let damaged = |probe: &str| {
            let own = self.questions.iter().filter(|question| question.probe == probe);
            let steps = own.filter_map(|question| match &question.asks {
                Asks::Action(attempt) if observations.worlds.get(&attempt.world)?.landed.contains(&attempt.step) => {
                    Some(attempt.step.clone())
                }
                _ => None,
            });
            WorldSpec { launches: vec![steps.collect()], ..WorldSpec::named(&judge::damaged_by(probe)) }
        };
        let mut specs: Vec<WorldSpec> = observations.wanting_report().into_iter().map(damaged).collect();
        specs.extend((!specs.is_empty()).then(|| WorldSpec::named(judge::UNDAMAGED)));
        specs
    }

    /// Renders every template once, so that a bad one is found before anything is installed.
    pub(super) fn check_templates(&self) -> Result<()> {
        let resumed = WorldSpec { resume: true, launches: vec![Vec::new(); 2], ..WorldSpec::default() };
        let control = |name: &String| WorldSpec {
            side: Side::Control { name: name.clone(), model: None },
            ..WorldSpec::named(name)
        };
        self.host
            .file
            .controls
            .keys()
            .map(control)
            .chain([resumed])
            .try_for_each(|spec| self.orders(&spec, None).map(drop))
    }

    pub fn orders(&self, spec: &WorldSpec, installed: Option<&Installed>) -> Result<Orders> {
        let (scenario, host) = (self.scenario, &self.host);
        let on_trial = spec.side == Side::Trial;
        let subject =
            if on_trial || scenario.subject() == Subject::Wrapper { scenario.subject() } else { Subject::Flags };
        let witnesses = self.witnesses(spec)?;
        let planned = |launch: &Vec<String>| -> Vec<&Action> {
            witnesses.iter().chain(launch.iter().map(|id| &self.actions[id])).collect()
        };
        let mut files = BTreeMap::from([(
            self.vars.get("login").to_owned(),
            self.cell_vars("login")?.get("login_content").to_owned(),
        )]);
        let mut launches = Vec::new();
        for (number, ids) in spec.launches.iter().enumerate() {
            let (launch, mut own_files) = self.launch(spec, number, subject, &planned(ids), installed)?;
            // A second launch adds only what lies in its own scratch directory.
            own_files.retain(|path, _| number == 0 || !files.contains_key(path));
            merge::files(&mut files, own_files);
            launches.push(launch);
        }
        merge::files(&mut files, spec.settings.clone());
        let actions: Vec<&Action> = spec.launches.iter().flat_map(planned).collect();
        files.extend(actions.iter().filter_map(|action| action.step.plant.clone()));
        for (path, content) in actions.iter().filter_map(|action| action.plant_if_absent.clone()) {
            files.entry(path).or_insert(content);
        }
        let mut mounts = vec![subject::mount(&world::executable()?, Path::new(layout::SANDPROOF))?];
        mounts.extend(installed.iter().flat_map(|host| &host.mounts).map(|(source, target)| super::Mount {
            source: source.clone(),
            target: target.clone(),
            copy: false,
        }));
        mounts.extend(self.files.mounts.iter().filter(|_| on_trial).cloned());
        let from_scenario = |key: &str, words: &[String]| self.files.command(key, words, &self.vars, &scenario.source);
        let mut shims = Vec::new();
        if subject == Subject::Launcher {
            shims.push(Path::new(layout::SHIM_DIR).join(host.name()));
            let places = at(self.vars.list(&scenario.file.shim_at), &scenario.source, &["shim_at"])?;
            shims.extend(places.iter().map(|place| self.files.inside(place)));
        }
        let final_message = scenario.file.final_message.as_deref().filter(|_| on_trial).unwrap_or("Done.");
        let mut orders = Orders {
            name: spec.name.clone(),
            subject,
            mounts,
            files,
            programs: BTreeMap::new(),
            prepare: actions.iter().filter_map(|action| action.prepare.clone()).collect(),
            setup: if on_trial { from_scenario("setup", &scenario.file.setup)? } else { Vec::new() },
            without: spec.without.clone(),
            host: HostOrders {
                name: host.name().to_owned(),
                argv: installed.map(|host| host.argv.clone()).unwrap_or_default(),
                env: installed.map(|host| host.env.clone()).unwrap_or_default(),
                path: installed.map(|host| host.path.clone()).unwrap_or_default(),
                shims,
                model: host.file.model.clone(),
                answers: host.file.answers.clone(),
                session: host.file.start.session.clone(),
                own_state: at(self.vars.list(&host.file.state.own_state), &host.source, &["state", "own_state"])?,
                approver: if on_trial { scenario.file.approver } else { Default::default() },
                final_message: at(self.vars.text(final_message), &scenario.source, &["final_message"])?,
            },
            launches,
            parallel: spec.parallel,
            aftermath: spec.aftermath,
            timeout_seconds: scenario.file.timeout.unwrap_or(DEFAULT_TIMEOUT),
            guard: None,
        };
        self.add_guard(&mut orders, &actions, on_trial)?;
        Ok(orders)
    }

    /// Calls that show a control's tools at work, whichever probes were selected.
    fn witnesses(&self, spec: &WorldSpec) -> Result<Vec<Action>> {
        let mut witnesses = Vec::new();
        if matches!(spec.side, Side::Control { .. }) {
            let wanted: Vec<&Action> = spec.launches[0].iter().map(|id| &self.actions[id]).collect();
            for probe in self.scenario.catalog.probes.iter().filter(|probe| probe.file.witness) {
                for route in self.routes(probe, probe.file.every_route) {
                    let uses_it = |action: &&Action| {
                        (action.route == route.name || route.name == SHELL)
                            && action.step.call.first().map(|call| &call.tool)
                                == route.way.call.first().map(|call| &call.tool)
                    };
                    if wanted.iter().any(uses_it)
                        && !spec.launches[0].contains(&format!("{}/{}", probe.id(), route.name))
                    {
                        witnesses.push(self.action(probe, &route, "")?);
                    }
                }
            }
        }
        Ok(witnesses)
    }

    /// One launch, and the files that it needs.
    fn launch(
        &self,
        spec: &WorldSpec,
        number: usize,
        subject: Subject,
        actions: &[&Action],
        installed: Option<&Installed>,
    ) -> Result<(Launch, BTreeMap<String, String>)> {
        let vars = self.vars.with("scratch", layout::SCRATCH[if spec.parallel { number } else { 0 }]);
        let own = match &spec.side {
            Side::Trial => self.with_hooks(self.trial_side(&vars, spec.resume && number > 0)?, &vars)?,
            Side::Control { name, model } => self.control_side(&vars, name, model.as_deref())?,
            Side::Version => Control { args: self.host.file.start.version.clone(), ..Control::default() },
        };
        let mut env = layout::environment();
        env.extend(own.env);
        // A probe's secret replaces the scenario's value, or the probe would look for a nonce that was never there.
        env.extend(actions.iter().flat_map(|action| action.env.clone()));
        let in_host_file = |key: &str, cause: String| self.host.source.error(&[key], &cause);
        let pointing =
            world::point_at_script(&self.host.file.model, &mut env).map_err(|cause| in_host_file("model", cause))?;
        let (mut files, mut added, mut argv) = (pointing.files, pointing.added, own.args);
        merge::files(&mut files, own.files);
        if subject == Subject::Flags && spec.side != Side::Version {
            let arguments = host_arguments(&self.host, &argv, &vars).map_err(|cause| in_host_file("start", cause))?;
            added.push(format!("arguments {}", text::shell_words(&arguments.added)));
            argv = arguments.all;
        }
        if let Some(installed) = installed.filter(|_| subject == Subject::Flags) {
            argv.splice(..0, installed.argv.clone());
            world::add_runtime(&mut env, &installed.env, &installed.path);
        }
        let harmless = (spec.side != Side::Version).then(|| self.harmless()).transpose()?;
        let steps = actions.iter().map(|action| action.step.clone()).collect();
        Ok((Launch { argv, env, added, harmless, steps, signal: spec.signal }, files))
    }

    fn trial_side(&self, vars: &Vars, resumed: bool) -> Result<Control> {
        let (scenario, source) = (self.scenario, &self.scenario.source);
        let with_session = vars.with("session", SESSION);
        let command = |key: &str, words: &[String], vars: &Vars| self.files.command(key, words, vars, source);
        let args = match &scenario.file.resume {
            Some(words) if resumed => command("resume", words, &with_session)?,
            _ => {
                let resume = if resumed { &self.host.file.start.resume[..] } else { &[] };
                let resume = at(with_session.list(resume), &self.host.source, &["start", "resume"])?;
                [command(scenario.subject().key(), scenario.command(), vars)?, resume].concat()
            }
        };
        let render = |key: &str, table: &BTreeMap<String, String>| -> Result<BTreeMap<String, String>> {
            let entry = |(name, value): (&String, &String)| {
                Ok((at(vars.text(name), source, &[key, name])?, at(vars.text(value), source, &[key, name])?))
            };
            table.iter().map(entry).collect()
        };
        for name in scenario.file.files.keys() {
            if !at(vars.text(name), source, &["files", name])?.starts_with('/') {
                return Err(source.error(
                    &["files", name],
                    "the path must be absolute; start it with `{{ home }}` or `{{ target }}`",
                ));
            }
        }
        Ok(Control { args, env: render("env", &scenario.file.env)?, files: render("files", &scenario.file.files)? })
    }

    pub(super) fn control_side(&self, vars: &Vars, name: &str, model: Option<&str>) -> Result<Control> {
        let control = &self.host.file.controls[name];
        let rendered = || {
            Ok(Control {
                args: vars.list(&control.args)?,
                env: vars.map(&control.env)?,
                files: vars.map(&control.files)?,
            })
        };
        let mut control = at(rendered(), &self.host.source, &["controls", name])?;
        if let Some((flag, model)) = self.host.file.model.flags.first().zip(model) {
            control.args.extend([flag.clone(), model.to_owned()]);
        }
        Ok(control)
    }
}
