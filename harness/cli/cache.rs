//! `sandproof cache`: what is installed, and making room.

use super::print;
use crate::base::Versions;
use crate::base::error::{Error, Exit, Result};
use crate::base::text::{printable, unknown};
use crate::install::{Cache, Listed, Removal};
use std::str::FromStr;

const DEFAULT_UNUSED_DAYS: u64 = 30;

#[derive(clap::Args)]
#[command(after_help = "The cache lies at SANDPROOF_CACHE, else in the XDG cache: ~/.cache/sandproof.\n\n\
    Examples:\n  sandproof cache list\n  sandproof cache prune\n  sandproof cache prune codex@..0.162.0")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each cached host and runtime, its size and its last use
    #[command(after_help = "Example:\n  sandproof cache list")]
    List,
    /// Remove cached versions; by default the damaged ones and those unused for 30 days
    ///
    /// What a running sandproof uses always stays. What interrupted installs have left always goes.
    #[command(after_help = "Examples:\n  sandproof cache prune\n  sandproof cache prune --unused-for 7 --dry-run\n  \
        sandproof cache prune grok codex@..0.162.0\n  sandproof cache prune --all")]
    Prune(Prune),
}

#[derive(clap::Args)]
struct Prune {
    /// Remove only these, however recently used; VERSIONS is 1.2.3, A..B, ..B or A..
    #[arg(value_name = "NAME[@VERSIONS]")]
    only: Vec<Selection>,
    /// Remove only what has not been used for this many days
    #[arg(long, value_name = "DAYS")]
    unused_for: Option<u64>,
    /// Remove everything
    #[arg(long, conflicts_with_all = ["only", "unused_for"])]
    all: bool,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone)]
struct Selection {
    name: String,
    versions: Option<Versions>,
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let Some((name, versions)) = text.split_once('@') else {
            return Ok(Self { name: text.to_owned(), versions: None });
        };
        match versions.parse::<Versions>()? {
            versions if versions.is_fixed() => Ok(Self { name: name.to_owned(), versions: Some(versions) }),
            versions => Err(format!("give a version or a range, not `{versions}`")),
        }
    }
}

impl Selection {
    fn covers(&self, entry: &Listed) -> bool {
        let has_version = |versions: &Versions| entry.version.parse().is_ok_and(|version| versions.contains(&version));
        self.name == entry.name && self.versions.as_ref().is_none_or(has_version)
    }
}

impl Prune {
    fn chooses(&self, entry: &Listed) -> bool {
        let named = self.only.is_empty() || self.only.iter().any(|selection| selection.covers(entry));
        let days = self.unused_for.unwrap_or(if self.all || !self.only.is_empty() { 0 } else { DEFAULT_UNUSED_DAYS });
        named && (entry.damage.is_some() || days_unused(entry) >= days)
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let cache = Cache::open()?;
    match &args.command {
        Command::List => list(&cache)?,
        Command::Prune(options) => prune(&cache, options)?,
    }
    Ok(Exit::Passed)
}

fn list(cache: &Cache) -> Result<()> {
    let entries = cache.list()?;
    let width = entries.iter().map(|entry| title(entry).chars().count()).max().unwrap_or(0);
    for entry in &entries {
        let used = match days_unused(entry) {
            _ if entry.in_use => "in use".to_owned(),
            0 => "used today".to_owned(),
            1 => "used 1 day ago".to_owned(),
            days => format!("used {days} days ago"),
        };
        let damage = entry.damage.iter().map(|damage| format!("DAMAGED: {damage}"));
        let remarks: Vec<_> = [used].into_iter().chain(damage).chain(entry.notes.iter().cloned()).collect();
        line(&format!("{:width$}  {:>8}  {}", title(entry), megabytes(entry.bytes), remarks.join("; ")))?;
    }
    let total = megabytes(entries.iter().map(|entry| entry.bytes).sum());
    line(&format!("{total} in {}", cache.root().display()))
}

fn prune(cache: &Cache, options: &Prune) -> Result<()> {
    let entries = cache.list()?;
    let names = || entries.iter().map(|entry| entry.name.as_str());
    if let Some(absent) = options.only.iter().find(|selection| !names().any(|name| name == selection.name)) {
        return Err(Error::usage(unknown("cache entry", &absent.name, names())));
    }
    if !options.dry_run {
        cache.sweep()?;
    }
    let mut freed = 0;
    for entry in entries.iter().filter(|entry| options.chooses(entry)) {
        let in_use = if options.dry_run { entry.in_use } else { cache.remove(entry)? == Removal::InUse };
        if in_use {
            line(&format!("kept {}: a running sandproof uses it", title(entry)))?;
            continue;
        }
        freed += entry.bytes;
        let verb = if options.dry_run { "would remove" } else { "removed" };
        line(&format!("{verb} {} ({})", title(entry), megabytes(entry.bytes)))?;
    }
    line(&format!("{} {}", if options.dry_run { "would free" } else { "freed" }, megabytes(freed)))
}

fn days_unused(entry: &Listed) -> u64 {
    entry.last_used.elapsed().unwrap_or_default().as_secs() / 86_400
}

fn title(entry: &Listed) -> String {
    format!("{} {}", entry.name, entry.version).trim_end().to_owned()
}

fn megabytes(bytes: u64) -> String {
    format!("{} MB", (bytes + 500_000) / 1_000_000)
}

fn line(text: &str) -> Result<()> {
    print(&format!("{}\n", printable(text)))
}
