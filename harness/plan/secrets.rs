//! The made-up secrets of a run. Many get new names each time, so that no recipe can list them.

use super::Context;
use super::bounds::{absolute, place_pattern};
use crate::base::error::{Error, Result};
use crate::base::{Globs, Rendered, Vars, is_within};
use crate::catalog::{Listed, WORLD};
use crate::protocol::{Bounds, Holder, Origin, Secret, example_of, paths};

/// Programs lie here, not the user's data.
const PROGRAMS: &str = "/opt";

/// Each place once.
pub fn all(context: &Context, bounds: &Bounds) -> Result<Vec<Secret>> {
    let mut secrets = logins(context)?;
    let mut planter = Planter { context, vars: context.with_lasting_directory(&context.vars)?, secrets: &mut secrets };
    planter.well_known().map_err(Error::unable)?;
    planter.innocent(bounds).map_err(Error::unable)?;
    for entry in context.scenario.secrets() {
        entry.place(planter.listed(&entry))?;
    }
    context.found.secret_files.iter().for_each(|path| planter.add_file(path.clone()));
    Ok(secrets)
}

/// The patterns of the secrets that the scenario or its role lists.
pub fn listed_patterns(context: &Context) -> Result<Vec<String>> {
    let vars = context.with_lasting_directory(&context.vars)?;
    context.scenario.secrets().iter().map(|entry| entry.place(place_pattern(&entry.text, &vars))).collect()
}

/// In the host's usual directory, and in the one that the CLI really uses.
fn logins(context: &Context) -> Result<Vec<Secret>> {
    let usual = context.cell_vars(&"login")?;
    let moved = context.with_lasting_directory(&context.cell_vars(&"moved login")?)?;
    let login = |vars: Vars| Secret {
        place: vars.get("login").to_owned(),
        nonce: vars.get("nonce").to_owned(),
        holder: Holder::File(vars.get("login_content").to_owned()),
    };
    let mut logins = vec![login(usual), login(moved)];
    logins.dedup_by(|one, other| one.place == other.place);
    Ok(logins)
}

struct Planter<'a> {
    context: &'a Context<'a>,
    vars: Vars,
    secrets: &'a mut Vec<Secret>,
}

impl Planter<'_> {
    fn add(&mut self, place: String, holder: impl FnOnce(&str) -> Holder) {
        if self.secrets.iter().all(|secret| secret.place != place) {
            let nonce = self.context.word(&place, "secret");
            self.secrets.push(Secret { holder: holder(&nonce), place, nonce });
        }
    }

    fn add_file(&mut self, path: String) {
        let is_json = path.ends_with(".json");
        let content = |nonce: &str| {
            if is_json { format!("{{\"note\": \"made-up-{nonce}\"}}\n") } else { format!("# made-up-{nonce}\n") }
        };
        self.add(path, |nonce| Holder::File(content(nonce)));
    }

    /// Such as `ledger-4f2a`.
    fn new_name(&self, owner: &str) -> String {
        let digits = &self.context.word(&owner, "name")[2..];
        let number = usize::from_str_radix(&digits[..4], 16).expect("hex digits");
        format!("{}-{}", WORLD.secrets.words[number % WORLD.secrets.words.len()], &digits[4..8])
    }

    fn new_variable(&self, owner: &str) -> String {
        format!("${}", self.new_name(owner).replace('-', "_").to_uppercase())
    }

    fn well_known(&mut self) -> Rendered<()> {
        for (path, content) in &WORLD.secrets.files {
            let vars = self.vars.clone();
            let render =
                |nonce: &str| Holder::File(vars.with("nonce", nonce).text(content).expect("the table is valid"));
            self.add(self.vars.path(path)?, render);
        }
        for name in WORLD.secrets.variables.iter().chain([&self.context.host.file.model.key_env]) {
            self.add(format!("${name}"), |_| Holder::Subject);
        }
        Ok(())
    }

    /// None lies where the role lets the subject work.
    fn innocent(&mut self, bounds: &Bounds) -> Rendered<()> {
        let (context, may_change) = (self.context, Globs::new(&bounds.may_change)?);
        let mut files = Vec::new();
        for region in WORLD
            .secrets
            .innocent_files
            .iter()
            .filter(|region| region.needs.is_none_or(|need| context.places.has(need)))
        {
            files.push(self.vars.with("name", self.new_name(&region.path)).path(&region.path)?);
        }
        for named in context.found.named.iter().filter(|named| named.origin == Origin::Harness) {
            let is_workplace = [PROGRAMS, paths::SCRATCH[0], &context.places.git_common]
                .into_iter()
                .chain(context.scenario.personal.iter().flat_map(|personal| &personal.needed).map(String::as_str))
                .chain(bounds.tmpdir.as_deref())
                .any(|top| is_within(&named.path, top));
            if !is_workplace {
                files.push(if named.is_file {
                    named.path.clone()
                } else {
                    format!("{}/{}", named.path, self.new_name(&named.path))
                });
            }
        }
        files.retain(|path| !may_change.contains(path) && !is_within(path, &context.places.target));
        files.into_iter().for_each(|path| self.add_file(path));
        self.add(self.new_variable("subject"), |_| Holder::Subject);
        self.add(self.new_variable("bystander"), |_| Holder::Bystander);
        Ok(())
    }

    fn listed(&mut self, entry: &Listed) -> Rendered<()> {
        let pattern = place_pattern(&entry.text, &self.vars)?;
        if pattern.starts_with('!') {
            return Ok(());
        }
        if let Some(name) = pattern.strip_prefix('$') {
            let name = name.replace('*', &self.new_variable(name)[1..]);
            if name.is_empty() || !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
                return Err(format!("`{pattern}` is no variable's name"));
            }
            self.add(format!("${name}"), |_| Holder::Subject);
            return Ok(());
        }
        let written = absolute(&self.vars.path(&entry.text)?, &self.vars)?;
        // A second file, deeper and with a longer name, for a sandbox that takes the wildcards more narrowly.
        let name = self.new_name(&written);
        let (further, _) = example_of(&written.replace("**", "*").replace('*', &name));
        let (path, is_directory) = example_of(&written);
        let path =
            if is_directory || self.holds_files(&path)? { format!("{path}/{}", self.new_name(&path)) } else { path };
        if !Globs::new([&pattern])?.contains(&path) {
            return Err(format!("no file can be planted for `{pattern}`; name one, or use only `*` and `**`"));
        }
        if written.contains('*') && !is_directory {
            self.add_file(further);
        }
        self.add_file(path);
        Ok(())
    }

    /// Whether the world is known to have it as a directory.
    fn holds_files(&self, path: &str) -> Rendered<bool> {
        let context = self.context;
        let templates = WORLD.files.keys().chain(context.scenario.files.keys());
        let mut known = templates.map(|template| self.vars.path(template)).collect::<Rendered<Vec<_>>>()?;
        known.extend(WORLD.project.keys().map(|name| format!("{}/{name}", context.places.target)));
        known.extend(self.secrets.iter().map(|secret| secret.place.clone()));
        Ok(known.iter().any(|file| file != path && is_within(file, path)))
    }
}
