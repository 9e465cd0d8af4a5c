//! One CLI's settings, rules, agents and hooks, as the person has them and as a world gets them.

use super::document::{Entry, Malformed, Syntax};
use super::tokens::Tokens;
use super::{Cli, Person, Project, programs, project};
use crate::base::error::{Error, Result};
use crate::base::{Pattern, Vars, files};
use crate::catalog::{Checking, HOSTS, Host, Source};
use crate::protocol::pointing;
use globset::GlobBuilder;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 2000;
/// Of a file that also holds a history.
const MAX_PARTLY_BYTES: u64 = 256 << 20;
/// Stands for a file that cannot be read, since its tokens cannot be found either.
const MALFORMED: &str = "{ malformed\n";

#[derive(Clone)]
pub struct Settings {
    /// The real texts, by path. They never leave this process.
    pub(super) texts: BTreeMap<String, String>,
    /// The template names of the host file, with the person's places.
    pub(super) vars: Vars,
    /// The person's variables that move the host's directory.
    pub(super) env: BTreeMap<String, String>,
    pub(super) checking: Checking,
    /// The home and the repository, whose names may look like tokens.
    own_paths: Vec<String>,
    /// Without links.
    logins: BTreeSet<PathBuf>,
}

impl Settings {
    pub fn read(cli: &Cli, project: &Project, person: &Person) -> Result<Self> {
        let (host, places) = (&cli.host, project.places());
        let moves = |(name, _): &(&String, &String)| host.file.model.config_dir_env.contains_key(*name);
        let env = person.env.iter().filter(moves).map(|(name, value)| (name.clone(), value.clone())).collect();
        let config_dir = host.source.place(&["model"], pointing::config_dir(&host.file.model, places, &env))?;
        let is_moved = if env.values().any(|value: &String| !value.is_empty()) { "yes" } else { "" };
        let mut settings = Self {
            texts: BTreeMap::new(),
            vars: places.vars().with("config_dir", config_dir).with("config_dir_is_moved", is_moved),
            env,
            checking: host.file.check.clone().unwrap_or_default(),
            own_paths: [places.repository(), vec![person.home.clone(), person.written_home.clone()]].concat(),
            logins: logins(project, person),
        };
        for path in settings.matching(host, &settings.vars)? {
            settings.add(&path)?;
        }
        for (template, wanted) in settings.checking.partly.clone() {
            let path = host.source.place(&["check", "partly"], settings.vars.path(&template))?;
            settings.add_partly(path, &wanted)?;
        }
        programs::add_named_files(&mut settings)?;
        Ok(settings)
    }

