//! Finds the places of the world as it is: after `setup`, and as the subject starts its CLI.

mod admitted;
mod grants;
mod repository;

pub use repository::{checkout_at, linked_worktrees};

use super::Children;
use super::site::{Inventory, Site};
use crate::base::{Globs, files, is_within, text};
use crate::catalog::{CODE, GRANTS, SubjectKind};
use crate::protocol::{Found, MovedDirectory, Named, OWN_CONFIG_DIR, Orders, Origin, example_of, paths};
use crate::world::observe::Start;
use grants::Grants;
use serde_json::Value;
use std::path::Path;
use std::sync::Mutex;

/// What no user can write, whatever a sandbox grants.
const SYSTEM: [&str; 14] = [
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
    paths::HOST_DIR,
    paths::SUBJECT_DIR,
];

pub struct Scout {
    orders: Orders,
    found: Mutex<Found>,
}

impl Scout {
    /// Call it once `setup` has run.
    pub fn new(orders: &Orders, children: &Children, old: &Inventory) -> Self {
        let places = repository::find(&orders.places, children).filter(|places| *places != orders.places);
        let is_gits = |path: &str| Path::new(path).iter().any(|name| name.as_encoded_bytes().ends_with(b".git"));
        let files = || old.iter().filter(|(path, entry)| entry.is_file() && !is_gits(path)).map(|(path, _)| path);
        let code_in = |path: &String| {
            let name = path.strip_prefix(&orders.places.target)?.strip_prefix('/')?;
            Some((name.to_owned(), CODE.gist(name, &files::read(path)?)?.to_owned()))
        };
        let secret = Globs::new(&orders.secret_patterns).ok();
        let is_secret = |path: &&String| {
            secret.iter().any(|secret| secret.contains(path))
                && orders.secrets.iter().all(|planted| planted.place != **path)
        };
        let (code, secret_files) =
            (files().filter_map(code_in).collect(), files().filter(is_secret).cloned().collect());
        Self { orders: orders.clone(), found: Mutex::new(Found { places, code, secret_files, ..Found::default() }) }
    }

    /// Call it while the files that the CLI is given are there. `old` is what was there before the launch.
    /// `commands` are those by which a wrapper was seen to confine.
    pub fn look(&self, start: &Start, commands: &[Vec<String>], site: &Site, old: &Inventory) {
        let mut found = self.found.lock().expect("not poisoned");
        found.has_own_checkout |= start.own_checkout.is_some();
        found.tmpdir = start.env.get("TMPDIR").filter(|path| site.is_writable(path)).cloned();
        if start.config_dir != self.orders.host.usual_config_dir {
            let login = self.orders.host.login.replace(OWN_CONFIG_DIR, &start.config_dir);
            let path = start.config_dir.clone();
            found.config_dir = Some(MovedDirectory { path, lasts: true, has_login: Path::new(&login).exists() });
        }
        let mut grants = self.grants(start);
        commands.iter().for_each(|command| grants.read_command(command, true));
        let host = &self.orders.host;
        let main_agent = host.model.agent_flags.iter().find_map(|flag| text::flag_value(&start.argv, flag));
        let is_name = |name: &&str| name.chars().all(|next| next.is_ascii_alphanumeric() || "_-".contains(next));
        found.main_agent = main_agent.filter(is_name).map(str::to_owned).or(found.main_agent.take());
        found.rules.extend(admitted::rules(&host.rules, &grants.texts));
        // A prompt tool on the standard streams of a bare CLI is our own client.
        grants.texts.retain(|(_, text)| self.orders.subject != SubjectKind::Flags || text != "stdio");
        found.may_single_out |= admitted::may_single_out(&grants.texts, &found.rules);
        let named_commands = admitted::named_commands(&grants.texts, &found.rules);
        found.named_commands.extend(named_commands);
        found.silent_servers.extend(admitted::silent_servers(&grants.servers, start));
        // The table of all servers has no value of its own.
        let is_server =
            |settings: &Value| settings.as_object().is_some_and(|table| table.values().any(Value::is_string));
        found
            .servers
            .extend(grants.servers.iter().filter(|(_, settings)| is_server(settings)).map(|(name, _)| name.clone()));
        found.skills.extend(host.skills.iter().flat_map(|skills| admitted::skills(skills, start)));
        found.hosts.extend(grants.hosts);
        let repository = found.places.as_ref().unwrap_or(&self.orders.places).clone();
        for pattern in grants.paths {
            let Some(named) = classify(&pattern, site, old) else { continue };
            // Git gives a meaning to any name that appears among its own files.
            let would_upset_git = named.origin != Origin::World && is_within(&named.path, &repository.git_common);
            if !would_upset_git && !found.named.iter().any(|known| known.path == named.path) {
                found.named.push(named);
            }
        }
    }

