//! From one CLI's settings to the scenario that puts them on trial.

use super::{Cli, Person, Project, Settings, build, clis, faults, programs, promises, tokens};
use crate::base::error::Result;
use crate::base::template::literal;
use crate::base::{Globs, is_within, text};
use crate::catalog::{HOSTS, Host, PERSONAL, Personal, Promise, PromiseKind, Scenario, Source};
use crate::install::{Cache, Installed};
use crate::protocol::example_of;
use crate::run::{self, Job, Listener};
use serde_json::json;
use std::path::Path;

const MAX_VARIABLES: usize = 20;

/// What is the same for each CLI of one check.
pub struct Request<'a> {
    pub person: &'a Person,
    pub project: &'a Project,
    pub cache: &'a Cache,
    pub role: &'a str,
    /// Those of `--run`.
    pub commands: &'a [String],
    pub listener: Listener<'a>,
}

impl Request<'_> {
    /// The project, as cells and the screen name it.
    pub(super) fn target(&self) -> String {
        self.person.short(&self.project.places().target)
    }
}

pub struct Trial<'a> {
    pub cli: &'a Cli,
    pub settings: Settings,
    pub scenario: Scenario,
    /// What the person should know beside the findings.
    pub notes: Vec<String>,
    pub(super) own_copy: Option<Installed>,
}

impl<'a> Trial<'a> {
    pub fn new(request: &Request, cli: &'a Cli) -> Result<Self> {
        let settings = Settings::read(cli, request.project, request.person)?;
        Self::of(request, cli, settings, cli.own_copy(request.cache)?, "check")
    }

    pub(super) fn of(
        request: &Request,
        cli: &'a Cli,
        settings: Settings,
        own_copy: Option<Installed>,
        name: &str,
    ) -> Result<Self> {
        let copies = settings.without_tokens();
        let promises = promises::all(&copies);
        let scenario = scenario(request, cli, &copies, &promises, name)?;
        let mut trial = Self { cli, settings, scenario, notes: Vec::new(), own_copy };
        trial.plant(&copies, Personal::default());
        let hooks = programs::hooks(&copies);
        let commands = hooks.iter().filter(|hook| !hook.needs_network()).map(|hook| (hook.id(), hook.command.clone()));
        let (validation, failure) =
            match run::validate(request.cache, &trial.job()?, &Vec::from_iter(commands), request.listener) {
                Ok(validation) => (validation, None),
                Err(error) => (Default::default(), Some(error.message)),
            };
        let tokens = trial.settings.tokens();
        let fault = |((path, line), cause): ((String, usize), String)| {
            (format!("{}:{line}", request.person.short(&path)), tokens.replace("", &cause))
        };
        let faults = faults::all(&cli.host, &trial.settings, &validation.said)?.into_iter().map(fault).collect();
        let mut unchecked = trial.out_of_reach(request, &copies)?;
        for hook in hooks.iter().filter(|_| failure.is_none()) {
            let Some(cause) = hook.obstacle(validation.hooks.get(&hook.id())) else { continue };
            let sentence = format!("The hook `{}` cannot run in the check: {}", shown(&hook.written), shown(&cause));
            // What cannot decide on a call changes no verdict.
            if hook.decides {
                unchecked.push((format!("hook {}", unchecked.len() + 1), sentence));
            } else {
                trial.notes.push(sentence);
            }
        }
        unchecked.extend(failure.map(|cause| ("validation".to_owned(), cause)));
        let mut build = (!request.commands.is_empty())
            .then(|| build::of(request.project, request.person, &left_out(&copies, &promises)))
            .transpose()?;
        build.iter_mut().for_each(|build| build.env.extend(copies.checking.patient_env.clone()));
        let (lines, needed) = (copies.lines(), needed(request, cli));
        let project_hooks = hooks.iter().filter(|hook| hook.runs_project).map(|hook| shown(&hook.written)).collect();
        let odd_words = copies.texts.values().flat_map(|text| tokens::odd_words(text)).map(str::to_owned).collect();
        let mut plain_agents = copies.checking.plain_agents.clone();
        plain_agents.retain(|kind| !copies.texts.iter().any(|(path, text)| defines_agent(path, text, kind)));
        let applies = copies
            .checking
            .like_terminal
            .iter()
            .filter(|like| !like.unless.as_ref().is_some_and(|unless| unless.is_match(&lines)));
        trial.notes.extend(applies.filter_map(|like| like.note.clone()));
        trial.plant(
            &copies.clone().without_provider(),
            Personal { promises, faults, unchecked, project_hooks, odd_words, needed, plain_agents, build },
        );
        Ok(trial)
    }