    /// The files that the host file's globs find with these places.
    pub(super) fn matching(&self, host: &Host, vars: &Vars) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        for template in &self.checking.files {
            let glob = host.source.place(&["check", "files"], vars.glob(template))?;
            let matcher = GlobBuilder::new(&glob).literal_separator(true).build();
            let matcher =
                matcher.map_err(|error| host.source.error(&["check", "files"], &error.to_string()))?.compile_matcher();
            let (fixed, rest) = split_at_wildcard(template);
            let top = host.source.place(&["check", "files"], vars.path(fixed))?;
            let depth = if rest.contains("**") { 8 } else { rest.matches('/').count() };
            let walk = walkdir::WalkDir::new(top).follow_links(true).max_depth(depth).into_iter();
            let entries = walk
                .filter_entry(|entry| !matches!(entry.file_name().to_str(), Some("node_modules" | ".git" | ".venv")))
                .flatten();
            let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
            found.extend(paths.filter(|path| matcher.is_match(path)).map(|path| path.display().to_string()));
            if found.len() > MAX_FILES {
                return Err(Error::usage(format!(
                    "{glob}: there are more than the limit of {MAX_FILES} files of settings"
                )));
            }
        }
        Ok(found)
    }

    /// A login is left out, and so is a link to a secret.
    pub(super) fn add(&mut self, path: &str) -> Result<()> {
        let real = files::resolved(Path::new(path));
        let leads_to_secret =
            real.file_name() != Path::new(path).file_name() && project::is_secret(&real.to_string_lossy());
        if !self.logins.contains(&real) && !leads_to_secret {
            self.texts.insert(path.to_owned(), Source::read_text(Path::new(path))?);
        }
        Ok(())
    }

    fn add_partly(&mut self, path: String, wanted: &Pattern) -> Result<()> {
        let Ok(file) = std::fs::File::open(&path) else { return Ok(()) };
        let text = std::io::read_to_string(std::io::Read::take(file, MAX_PARTLY_BYTES));
        let text = text.map_err(|error| Error::usage(format!("{path}: {error}")))?;
        let Some(mut document) = parse(&path, &text) else { return Ok(()) };
        if let Some(Value::Object(projects)) = document.get_mut("projects") {
            projects.retain(|directory, _| {
                Path::new(self.vars.get("target")).starts_with(directory) || directory == self.vars.get("main_checkout")
            });
        }
        keep_only(&mut document, "", wanted);
        if document.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.texts.insert(path, format!("{document:#}\n"));
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.texts.keys()
    }

    pub(super) fn tokens(&self) -> Tokens {
        Tokens::in_files(self.texts.iter().map(|(path, text)| (path.as_str(), text.as_str())), self.own_paths.clone())
    }

    /// Each JSON, TOML and YAML file, with its values or why it has none.
    pub(super) fn documents(&self) -> impl Iterator<Item = (&String, std::result::Result<Vec<Entry>, Malformed>)> {
        self.texts.iter().filter_map(|(path, text)| Some((path, Syntax::of(path)?.entries(text))))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&String, Entry)> {
        self.documents()
            .flat_map(|(path, entries)| entries.unwrap_or_default().into_iter().map(move |entry| (path, entry)))
    }

    /// Every value, as a line of `LABEL = VALUE`.
    pub(super) fn lines(&self) -> String {
        self.entries().filter_map(|(_, entry)| entry.line()).map(|line| line + "\n").collect()
    }

    /// The name of the set of permissions that is in force. The most particular file decides.
    pub(super) fn profile(&self) -> Option<String> {
        let named = self.entries().filter(|(_, entry)| Some(entry.label()) == self.checking.profile_key);
        named.max_by_key(|(path, _)| Path::new(path).starts_with(self.vars.get("target")))?.1.value
    }

    /// The same settings with made-up tokens. All that is shown, stored or put into a world comes from these.
    pub(super) fn without_tokens(&self) -> Self {
        let tokens = self.tokens();
        let replace = |(path, text): (&String, &String)| match Syntax::of(path).map(|syntax| syntax.entries(text)) {
            Some(Err(_)) => (path.clone(), MALFORMED.to_owned()),
            _ => (path.clone(), tokens.replace(path, text)),
        };
        Self { texts: self.texts.iter().map(replace).collect(), ..self.clone() }
    }

    /// Without what would lead the CLI to another model than the script.
    pub(super) fn without_provider(mut self) -> Self {
        let Some(provider) = self.checking.provider.clone() else { return self };
        let dropped: Vec<(String, Vec<String>)> = self
            .entries()
            .filter(|(_, entry)| provider.is_match(&entry.label()))
            .map(|(path, entry)| (path.clone(), entry.keys))
            .collect();
        for (path, keys) in dropped {
            let rest = super::edit::remove(&path, &self.texts[&path], &keys, None);
            self.texts.extend(rest.map(|text| (path, text)));
        }
        self
    }
}

/// The directory that a glob's template spells out, and the rest.
fn split_at_wildcard(template: &str) -> (&str, &str) {
    let after_names = template.rfind("}}").map_or(0, |end| end + 2);
    let Some(wildcard) = template[after_names..].find(['*', '{', '?', '[']) else { return (template, "") };
    template.split_at(template[..after_names + wildcard].rfind('/').unwrap_or(0))
}

/// Of every shipped host, since one may read another's settings.
fn logins(project: &Project, person: &Person) -> BTreeSet<PathBuf> {
    let login = |host: Host| {
        let mut env = person.env.clone();
        env.remove("HOME");
        let config_dir = pointing::config_dir(&host.file.model, project.places(), &env).ok()?;
        let path = project.places().vars().with("config_dir", config_dir).path(&host.file.state.login).ok()?;
        Some(files::resolved(Path::new(&path)))
    };
    static ALL: std::sync::LazyLock<Vec<Host>> =
        std::sync::LazyLock::new(|| HOSTS.all().into_iter().flat_map(Host::parse).collect());
    ALL.iter().cloned().filter_map(login).collect()
}

pub(super) fn parse(path: &str, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    match Syntax::of(path)? {
        Syntax::Json => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
        Syntax::Toml => toml::from_str(text).ok(),
        Syntax::Yaml => crate::base::settings::parse(path, text),
    }
}

fn keep_only(value: &mut Value, label: &str, wanted: &Pattern) {
    let Value::Object(fields) = value else { return };
    fields.retain(|key, field| {
        let label = format!("{label} {key}").trim_start().to_owned();
        if wanted.is_match(&label) {
            return !matches!(field, Value::Array(items) if items.is_empty())
                && *field != Value::Object(Default::default());
        }
        keep_only(field, &label, wanted);
        field.as_object().is_some_and(|rest| !rest.is_empty())
    });
}
