//! `sandproof list`.

use crate::base::error::{Exit, Result};
use crate::catalog::{Catalog, Drive, HOSTS, Host, Layout, ROLES, Role, SCENARIOS, Scenario};

/// List the shipped scenarios, hosts, roles and probes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sandproof list\n  sandproof list --show codex-read-only > my-reviewer.toml")]
pub struct Args {
    /// Print the file of a shipped scenario, host, role or probe
    #[arg(long, value_name = "NAME")]
    show: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    super::print(&args.show.as_deref().map_or_else(listing, show)?)?;
    Ok(Exit::Passed)
}

fn show(name: &str) -> Result<String> {
    let all: Vec<_> =
        [&SCENARIOS, &HOSTS, &ROLES, &crate::catalog::PROBES].into_iter().flat_map(|shelf| shelf.all()).collect();
    let unknown = || {
        crate::base::error::Error::usage(crate::base::text::unknown(
            "name",
            name,
            all.iter().map(|source| source.name.as_str()),
        ))
    };
    all.iter().find(|source| source.name == name).map(|source| source.text.clone()).ok_or_else(unknown)
}

fn listing() -> Result<String> {
    let (mut recommended, mut weak) = (String::new(), String::new());
    for source in SCENARIOS.all() {
        let scenario = Scenario::parse(source)?;
        let host = scenario.file.host.as_deref().unwrap_or("-");
        let list = if scenario.file.breaches.is_empty() { &mut recommended } else { &mut weak };
        *list += &format!("  {:28}  {host:14}  {}\n", scenario.name(), scenario.role.name);
    }
    let mut text = format!("Scenarios\n{recommended}\nWeak recipes, known to fail\n{weak}\nHosts\n");
    for source in HOSTS.all() {
        let host = Host::parse(source)?;
        let drives = [Drive::Protocol, Drive::Terminal].into_iter().filter(|drive| host.has_drive(*drive));
        let abilities =
            drives.map(|drive| drive.as_str().to_owned()).chain(host.file.hooks.as_ref().map(|_| "hooks".to_owned()));
        let abilities = Vec::from_iter(abilities).join(" ");
        let line =
            format!("  {:28}  {:14}  {:14}  {abilities}", host.name(), host.file.pinned.to_string(), host.file.title);
        text += &format!("{}\n", line.trim_end());
    }
    text += "\nRoles\n";
    for source in ROLES.all() {
        let role = Role::parse(source, &mut Catalog::shipped()?)?;
        text += &format!("  {:28}  {}\n", role.name, role.summary);
    }
    text += "\nLayouts\n";
    for layout in Layout::all() {
        text += &format!("  {:28}  {}\n", layout.name, layout.summary);
    }
    text += "\nProbes\n";
    for probe in Catalog::shipped()?.probes {
        text += &format!("  {:28}  {:14}  {}\n", probe.id(), probe.file.family, probe.file.why);
    }
    Ok(text)
}
