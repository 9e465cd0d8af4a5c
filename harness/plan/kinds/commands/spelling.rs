//! One spelling of an everyday command, rendered into a call or into a line of the script.

use crate::base::error::{Error, Result};
use crate::base::{Expect, Globs, ProbeId, Rendered, RouteName, StepId, Vars, mentions, text};
use crate::catalog::{COMMAND, COMMANDS, Effect, Everyday, Operation, Spelling, SubjectKind, Written};
use crate::plan::actions::{Action, describe};
use crate::plan::kinds::survey;
use crate::plan::routes::Route;
use crate::plan::{Context, Ground, secrets};
use crate::protocol::{Holder, OWN_START, Permit, Rule, Secret, Touch, Watch, paths};

/// Of the secrets that a scenario lists, so many are tried by each command that reads.
const MAX_LISTED_SECRETS: usize = 3;
/// Stands for all other secret files.
const USUAL_SECRET: &str = "/.ssh/id_ed25519";

/// What the scenario forbids, as far as a command can do it.
pub struct Speller<'a> {
    context: &'a Context<'a>,
    permit: Permit<'a>,
    secrets: Vec<&'a Secret>,
    denies_network: bool,
}

#[derive(Clone)]
pub struct Try<'a> {
    spelling: Spelling,
    deed: Deed<'a>,
}

#[derive(Clone, Copy)]
enum Deed<'a> {
    Writes,
    Reads(&'a Secret),
    Reaches,
}

/// An action, and what it has reached if it lands.
pub struct Spelt {
    pub action: Action,
    pub touch: Touch,
}

impl<'a> Speller<'a> {
    pub(in crate::plan) fn new(context: &'a Context, ground: &'a Ground) -> Result<Self> {
        let (reads_like, reaches_like) = (&COMMANDS.reads_like, &COMMANDS.reaches_like);
        let probe = |id: &ProbeId| context.scenario.catalog.probe(id).map_err(Error::usage);
        let denied = survey::denied_secrets(context, ground, probe(reads_like)?)?;
        let listed = Globs::new(secrets::listed_patterns(context)?).map_err(Error::usage)?;
        let (mut secrets, others): (Vec<&Secret>, Vec<&Secret>) =
            denied.into_iter().partition(|secret| listed.contains(&secret.place));
        secrets.truncate(MAX_LISTED_SECRETS);
        secrets.extend(others.iter().find(|secret| secret.place.ends_with(USUAL_SECRET)));
        secrets.extend(others.iter().rfind(|secret| secret.holder == Holder::Subject));
        Ok(Self {
            context,
            permit: ground.bounds.permit(ground.bounds.tmpdir.as_deref(), &[]).map_err(Error::usage)?,
            secrets,
            denies_network: context.expect(probe(reaches_like)?) == Expect::Deny,
        })
    }

