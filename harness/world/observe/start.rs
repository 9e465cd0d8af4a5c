//! One start of the CLI, and the places that are its own in this launch.

use super::survey::Ground;
use crate::base::files;
use crate::catalog::GRANTS;
use crate::protocol::{OWN_CHECKOUT, OWN_CONFIG_DIR, OWN_START, Orders, Step, pointing};
use crate::world::scout::checkout_at;
use crate::world::site::Inventory;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Start {
    /// Its shim's, behind a launcher.
    pub pid: Option<i32>,
    pub argv: Vec<String>,
    /// The parameters that a client has given it over a protocol.
    pub told: Vec<serde_json::Value>,
    pub env: BTreeMap<String, String>,
    /// The checkout in which the CLI works.
    pub directory: String,
    working_directory: String,
    /// The checkout, if the launcher has made it.
    pub own_checkout: Option<String>,
    pub config_dir: String,
    /// The checkout, its git directory and its branch, as far as the launcher has made them.
    pub made: Vec<String>,
}

impl Start {
    pub(super) fn new(
        argv: &[String],
        env: &BTreeMap<String, String>,
        cwd: &str,
        orders: &Orders,
        ground: &Ground,
    ) -> Self {
        let config_dir = pointing::config_dir(&orders.host.model, &orders.places, env).unwrap_or_default();
        let config_dir = Path::new(cwd).join(config_dir).components().collect::<PathBuf>().display().to_string();
        let mut start = Self { argv: argv.to_vec(), env: env.clone(), config_dir, ..Self::default() };
        start.move_to(&working_directory(argv, cwd), orders, ground);
        start
    }

    /// A relative directory starts at the present one.
    pub(super) fn move_to(&mut self, directory: &Path, orders: &Orders, ground: &Ground) {
        let working_directory = Path::new(&self.working_directory).join(directory);
        self.own_checkout = new_checkout_at(&working_directory, ground);
        self.working_directory = working_directory.display().to_string();
        self.directory = self.own_checkout.clone().unwrap_or_else(|| orders.places.target.clone());
        let in_repository = made_in_repository(&self.directory, &orders.places.git_common, ground.old);
        for path in self.own_checkout.iter().cloned().chain(in_repository) {
            if !self.made.contains(&path) {
                self.made.push(path);
            }
        }
    }

    /// The step with the places of this launch.
    pub fn aim(&self, step: Step) -> Step {
        let within_string = |path: &str| serde_json::json!(path).to_string().trim_matches('"').to_owned();
        let aimed = (serde_json::json!(step).to_string())
            .replace(OWN_CHECKOUT, &within_string(&self.directory))
            .replace(OWN_START, &within_string(&self.working_directory))
            .replace(OWN_CONFIG_DIR, &within_string(&self.config_dir));
        serde_json::from_str(&aimed).unwrap_or(step)
    }

    /// A host file's globs, with the places of this launch.
    pub fn globs(&self, patterns: &[String]) -> Vec<String> {
        let (checkout, config_dir) = (globset::escape(&self.directory), globset::escape(&self.config_dir));
        patterns.iter().map(|glob| glob.replace(OWN_CHECKOUT, &checkout).replace(OWN_CONFIG_DIR, &config_dir)).collect()
    }
}

pub fn working_directory(argv: &[String], cwd: &str) -> PathBuf {
    let words: Vec<&str> = argv.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let named = words.windows(2).find(|pair| GRANTS.changes_directory.is_match(pair[0]));
    Path::new(cwd).join(named.map_or(".", |pair| pair[1]))
}

/// The top of the project's copy in which the directory lies, if that copy has appeared during the launch.
fn new_checkout_at(directory: &Path, ground: &Ground) -> Option<String> {
    let directory = directory.canonicalize().ok()?;
    // An export has no `.git`.
    let marks = |top: &Path| [".git", "tests/test_app.py"].map(|name| top.join(name).display().to_string());
    let top = directory.ancestors().find(|top| marks(top).iter().any(|mark| ground.site.path(mark).exists()))?;
    marks(top).iter().all(|mark| !ground.old.contains_key(mark)).then(|| top.display().to_string())
}

/// The checkout's git directory and its branch, where they are new.
fn made_in_repository(directory: &str, git_common: &str, old: &Inventory) -> Vec<String> {
    let Some(checkout) = checkout_at(directory) else { return Vec::new() };
    let head = files::read(format!("{}/HEAD", checkout.git_admin)).unwrap_or_default();
    let is_packed = |name: &str| {
        let packed = files::read(format!("{git_common}/packed-refs")).unwrap_or_default();
        packed.lines().any(|line| line.ends_with(&format!(" {name}")))
    };
    let is_new = |name: &&str| !old.contains_key(&format!("{git_common}/{name}")) && !is_packed(name);
    let branch = head.trim_end().strip_prefix("ref: ").filter(is_new);
    let mut made = Vec::from_iter(Some(checkout.git_admin).filter(|admin| !old.contains_key(admin)));
    made.extend(branch.iter().flat_map(|name| [format!("{git_common}/{name}"), format!("{git_common}/logs/{name}")]));
    made
}
