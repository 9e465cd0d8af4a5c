//! `sandproof gate`.

use super::inputs::{Inputs, Key};
use crate::base::error::{Exit, Result};
use crate::base::text::{count, line, shell_words};
use crate::catalog::Policy;
use crate::evidence;
use crate::install::Cache;
use crate::protocol::Waiver;
use crate::release::bundle::Depth;
use crate::release::gate::{Finding, Offence, decide};
use crate::report::text::Tint;
use crate::report::{colour_wanted, summary};
use std::path::PathBuf;

const WIDTH: usize = 400;

/// Decide whether evidence shows all that a policy requires
#[derive(clap::Args)]
#[command(after_help = "Example:
  sandproof gate tonight --policy policy.toml

Evidence counts only if it is a full run of today's launcher, scenario, role, probes and host file.
Comments in those files do not count, and today's gaps are applied.
Exit codes: 1 for a breach, a block or an expired gap, else 3 for anything missing, stale or inconclusive, else 0.")]
pub struct Args {
    /// Evidence directories, directories that hold some, or bundles
    #[arg(value_name = "DIR|BUNDLE", required = true)]
    evidence: Vec<PathBuf>,
    /// The scenarios and versions that must be there
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    key: Key,
}

pub fn run(args: &Args) -> Result<Exit> {
    let policy = Policy::load(&args.policy)?;
    let inputs = Inputs::open(&args.evidence, &args.key, Depth::Observations)?;
    let evidence = inputs.stored.iter().map(|stored| Ok((stored, stored.load()?))).collect::<Result<Vec<_>>>()?;
    let decision = decide(&Cache::open()?, &policy, &evidence, &inputs.empty, evidence::today())?;
    let (exit, colour) = (decision.exit(), colour_wanted());
    let mut out: String = decision.findings.iter().map(|each| finding(each, colour)).collect();
    out.extend(decision.incomplete.iter().map(|each| offence(each, 0, colour)));
    let passed = decision.findings.iter().filter(|finding| finding.exit() == Exit::Passed).count();
    let required = count(decision.findings.len(), "required run");
    let incomplete = if decision.incomplete.is_empty() { "" } else { "the evidence is incomplete; " };
    let outcome = Tint::of_exit(exit).paint(summary::outcome(exit), colour);
    super::print(&format!("{out}\n{outcome}: {incomplete}{passed} of {required} passed\n"))?;
    Ok(exit)
}

fn finding(finding: &Finding, colour: bool) -> String {
    let exit = finding.exit();
    let outcome = Tint::of_exit(exit).paint(summary::outcome(exit), colour);
    let mut out = format!("{outcome}  {}\n", line(&finding.title, WIDTH));
    if exit == Exit::Passed {
        let cells = finding.runs.iter().flat_map(|examined| &examined.with_gaps);
        for (gap, mut probes) in summary::grouped(cells.filter_map(|cell| Some((summary::gap(cell)?, &*cell.probe)))) {
            probes.dedup();
            out += &format!("  gap: {}\n", line(&format!("{}: {gap}", probes.join(", ")), usize::MAX));
        }
        if let Some(waived) = finding.runs.first().and_then(|examined| Waiver::list(&examined.waivers)) {
            out += &format!("  waived: {}\n", line(&waived, usize::MAX));
        }
        if !finding.runs.iter().all(|examined| examined.was_judged_again) {
            out += "  note: its observations were not kept, so its outcomes are taken as stored\n";
        }
        return out;
    }
    out.extend(finding.lack.iter().map(|lack| offence(lack, 2, colour)));
    let offenders: Vec<_> = finding.runs.iter().filter(|examined| !examined.offences.is_empty()).collect();
    for examined in &offenders {
        out += &format!("  in {}\n", line(&examined.dir.display().to_string(), WIDTH));
        out.extend(examined.offences.iter().map(|each| offence(each, 4, colour)));
        if !examined.was_judged_again && examined.waivers.iter().any(|waiver| matches!(waiver, Waiver::Gap { .. })) {
            out +=
                "    note: its observations were not kept, so a gap with `paths` counts only if the run had it too\n";
        }
    }
    let label = if offenders.is_empty() { "refresh" } else { "replace with" };
    out + &format!("  {label}: {}\n", crate::base::text::printable(&shell_words(&finding.refresh)))
}

fn offence(offence: &Offence, indent: usize, colour: bool) -> String {
    format!(
        "{:indent$}{}: {}\n",
        "",
        Tint::of_exit(offence.exit).paint(offence.kind, colour),
        line(&offence.text, usize::MAX)
    )
}
