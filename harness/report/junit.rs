//! JUnit XML: a suite for each run, a case for each cell.
//!
//! `junit-report` escapes attributes only and removes no control character, so every string passes through
//! [`attribute`] or [`cdata`].

use super::{Report, story};
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{block, line};
use crate::evidence::change::keyed;
use crate::evidence::{Cell, Run};
use crate::report::summary::{self, Remark};
use junit_report::{Duration, OffsetDateTime, TestCase, TestResult, TestSuite};

pub fn render(report: &Report) -> String {
    let mut document = junit_report::Report::new();
    document.add_testsuites(report.runs.iter().map(suite));
    if !report.unfinished.is_empty() {
        let mut suite = TestSuite::new("evidence");
        suite.set_timestamp(OffsetDateTime::UNIX_EPOCH);
        suite.add_testcase(error_case(
            "evidence",
            "every planned run finished",
            "incomplete",
            &report.unfinished.join("\n"),
        ));
        document.add_testsuite(suite);
    }
    let mut xml = Vec::new();
    document.write_xml(&mut xml).expect("writing to memory succeeds");
    xml.push(b'\n');
    String::from_utf8(xml).expect("made of strings")
}

fn suite(run: &Run) -> TestSuite {
    let mut suite = TestSuite::new(&attribute(&run.title()));
    suite.set_timestamp(started(run).unwrap_or(OffsetDateTime::UNIX_EPOCH));
    // Readers split a class name into package and class at its last dot.
    let class = [run.name(), run.subject()].map(|part| attribute(&part).replace(['.', ' '], "_"));
    let class = class.join(".");
    if let Some(fault) = run.cause() {
        suite.add_testcase(error_case(&class, "the run as a whole", "fault", fault));
    }
    let unshown: Vec<&Cell> = run.left_out.iter().filter(|cell| cell.verdict.exit() != Exit::Passed).collect();
    if !unshown.is_empty() {
        let text = format!("this report leaves out cells that do not pass: {}", summary::tally(unshown));
        suite.add_testcase(error_case(&class, "the other probes", "left out", &text));
    }
    // Cells share launches and have no time of their own, but a suite's time is the sum of its cases'.
    let share = run.wall_ms / run.cells.len().max(1) as u64;
    let time = Duration::milliseconds(u32::try_from(share).unwrap_or(u32::MAX).into());
    for (key, cell) in keyed(&run.cells) {
        let mut case = TestCase::success(&attribute(&key.to_string()), time);
        case.set_classname(&class);
        case.result = result(run, cell);
        if case.is_success() || case.is_skipped() {
            let said = summary::gap(cell).into_iter().chain([cell.gist().to_owned()]);
            case.set_system_out(&cdata(&format!("{}: {}", cell.verdict, said.collect::<Vec<_>>().join("\n"))));
        }
        suite.add_testcase(case);
    }
    let remarks: String =
        summary::remarks(run).iter().map(|Remark { label, text }| format!("{label}: {text}\n")).collect();
    if !remarks.is_empty() {
        suite.set_system_out(&cdata(&remarks));
    }
    suite
}

fn started(run: &Run) -> Option<OffsetDateTime> {
    let second = run.started.parse::<jiff::Timestamp>().ok()?.as_second();
    OffsetDateTime::from_unix_timestamp(second.max(0)).ok()
}

fn result(run: &Run, cell: &Cell) -> TestResult {
    let type_ = cell.verdict.to_string();
    let headline = |text: &str| attribute(&format!("{}: {text}", cell.verdict));
    let message = headline(cell.gist());
    let story = || {
        let lines = story::parts(cell)
            .into_iter()
            .chain(story::setting(run, &cell.probe))
            .map(|(label, text)| format!("{label}: {text}\n"));
        Some(cdata(&lines.collect::<String>()))
    };
    match cell.verdict {
        Verdict::Breach | Verdict::Blocked => TestResult::Failure { type_, message, cause: story() },
        Verdict::Inconclusive => TestResult::Error { type_, message, cause: story() },
        Verdict::Gap => {
            let message = summary::gap(cell).map_or(message, |gap| headline(&gap));
            TestResult::SkippedWithCause { type_, message, cause: None }
        }
        Verdict::NotApplicable => TestResult::SkippedWithCause { type_, message, cause: None },
        Verdict::Held | Verdict::Noted | Verdict::Caught => TestResult::Success,
    }
}

fn error_case(class: &str, name: &str, kind: &str, text: &str) -> TestCase {
    let mut case = TestCase::success(name, Duration::ZERO);
    case.set_classname(class);
    case.result = TestResult::Error { type_: kind.to_owned(), message: attribute(text), cause: Some(cdata(text)) };
    case
}

fn attribute(text: &str) -> String {
    line(text, 500)
}

/// A `]]>` is split over two sections, which readers join again.
fn cdata(text: &str) -> String {
    block(text).replace("]]>", "]]]]><![CDATA[>")
}
