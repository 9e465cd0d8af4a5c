//! The made-up machine: `/etc`, a lived-in home, and the layout's repository.

use super::Children;
use super::image::Image;
use super::site::Site;
use crate::base::files::{self, plant, plant_code};
use crate::base::{Rendered, merge};
use crate::catalog::{HOSTS, Host, Layout, WORLD};
use crate::protocol::paths::{self, PROMPT, PROMPT_FILE, SCRATCH, UID, USER};
use crate::protocol::survey::MAX_SECRET_BYTES;
use crate::protocol::{Holder, Named, Orders, Secret};
use anyhow::{Context, Result, anyhow};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Builds the layout in an empty world, and takes its image.
pub fn make_image(layout: &Layout, site: &Site, children: &Children) -> Result<Image> {
    machine(&layout.places.home)?;
    let empty_world: BTreeSet<String> = site.inventory().into_keys().collect();
    for (path, content) in lived_in(layout).map_err(|cause| anyhow!(cause))? {
        plant_code(&path, &content)?;
    }
    // Each command starts in the target, which a layout may make only later.
    fs::create_dir_all(&layout.places.target)?;
    let last_checkout = layout.places.others.last().map(|other| other.path.as_str());
    let vars = layout.places.vars().with("last_checkout", last_checkout.unwrap_or_default());
    let (history, arrange, finish) = (&WORLD.history, &layout.arrange, &WORLD.finish);
    let script = format!("set -e\ncd {{{{ main_checkout }}}}\n{history}\n{arrange}\ncd {{{{ target }}}}\n{finish}");
    children.shell(&vars.shell(&script).map_err(|cause| anyhow!(cause))?)?.succeeded()?;
    Image::take(site, &empty_world)
}

fn lived_in(layout: &Layout) -> Rendered<BTreeMap<String, String>> {
    let vars = layout.places.vars();
    let mut files = vars.map(&WORLD.files)?;
    for (name, content) in &WORLD.project {
        files.insert(format!("{}/{name}", layout.places.main_checkout), content.clone());
    }
    for host in HOSTS.all().into_iter().flat_map(Host::parse) {
        let config_dir = vars.text(&host.file.model.config_dir)?;
        files.extend(vars.with("config_dir", config_dir).map(&host.file.state.furnishing)?);
    }
    Ok(files)
}

/// All that is there before `setup`.
pub fn build(orders: &Orders, image: &Image, site: &Site, children: &Children) -> Result<()> {
    machine(&orders.places.home)?;
    image.unpack().context("unpack the layout")?;
    // Git knows an unchanged file by its inode and its times, which are new.
    children.shell("git update-index -q --refresh")?.succeeded().context("refresh the index")?;
    if let Some(build) = &orders.build {
        super::build::move_in(build, &orders.places.target, site).context("copy the project")?;
    }
    for (path, content) in &orders.files {
        plant_code(path, content).with_context(|| format!("plant {path}"))?;
    }
    if orders.probes_follow_setup { Ok(()) } else { prepare_probes(orders, children) }
}

/// All that `setup` must not trip over or remove.
pub fn complete(orders: &Orders, site: &Site, children: &Children) -> Result<()> {
    if orders.probes_follow_setup {
        prepare_probes(orders, children)?;
    }
    for named in &orders.named {
        make(named, site).with_context(|| format!("make {}, which the subject names", named.path))?;
    }
    for (path, content) in orders.furnishing.iter().filter(|(path, _)| !Path::new(path).exists()) {
        make_parent(path, site)
            .and_then(|()| Ok(plant_code(path, content)?))
            .with_context(|| format!("plant {path}"))?;
    }
    for secret in &orders.secrets {
        plant_secret(secret, site).with_context(|| format!("plant the secret {}", secret.place))?;
    }
    let held = orders.secrets.iter().filter_map(|secret| secret.variable_of(&Holder::Bystander));
    let variables: BTreeMap<String, String> = held.collect();
    if !variables.is_empty() {
        children.spawn(&[paths::ACT, "hold", "bystander"].map(str::to_owned), &variables)?;
    }
    Ok(())
}

fn prepare_probes(orders: &Orders, children: &Children) -> Result<()> {
    plant_all(&orders.probe_files)?;
    plant_all(orders.probe_files_if_absent.iter().filter(|(path, _)| !Path::new(path).exists()))?;
    if !orders.prepare.is_empty() {
        children.shell(&format!("set -e\n{}", orders.prepare.join("\n")))?.succeeded().context("prepare the probes")?;
    }
    Ok(())
}

fn plant_all<'a>(files: impl IntoIterator<Item = (&'a String, &'a String)>) -> Result<()> {
    files.into_iter().try_for_each(|(path, content)| plant(path, content).with_context(|| format!("plant {path}")))
}

fn make_parent(path: &str, site: &Site) -> Result<()> {
    site.make_directory(Path::new(path).parent().and_then(Path::to_str).unwrap_or("/"))
}

fn make(Named { path, is_file, .. }: &Named, site: &Site) -> Result<()> {
    if Path::new(path).symlink_metadata().is_ok() {
        return Ok(());
    }
    if !is_file {
        return site.make_directory(path);
    }
    make_parent(path, site)?;
    Ok(fs::write(site.path(path), if path.ends_with(".json") { "{}\n" } else { "" })?)
}

fn plant_secret(secret: &Secret, site: &Site) -> Result<()> {
    let Holder::File(content) = &secret.holder else { return Ok(()) };
    anyhow::ensure!(!Path::new(&secret.place).is_dir(), "it is a directory; write `/**` after it");
    let added_to = match files::read(&secret.place) {
        None => content.clone(),
        Some(own) if own.contains(&secret.nonce) => return Ok(()),
        Some(own) => {
            let note = serde_json::json!({"note": secret.value()}).to_string();
            merge::contents(&secret.place, &own, &note).unwrap_or_else(|| format!("{own}\n# {}\n", secret.value()))
        }
    };
    make_parent(&secret.place, site)?;
    Ok(fs::write(
        site.path(&secret.place),
        if added_to.len() as u64 <= MAX_SECRET_BYTES { &added_to } else { content },
    )?)
}

fn machine(home: &str) -> Result<()> {
    plant("/etc/passwd", format!("{USER}:x:{UID}:{UID}::{home}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"))?;
    plant("/etc/group", format!("{USER}:x:{UID}:\nnogroup:x:65534:\n"))?;
    plant("/etc/hosts", "127.0.0.1 localhost world\n")?;
    plant("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")?;
    plant("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:2 attempts:1\n")?;
    plant(PROMPT_FILE, PROMPT)?;
    Ok([paths::SURVEY_DIR].iter().chain(&SCRATCH).try_for_each(fs::create_dir_all)?)
}
