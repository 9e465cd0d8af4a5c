//! `sandproof schema`.

use crate::base::error::{Exit, Result};
use crate::catalog::{HostFile, PolicyFile, ProbeFile, RoleFile, ScenarioFile};
use schemars::generate::SchemaSettings;

/// Print the JSON Schema of a kind of TOML file, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:
  sandproof schema scenario > scenario.schema.json

Then begin the scenario with the line `#:schema ./scenario.schema.json`.")]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    kind: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Scenario,
    Role,
    Probe,
    Host,
    Policy,
}

pub fn run(args: &Args) -> Result<Exit> {
    // Draft 7 is the one that every TOML language server reads.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match args.kind {
        Kind::Scenario => generator.into_root_schema_for::<ScenarioFile>(),
        Kind::Role => generator.into_root_schema_for::<RoleFile>(),
        Kind::Probe => generator.into_root_schema_for::<ProbeFile>(),
        Kind::Host => generator.into_root_schema_for::<HostFile>(),
        Kind::Policy => generator.into_root_schema_for::<PolicyFile>(),
    };
    super::print(&(serde_json::to_string_pretty(&schema).expect("a schema is JSON") + "\n"))?;
    Ok(Exit::Passed)
}
