//! What a stored run says of its own trial.

use crate::base::package::Kind;
use crate::evidence::{Purpose, Trial};
use crate::install::Installed;
use crate::plan::Plan;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

/// `tested_files` are the digests from before the run.
pub fn trial(plan: &Plan, tested_files: Vec<(String, String)>, installed: Option<&Installed>) -> Trial {
    let context = &plan.context;
    let (scenario, places) = (context.scenario, &context.places);
    let host = context.version.as_ref().map(|version| format!("{}@{version}", context.host.source.reference()));
    let variables = scenario.file.env.keys().map(|name| format!("${name}"));
    let own_probes = plan.probes().filter(|probe| probe.source.directory.is_some());
    let files = tested_files.into_iter().map(|(name, digest)| (format!("file:{}", encoded(&name)), digest));
    let mut project = vec![places.target.clone(), places.main_checkout.clone()];
    project.dedup();
    Trial {
        kind: scenario.subject.kind(),
        command: scenario.subject.command().to_vec(),
        settings: variables.chain(scenario.files.keys().cloned()).collect(),
        repeat: scenario.command_line(&context.layout.name, host),
        weak: !scenario.file.breaches.is_empty(),
        tested: files.chain(package_url(plan).zip(installed.map(|installed| installed.digest.clone()))).collect(),
        project,
        git: places.git_common.clone(),
        home: places.home.clone(),
        probes: own_probes.map(|probe| (probe.id().clone(), Purpose::of(probe))).collect(),
    }
}

/// "pkg:npm/%40openai/codex@0.177.4".
fn package_url(plan: &Plan) -> Option<String> {
    let (package, version) = plan.context.host.file.install.as_ref().zip(plan.context.version.as_ref())?;
    let registry = match package.kind {
        Kind::Npm => "npm",
        Kind::Pip => "pypi",
    };
    let release = package.release_with(version).ok()?;
    Some(format!("pkg:{registry}/{}@{}", encoded(&package.package), encoded(&release.to_string())))
}

fn encoded(name: &str) -> String {
    utf8_percent_encode(name, NOT_IN_A_NAME).to_string()
}
