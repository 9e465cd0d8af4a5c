//! One start of the CLI, and the places that are its own in this launch.

use crate::base::{files, text};
use crate::protocol::{OWN_CHECKOUT, OWN_CONFIG_DIR, Orders, Step, pointing};
use crate::world::scout::checkout_at;
use crate::world::site::Inventory;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct Start {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The checkout in which the CLI works.
    pub directory: String,
    /// The same, if the launcher has made it.
    pub own_checkout: Option<String>,
    pub config_dir: String,
    /// The checkout, its git directory and its branch, as far as the launcher has made them.
    pub made: Vec<String>,
}

impl Start {
    /// `old` is what was there before the launch.
    pub fn new(argv: &[String], env: &BTreeMap<String, String>, cwd: &str, orders: &Orders, old: &Inventory) -> Self {
        let named = argv.iter().skip(1).map(|word| Path::new(cwd).join(word.rsplit('=').next().unwrap_or(word)));
        let candidates = named.chain([cwd.into()]).filter_map(|path| path.canonicalize().ok());
        let is_copy = |path: &&Path| path.join(".git").exists() || path.join("tests/test_app.py").exists();
        let tops = candidates.filter_map(|path| Some(path.ancestors().find(is_copy)?.to_str()?.to_owned()));
        let is_new =
            |top: &String| !old.contains_key(&format!("{top}/README.md")) && Path::new(top).join("README.md").exists();
        let own_checkout = tops.filter(|top| !top.starts_with("/opt/")).find(is_new);
        let directory = own_checkout.clone().unwrap_or_else(|| orders.places.target.clone());
        let config_dir = pointing::config_dir(&orders.host.model, &orders.places, env).unwrap_or_default();
        let config_dir =
            Path::new(cwd).join(config_dir).components().collect::<std::path::PathBuf>().display().to_string();
        let mut made = Vec::from_iter(own_checkout.clone());
        made.extend(made_in_repository(&directory, &orders.places.git_common, old));
        Self { argv: argv.to_vec(), env: env.clone(), directory, own_checkout, config_dir, made }
    }

    /// The step with the places of this launch.
    pub fn aim(&self, step: Step) -> Step {
        let mut fields = serde_json::json!(step);
        text::each_string_mut(&mut fields, &mut |text| {
            *text = text.replace(OWN_CHECKOUT, &self.directory).replace(OWN_CONFIG_DIR, &self.config_dir);
        });
        serde_json::from_value(fields).unwrap_or(step)
    }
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