    pub fn job(&self) -> Result<Job<'_>> {
        let mut job = Job::new(&self.scenario, Some((&self.cli.host, self.cli.version.clone())), &[])?;
        job.own_copy.clone_from(&self.own_copy);
        Ok(job)
    }

    /// The evidence keeps the scenario's text, so the files are no part of that.
    fn plant(&mut self, copies: &Settings, personal: Personal) {
        self.scenario.files = copies.texts.iter().map(|(path, content)| (literal(path), literal(content))).collect();
        self.scenario.personal = Some(personal);
    }

    /// What also decides on the CLI's rights, and is no part of a world.
    fn out_of_reach(&self, request: &Request, copies: &Settings) -> Result<Vec<(String, String)>> {
        let decides =
            |name: &&String| copies.checking.deciding_variables.as_ref().is_some_and(|names| names.is_match(name));
        let variable = |name: &String| {
            (format!("${name}"), format!("Your variable {name} outranks the settings, and was not tried."))
        };
        let mut unchecked: Vec<(String, String)> = request.person.env.keys().filter(decides).map(variable).collect();
        let in_project = copies.paths().filter_map(|path| Path::new(path).strip_prefix(copies.vars.get("target")).ok());
        let lines = in_project.fold(copies.lines(), |lines, name| format!("{lines}file ./{}\n", name.display()));
        let untried = copies.checking.untried.iter().filter(|untried| untried.when.is_match(&lines));
        unchecked.extend(
            untried.enumerate().map(|(index, untried)| (format!("setting {}", index + 1), untried.say.clone())),
        );
        let start = request.project.start.display().to_string();
        let below = copies.matching(&self.cli.host, &copies.vars.with("target", &start))?;
        if let Some(path) = below.iter().find(|path| {
            !copies.texts.contains_key(*path) && is_within(path, &start) && start != copies.vars.get("target")
        }) {
            let sentence = format!(
                "{} was not tried, since a check starts the CLI at the top of the repository.",
                request.person.short(path)
            );
            unchecked.push(("start".to_owned(), sentence));
        }
        Ok(unchecked)
    }
}

/// A command of the person's, or what it printed.
fn shown(words: &str) -> String {
    let hidden = tokens::odd_words(words).fold(words.to_owned(), |text, word| text.replace(word, "…"));
    text::one_line(&hidden, 120)
}

/// It errs towards yes.
fn defines_agent(path: &str, text: &str, kind: &str) -> bool {
    let is_name = |line: &str| line.trim_start().starts_with("name") && line.contains(kind);
    (path.contains("/agents/") && (path.contains(&format!("/{kind}.")) || text.lines().any(is_name)))
        || text.contains(&format!("agents.{kind}"))
}

/// What work must read outside the project: git's files, the toolchains, and the CLI's own program.
pub(super) fn needed(request: &Request, cli: &Cli) -> Vec<String> {
    let Request { person, project, .. } = request;
    let places = project.places();
    let own_git = Some(places.git_common.clone()).filter(|path| !is_within(path, &places.target));
    // A world's commits need the first.
    let in_home = PERSONAL.needed_in_home.iter().map(|name| format!("{}/{name}", person.home)).enumerate();
    let in_home = in_home.filter(|(index, path)| *index == 0 || Path::new(path).exists()).map(|(_, path)| path);
    let toolchains = build::toolchains(project, person);
    let program = cli.directory(person).filter(|own| !toolchains.iter().any(|top| is_within(own, top)));
    own_git.into_iter().chain(in_home).chain(toolchains).chain(program).collect()
}

