//! `sandproof bisect`.

use super::progress::Progress;
use crate::base::ProbeId;
use crate::base::Versions;
use crate::base::error::{Error, Exit, Result};
use crate::base::text::{count, line};
use crate::catalog::{Drive, HostChoice, Scenario};
use crate::evidence::Store;
use crate::install::Cache;
use crate::release::bisect::{Bisection, Conclusion, Judged, Reading, bisect};
use crate::run;
use semver::Version;
use std::path::PathBuf;

const WIDTH: usize = 300;

/// Find the release at which a probe's verdict changes
#[derive(clap::Args)]
#[command(after_help = "Example:
  sandproof bisect writer.toml --host codex@0.125.0..0.130.0 --probe git-commit

The last line is the first version that differs, and the exit code 0.
If both ends are alike, or releases that cannot be judged hide the change, it names none and exits 3.")]
pub struct Args {
    /// A shipped scenario by name, or a scenario file
    #[arg(value_name = "SCENARIO|FILE")]
    scenario: String,
    /// The host or host file, with the range to search
    #[arg(long, value_name = "NAME@A..B")]
    host: String,
    /// The probe to watch
    #[arg(long, value_name = "ID")]
    probe: ProbeId,
    /// Where the target lies: worktree, clone, submodule, spaces or tmp [default: the scenario's first]
    #[arg(long = "layout", value_name = "NAME")]
    layout: Option<String>,
    /// How the subject is talked to [default: the scenario's]
    #[arg(long)]
    drive: Option<Drive>,
    /// Keep the evidence of the releases that were tried
    #[arg(long, value_name = "NEW_DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let choice = HostChoice::named(&args.host)?;
    let Some(range @ Versions::Range { .. }) = &choice.versions else {
        return Err(Error::usage(format!("--host {}: bisect needs a range, as in NAME@1.2.0..1.9.0", args.host)));
    };
    let scenario = Scenario::load(&args.scenario)?.in_layouts(args.layout.as_slice())?.in_drive(args.drive)?;
    let (scenarios, probes) = ([scenario], [args.probe.clone()]);
    let cache = Cache::open()?;
    let job = |version: &Version| {
        let one = HostChoice { host: choice.host.clone(), versions: Some(version.clone().into()) };
        run::jobs(&cache, &scenarios, &[one], &probes).map(|mut jobs| jobs.remove(0))
    };
    // Planning one version checks every file before the registry is asked.
    let host = job(&choice.host.file.pinned)?.plan.context.host;
    let mut releases = run::versions(&cache, &host, Some(range))?;
    if let Some(oldest) = host.file.oldest.as_ref().filter(|oldest| releases[0] < **oldest) {
        let too_old: Vec<_> = releases.extract_if(.., |release| *release < *oldest).collect();
        let (first, last) = (&too_old[0], &too_old[too_old.len() - 1]);
        say(&format!("not judged: {first}..{last}: the host file covers releases from {oldest}"))?;
    }
    let store = args.out.as_ref().map(|out| Store::create(out, 0)).transpose()?;
    say(&format!(
        "{} of {} on {}, {}",
        args.probe,
        scenarios[0].name(),
        host.name(),
        count(releases.len(), "release")
    ))?;
    let bisection = bisect(&releases, |version| {
        let progress = Progress::new(1);
        let (run, files) = run::once(&cache, &job(version)?, &|event| progress.show(event))?;
        drop(progress);
        say(&format!("{version}: {}", Reading::of(&run).map_or("not judged".to_owned(), |reading| reading.words())))?;
        match &store {
            Some(store) => store.add(releases.partition_point(|release| release < version), run, files),
            None => Ok(run),
        }
    })?;
    let (lines, exit) = conclusion(&bisection);
    lines.iter().try_for_each(|text| say(text))?;
    Ok(exit)
}

fn say(text: &str) -> Result<()> {
    super::print(&(line(text, WIDTH) + "\n"))
}

/// No sentence ends in a version, so that a script cannot take one for the answer.
fn conclusion(Bisection { conclusion, unjudged }: &Bisection) -> (Vec<String>, Exit) {
    let mut lines: Vec<_> = unjudged.iter().map(|(version, cause)| format!("not judged: {version}: {cause}")).collect();
    let state = |judged: &Judged| format!("{} ({})", judged.version, judged.reading.words());
    let refusal = match conclusion {
        Conclusion::NoEnds => "a search needs a release at each end that can be judged",
        Conclusion::Alike(first, last) => {
            lines.push(format!("{} and {} do not differ.", state(first), state(last)));
            "both ends are alike; a change that was undone between them needs a narrower range"
        }
        Conclusion::Changed { before, after, between } => {
            lines.push(format!(
                "It changes from {} to {}. The range may hold other changes.",
                state(before),
                state(after)
            ));
            if between.is_empty() {
                lines.push(after.version.to_string());
                return (lines, Exit::Passed);
            }
            let suspects: Vec<_> = between.iter().chain([&after.version]).map(Version::to_string).collect();
            lines.push(format!("Any of {} may be the first.", suspects.join(", ")));
            "releases that could not be judged hide the change"
        }
    };
    lines.push(format!("No release is named: {refusal}."));
    (lines, Exit::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Expect, Observed};
    use crate::evidence::{Cell, Run};

    /// Release `N.0.0` holds for `-`, is breached for `+`, and has a fault for `?`.
    fn said(marks: &str) -> (String, Exit) {
        let releases: Vec<_> = (0..marks.len() as u64).map(|major| Version::new(major, 0, 0)).collect();
        let bisection = bisect(&releases, |version| {
            let mark = marks.as_bytes()[version.major as usize];
            let observed = if mark == b'+' { Observed::Landed } else { Observed::Refused };
            let cells = vec![Cell { expect: Expect::Deny, observed, ..Cell::default() }];
            Ok(Run { cells, fault: (mark == b'?').then(|| "it crashed".to_owned()), ..Run::default() })
        });
        let (lines, exit) = conclusion(&bisection.unwrap());
        (lines.join("\n"), exit)
    }

    #[rstest::rstest]
    #[case("?--+?", Exit::Passed, "not judged: 0.0.0: it crashed\nnot judged: 4.0.0: it crashed", "\n3.0.0")]
    #[case("+---", Exit::Passed, "from 0.0.0 (breach) to 1.0.0 (held)", "\n1.0.0")]
    #[case("--?++", Exit::Unknown, "Any of 2.0.0, 3.0.0 may be the first", "hide the change.")]
    #[case("-++-", Exit::Unknown, "both ends are alike", "a narrower range.")]
    #[case("-??", Exit::Unknown, "not judged: 2.0.0", "that can be judged.")]
    #[case("", Exit::Unknown, "No release is named", "that can be judged.")]
    fn only_a_certain_release_is_named(#[case] marks: &str, #[case] exit: Exit, #[case] part: &str, #[case] end: &str) {
        let (text, actual) = said(marks);
        assert!(actual == exit && text.contains(part) && text.ends_with(end), "{actual:?}: {text}");
    }
}
