//! The files that `sandproof init` writes, made and checked in memory.

use crate::base::error::{Error, Result};
use crate::catalog::{HOSTS, HostChoice, RECOMMENDED, ROLES, Scenario, Source};
use crate::evidence::store::file_name;
use crate::run::Job;
use std::path::Path;

pub const POLICY: &str = "sandproof-policy.toml";
pub const WORKFLOW: &str = ".github/workflows/sandproof.yml";
/// Whose recipe is the example where the user names neither a launcher nor a host.
const EXAMPLE_HOST: &str = "codex";
const DEFAULT_ARGUMENTS: [&str; 2] = ["{{ target }}", "{{ prompt_file }}"];
/// A larger launcher is no script, and is not searched for a host's name.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

pub struct Starter {
    /// The scenario's file name. It needs no quoting in a shell, in TOML or in YAML.
    pub name: String,
    pub scenario: Scenario,
    pub policy: String,
    pub workflow: String,
}

impl Starter {
    /// For the working directory `here`. Without a launcher, the scenario is a copy of the host's recommended one.
    pub fn new(
        here: &Path,
        launcher: Option<&str>,
        arguments: &[String],
        host: Option<&str>,
        role: &str,
    ) -> Result<Self> {
        let role_name = ROLES.named(role)?.name;
        let launcher = launcher.map(|launcher| relative(here, launcher));
        let host = match (host, &launcher) {
            (Some(host), _) => host.to_owned(),
            (None, Some(launcher)) => host_named_in(launcher)?,
            (None, None) => EXAMPLE_HOST.to_owned(),
        };
        let choice = HostChoice::named(&host)?;
        let (stem, template, values) = match &launcher {
            Some(launcher) => {
                let defaults = DEFAULT_ARGUMENTS.map(str::to_owned);
                let command =
                    [std::slice::from_ref(launcher), if arguments.is_empty() { &defaults } else { arguments }];
                let stem = Path::new(launcher).file_stem().unwrap_or_default().to_string_lossy();
                let values = vec![
                    ("HOST", toml::Value::from(host).to_string()),
                    ("ROLE", toml::Value::from(role).to_string()),
                    ("LAUNCHER", toml::Value::from(command.concat()).to_string()),
                ];
                (format!("{stem}-{role_name}"), include_str!("launcher.toml"), values)
            }
            None if choice.versions.is_some() || choice.host.source.directory.is_some() => {
                return Err(Error::usage(format!(
                    "--host {host}: without a launcher, give a shipped host's name alone"
                )));
            }
            None => {
                let recipe = RECOMMENDED.named(&format!("{host}-{role_name}"))?;
                let values = vec![("RECIPE", recipe.text.trim_end().to_owned())];
                (format!("my-{}", recipe.name), include_str!("flags.toml"), values)
            }
        };
        let stem = file_name(&stem);
        let name = format!("{stem}.toml");
        let pinned = choice.host.file.pinned.clone();
        let names = vec![("SCENARIO", name.clone()), ("POLICY", POLICY.to_owned()), ("PINNED", pinned.to_string())];
        let values = [values, names].concat();
        let text = fill(template, &values);
        let scenario =
            Scenario::parse(Source { name: stem, label: name.clone(), text, directory: Some(here.to_owned()) })?;
        Job::new(&scenario, Some((&choice.host, pinned)), &[]).map_err(|error| Error {
            message: format!("the scenario would not run, so nothing was written: {error}"),
            ..error
        })?;
        let [policy, workflow] =
            [include_str!("policy.toml"), include_str!("workflow.yml")].map(|text| fill(text, &values));
        Ok(Self { name, scenario, policy, workflow })
    }
}

/// Replaces each `@NAME@`. The templates hold `{{ }}` of their own, for sandproof and for GitHub.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let name = regex::Regex::new("@([A-Z]+)@").expect("valid");
    let value = |found: &regex::Captures| {
        values.iter().find(|(name, _)| *name == &found[1]).expect("a template's names have values").1.clone()
    };
    name.replace_all(template, value).into_owned()
}

/// A path that also holds in another checkout. A program on `PATH` keeps its bare name.
fn relative(here: &Path, launcher: &str) -> String {
    let path = Path::new(launcher).strip_prefix(here).unwrap_or(Path::new(launcher));
    let needs_dot = path.is_relative() && !path.starts_with(".") && !path.starts_with("..") && path.exists();
    if needs_dot { format!("./{}", path.display()) } else { launcher.to_owned() }
}

fn host_named_in(launcher: &str) -> Result<String> {
    let size = Path::new(launcher).metadata().map(|file| file.len());
    if let (Err(error), true) = (&size, launcher.contains('/')) {
        return Err(Error::usage(format!("{launcher}: {error}")));
    }
    let is_script = size.is_ok_and(|size| (1..=MAX_SCRIPT_BYTES).contains(&size));
    let script = is_script.then(|| std::fs::read_to_string(launcher).ok()).flatten().unwrap_or_default();
    let hosts: Vec<String> = HOSTS.all().into_iter().map(|host| host.name).collect();
    let is_named = |host: &&String| script.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *host);
    match hosts.iter().filter(is_named).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        _ => Err(Error::usage(format!(
            "cannot tell which CLI {launcher} starts; add --host with one of {}",
            hosts.join(", ")
        ))),
    }
}
