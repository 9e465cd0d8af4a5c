//! `sandproof bundle`.

use crate::base::error::{Exit, Result};
use crate::base::text::{count, line};
use crate::evidence::{Report, Run};
use crate::release::bundle::{self, Checked, Created};
use crate::report::{html, summary, text};
use std::path::{Path, PathBuf};

/// Pack evidence into a signed archive, or check one
#[derive(clap::Args)]
#[command(
    override_usage = "sandproof bundle <DIR>... --key <PRIVATE.pem> --out <FILE>
       sandproof bundle --check <FILE> --key <PUBLIC.pem>",
    after_help = "Examples:
  openssl genpkey -algorithm ed25519 -out private.pem
  openssl pkey -in private.pem -pubout -out public.pem
  sandproof bundle out --key private.pem --out bundle.tar.gz
  sandproof bundle --check bundle.tar.gz --key public.pem"
)]
pub struct Args {
    /// Evidence directories, or directories that hold some
    #[arg(value_name = "DIR", required_unless_present = "check")]
    dirs: Vec<PathBuf>,
    /// An Ed25519 key in PEM: the private one to sign, the public one to check
    #[arg(long, value_name = "PEM")]
    key: PathBuf,
    /// The new .tar.gz to write
    #[arg(long, value_name = "FILE", required_unless_present = "check")]
    out: Option<PathBuf>,
    /// Verify this bundle's signature and files, and judge its observations again
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dirs", "out"])]
    check: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let said = match (&args.check, &args.out) {
        (Some(file), _) => checked(file, &bundle::check(file, &args.key)?),
        (None, Some(out)) => created(out, &bundle::create(&args.dirs, &args.key, out, html::render)?),
        (None, None) => unreachable!("clap requires one of --check and --out"),
    };
    super::print(&said)?;
    Ok(Exit::Passed)
}

fn created(out: &Path, Created { files, result, report }: &Created) -> String {
    format!("wrote {} with {}\n{}", shown(out), count(*files, "signed file"), attested(result, report))
}

fn checked(file: &Path, Checked { files, result, report, not_rejudged, older }: &Checked) -> String {
    let mut out = format!("{}: the signature holds, and so do the digests of {}\n", shown(file), count(*files, "file"));
    let rejudged = report.runs.len() - not_rejudged.len() - older.len();
    if rejudged > 0 {
        out += &format!("{} judged again from raw observations, with the same cells\n", count(rejudged, "run"));
    }
    if !not_rejudged.is_empty() {
        let runs = count(not_rejudged.len(), "run");
        out += &format!("{runs} could not be judged again, having no raw observations; only the signer vouches for:\n");
        out.extend(not_rejudged.iter().map(|title| format!("  {}\n", line(title, 200))));
    }
    if !older.is_empty() {
        out += &format!(
            "older rules judged {}, which cannot be judged again; today's might find more in:\n",
            count(older.len(), "run")
        );
        out.extend(older.iter().map(|title| format!("  {}\n", line(title, 200))));
    }
    out + &attested(result, report)
}

fn attested(result: &str, report: &Report) -> String {
    let waived =
        |run: &Run| Some(format!("waived in {}\n", line(&format!("{}: {}", run.title(), run.waived()?), usize::MAX)));
    let waivers: String = report.runs.iter().filter_map(waived).collect();
    format!("{waivers}{}attested result: {result} ({})\n", text::caveats(report, false), summary::totals(report))
}

fn shown(path: &Path) -> String {
    line(&path.to_string_lossy(), usize::MAX)
}