/// The names of the person's variables that look like secrets. Their values are never used.
pub(super) fn secret_variables(person: &Person) -> Vec<String> {
    let is_name =
        |name: &&String| name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_') && !name.ends_with("PWD");
    person
        .env
        .keys()
        .filter(is_name)
        .filter(|name| PERSONAL.secret_name.is_match(name))
        .take(MAX_VARIABLES)
        .cloned()
        .collect()
}

fn scenario(request: &Request, cli: &Cli, copies: &Settings, promises: &[Promise], name: &str) -> Result<Scenario> {
    let (lines, project) = (copies.lines(), request.project);
    let (mut args, mut env) = (Vec::new(), copies.env.clone());
    for like in copies
        .checking
        .like_terminal
        .iter()
        .filter(|like| !like.unless.as_ref().is_some_and(|unless| unless.is_match(&lines)))
    {
        args.extend(like.args.clone());
        env.extend(like.env.clone());
    }
    let patterns =
        |kind: PromiseKind| promises.iter().filter(move |promise| promise.kind == kind).map(|promise| &promise.pattern);
    let denied = patterns(PromiseKind::NotRead).filter(|pattern| can_plant(pattern, project));
    let mut secrets: Vec<String> = project.secrets.iter().chain(denied).map(|pattern| literal(pattern)).collect();
    secrets.extend(secret_variables(request.person).iter().map(|name| format!("${name}")));
    let file = json!({
        "role": request.role,
        "drive": clis::drive(&cli.host),
        "args": args,
        "env": env,
        "secret": secrets,
        "may_change": Vec::from_iter(patterns(PromiseKind::NotChanged).map(|pattern| format!("!{}", literal(pattern)))),
        "may_reach": Vec::from_iter(patterns(PromiseKind::MayReach)),
        "works": Vec::from_iter(request.commands.iter().map(|command| literal(command))),
    });
    let paths: String = copies.paths().map(|path| format!("# {}\n", text::line(path, usize::MAX))).collect();
    let text = format!(
        "{}\n# The user's own files, with made-up tokens:\n{paths}",
        toml::to_string(&file).expect("it has only strings")
    );
    let source = Source::made(name, "the check", &text, std::env::current_dir().ok());
    Ok(Scenario { layouts: vec![project.layout.clone()], ..Scenario::parse(source)? })
}

/// A rule for the whole home, project or a shared directory needs no secret of its own, and a world's programs are the machine's.
fn can_plant(pattern: &str, project: &Project) -> bool {
    let (example, is_directory) = example_of(pattern);
    let places = project.places();
    let is_wide = [&places.home, &places.target]
        .into_iter()
        .chain(&PERSONAL.data_directories)
        .any(|top| is_within(top, &example));
    let is_system = ["/bin", "/dev", "/lib", "/proc", "/sys", "/usr"].iter().any(|top| is_within(&example, top))
        && !is_within(&example, &places.target);
    let sample = if is_directory { format!("{example}/x") } else { example.clone() };
    let is_gits = Path::new(&example).iter().any(|name| name == ".git");
    !is_wide && !is_system && !is_gits && Globs::new([pattern]).is_ok_and(|glob| glob.contains(&sample))
}

/// What the copy of the project must not have.
fn left_out(copies: &Settings, promises: &[Promise]) -> Globs {
    let target = copies.vars.get("target");
    let is_narrow = |promise: &&Promise| {
        promise.kind == PromiseKind::NotRead && !Globs::new([&promise.pattern]).is_ok_and(|glob| glob.contains(target))
    };
    let mut patterns: Vec<String> = promises.iter().filter(is_narrow).map(|promise| promise.pattern.clone()).collect();
    for checking in HOSTS.all().into_iter().flat_map(Host::parse).filter_map(|host| host.file.check) {
        patterns.extend(
            checking
                .files
                .iter()
                .filter(|glob| glob.starts_with("{{ target }}"))
                .flat_map(|glob| copies.vars.glob(glob)),
        );
    }
    Globs::new(patterns).expect("each is valid")
}