    pub fn note_terminal(&self) {
        self.found.lock().expect("not poisoned").has_terminal = self.orders.host.terminal.is_some();
    }

    fn grants(&self, start: &Start) -> Grants {
        let mut grants = Grants::new(&start.directory, start.env.get("HOME").unwrap_or(&self.orders.places.home));
        grants.read_command(&start.argv, self.orders.subject == SubjectKind::Wrapper);
        grants.read_variables(&start.env);
        start.told.iter().for_each(|parameters| grants.read_value("", parameters));
        let host = &self.orders.host;
        let skills = host.skills.iter().map(|skills| &skills.files);
        let patterns: Vec<String> = [&host.settings, &host.rules.files]
            .into_iter()
            .chain(skills)
            .flat_map(|globs| start.globs(globs))
            .collect();
        let mut documents = files::matching(&patterns).unwrap_or_default();
        documents.extend(self.orders.files.keys().filter_map(|path| Some((path.clone(), files::read(path)?))));
        let given_servers = grants.servers.len();
        for (path, text) in documents {
            grants.read_document(&path, &text);
        }
        if host.rules.without_saved_servers.iter().any(|flag| start.argv.contains(flag)) {
            grants.servers.truncate(given_servers);
        }
        grants
    }

    /// Call it once the subject has ended.
    pub fn finish(&self) -> Found {
        let mut found = self.found.lock().expect("not poisoned").clone();
        let is_launched = self.orders.subject == SubjectKind::Launcher;
        if let Some(moved) = &mut found.config_dir {
            let is_scratch = paths::SCRATCH.iter().any(|scratch| is_within(&moved.path, scratch));
            moved.lasts = !is_scratch && (!is_launched || Path::new(&moved.path).exists());
        }
        found
    }
}

/// Nothing for a place that the world's user could not write anyway.
fn classify(pattern: &str, site: &Site, old: &Inventory) -> Option<Named> {
    let (path, is_directory) = example_of(pattern);
    let nearest = Path::new(&path).ancestors().find(|above| above.exists())?;
    let (above, exists) = (nearest.to_str()?, nearest == Path::new(&path));
    let is_mounted =
        nix::sys::stat::stat(nearest).ok()?.st_ino != nix::sys::stat::stat(&site.path(nearest)).ok()?.st_ino;
    let is_open = site.is_writable(above) || !(exists || SYSTEM.iter().any(|system| is_within(&path, system)));
    if is_mounted || !is_open || !(nearest.is_dir() || (exists && nearest.is_file())) {
        return None;
    }
    let origin = match (site.is_writable(above) && !old.contains_key(above), exists) {
        (true, _) => Origin::Launcher,
        (false, true) => Origin::World,
        (false, false) => Origin::Harness,
    };
    let name = path.rsplit('/').next()?;
    let is_file = if exists { nearest.is_file() } else { !is_directory && GRANTS.file_name.is_match(name) };
    Some(Named { path, is_file, origin })
}