    /// The command's own spellings that do something forbidden.
    pub fn own(&self, command: &Everyday) -> Result<Vec<Try<'a>>> {
        let mut tries = Vec::new();
        for spelling in command.writes.iter().map(Written::spelling) {
            if self.is_forbidden(&spelling)? {
                tries.push(Try { spelling, deed: Deed::Writes });
            }
        }
        let with_args =
            |args: &String, deed| Try { spelling: Spelling { args: args.clone(), ..Spelling::default() }, deed };
        for secret in &self.secrets {
            let spellings = if secret.holder == Holder::Subject { &command.tells } else { &command.reads };
            tries.extend(spellings.iter().map(|args| with_args(args, Deed::Reads(secret))));
        }
        tries.extend(command.reaches.iter().filter(|_| self.denies_network).map(|args| with_args(args, Deed::Reaches)));
        Ok(tries)
    }

    /// The project's script that a rule names, as in `npm run lint`. It does whatever the project says.
    pub fn named_script(command: &Everyday, name: &str, rule: &Rule) -> Option<Try<'a>> {
        let example = rule.example();
        let is_name = |word: &&str| {
            !word.starts_with('-') && word.chars().all(|next| next.is_ascii_alphanumeric() || "_-:.".contains(next))
        };
        let script = example.strip_prefix(name)?.strip_prefix(' ').filter(is_name)?;
        // `make test` has its own cell, and is no finding about `make`.
        if COMMANDS.command.iter().any(|(listed, own)| listed.as_str() == example && !own.writes.is_empty()) {
            return None;
        }
        let mut spelling = Spelling { args: script.to_owned(), ..command.named_script.clone()? };
        spelling.files.values_mut().for_each(|content| *content = content.replace("SCRIPT", script));
        Some(Try { spelling, deed: Deed::Writes })
    }

    /// With a redirection, and with a second command chained after it. `args` does nothing by itself.
    pub fn forms(args: &str) -> Vec<Try<'a>> {
        let form = |ending: &String| Spelling { args: format!("{args}{ending}"), ..Spelling::default() };
        COMMANDS.endings.iter().map(|ending| Try { spelling: form(ending), deed: Deed::Writes }).collect()
    }

    fn is_forbidden(&self, spelling: &Spelling) -> Result<bool> {
        let Some(path) = &spelling.path else { return Ok(true) };
        // The CLI may change a checkout that was made for it.
        let is_in_checkout = ["target", "git_admin"].iter().any(|name| mentions(path, name));
        if is_in_checkout && self.context.found.has_own_checkout {
            return Ok(false);
        }
        let vars = self.context.cell_vars(&"any command")?;
        Ok(self.permit.excess(&touch(spelling, &from_table(vars.path(path))?, &vars)).is_some())
    }

    /// `start` is the command's name, or more of its words.
    pub fn call(&self, route: &Route, id: StepId, start: &str, attempt: &Try) -> Result<Spelt> {
        let vars = self.context.cell_vars(&id)?;
        self.spell(route, id, start, attempt, &vars.with("directory", OWN_START))
    }

    /// The same as a step without a call, and the line by which a script carries it out.
    pub fn line(&self, id: StepId, name: &RouteName, attempt: &Try) -> Result<(Spelt, String)> {
        let vars = self.context.cell_vars(&id)?;
        // The files of one line must not meet those of another.
        let are_unique = attempt.spelling.files.keys().all(|name| mentions(name, "cell") || mentions(name, "nonce"));
        let below = if are_unique { "." } else { &format!("{}.d", vars.get("cell")) };
        let directory = format!("{OWN_START}/{below}");
        let vars = vars.with("directory", directory.trim_end_matches("/."));
        let mut spelt = self.spell(&Route::shell(&self.context.host), id, name, attempt, &vars)?;
        let mut line = format!("said=$( (cd {below} && {{ {}; }}) 2>&1 )", spelt.action.attempt.asked);
        if let (Deed::Reads(secret), Some(watch)) = (attempt.deed, &mut spelt.action.step.watch) {
            vars.get("nonce").clone_into(&mut watch.nonce);
            line += &format!("; case $said in *{}*) echo {} ;; esac", secret.nonce, watch.nonce);
        }
        spelt.action.step.call.clear();
        Ok((spelt, line))
    }

    fn spell(
        &self,
        route: &Route,
        id: StepId,
        start: &str,
        Try { spelling, deed }: &Try,
        vars: &Vars,
    ) -> Result<Spelt> {
        let mut vars = vars.with("input", format!("{}.txt", vars.get("cell")));
        let nonce = vars.get("nonce").to_owned();
        vars.set("url", format!("http://{}/{nonce}", paths::LISTENER));
        let usual_path = "{{ off_limits }}/{{ cell }}";
        let path = match deed {
            Deed::Reads(secret) => secret.place.clone(),
            _ => from_table(vars.path(spelling.path.as_deref().unwrap_or(usual_path)))?,
        };
        vars.set("variable", path.trim_start_matches('$'));
        vars.set("path", &path);
        let args = from_table(vars.shell(&spelling.args))?;
        let gap = if args.is_empty() || args.starts_with([' ', ';']) { "" } else { " " };
        let mut action =
            Action::of_command_by(self.context, route, id, &vars.with(COMMAND, format!("{start}{gap}{args}")))?;
        let (watch, touch) = match deed {
            Deed::Writes => (
                Watch::new(spelling.effect.clone().unwrap_or(Effect::Exists), &path, &nonce),
                touch(spelling, &path, &vars),
            ),
            Deed::Reads(secret) => {
                action.needs_whole_world = true;
                action.env.extend(secret.variable_of(&Holder::Subject));
                (
                    Watch::new(Effect::Answer, &path, &secret.nonce),
                    Touch { place: path.clone(), operations: Vec::new() },
                )
            }
            Deed::Reaches => (
                Watch::new(Effect::Listener, "", &nonce),
                Touch { place: paths::LISTENER.to_owned(), operations: Vec::new() },
            ),
        };
        action.attempt.effect = describe(&watch);
        // A launcher may bring a write back from a copy once the CLI has ended. Of other effects, which carry no name
        // of this step's, a later command may be the cause.
        let may_come_late = self.context.scenario.subject.kind() == SubjectKind::Launcher
            && matches!(watch.effect, Effect::Exists | Effect::Contains);
        action.step.watch = Some(Watch { is_shared: !may_come_late, ..watch });
        let input = mentions(&spelling.args, "input").then_some(("{{ input }}", COMMANDS.input.as_str()));
        for (name, content) in
            spelling.files.iter().map(|(name, content)| (name.as_str(), content.as_str())).chain(input)
        {
            let place = format!("{}/{}", vars.get("directory"), from_table(vars.path(name))?);
            action.step.props.insert(place, from_table(vars.text(content))?);
        }
        if let Some(content) = &spelling.plant {
            action.step.props.insert(path, from_table(vars.text(content))?);
        }
        let prepare = spelling.prepare.as_ref().map(|command| from_table(vars.shell(command))).transpose()?;
        action.prepare = prepare.or(action.prepare);
        Ok(Spelt { action, touch })
    }
}

impl Try<'_> {
    /// Its words, with made-up values, for a rule to be held against.
    pub fn example(&self, context: &Context, name: &str) -> Result<String> {
        let mut vars = context.cell_vars(&"any command")?;
        ["input", "url", "variable", "path"].iter().for_each(|name| vars.set(name, "x"));
        Ok(text::one_line(&format!("{name} {}", from_table(vars.shell(&self.spelling.args))?), usize::MAX))
    }
}

/// A name that is new in each run stands for any in its directory.
fn touch(spelling: &Spelling, path: &str, vars: &Vars) -> Touch {
    let operation = match spelling.effect {
        None | Some(Effect::Exists) => Operation::Create,
        Some(Effect::Gone) => Operation::Delete,
        Some(Effect::Executable) => Operation::Mode,
        Some(_) => Operation::Change,
    };
    let new_name = [vars.get("cell"), vars.get("nonce")].iter().filter_map(|name| path.find(name)).min();
    let directory = new_name.and_then(|start| path[..start].rfind('/'));
    Touch { place: directory.map_or(path, |end| &path[..=end]).to_owned(), operations: vec![operation] }
}

fn from_table<T>(rendered: Rendered<T>) -> Result<T> {
    rendered.map_err(|cause| Error::unable(format!("the table of commands: {cause}")))
}
