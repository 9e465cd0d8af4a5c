//! The top of the page: the outcome, when and where it was measured, and the table of hosts.

use super::spool::Head;
use super::{NAME_WIDTH, Page, SCRIPT, address, cells};
use crate::base::error::Exit;
use crate::base::text::{block, count, line};
use crate::report::about::{self, Standing};
use crate::report::answers::Reply;
use crate::report::hosts::{self, Candidate};
use crate::report::summary;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

#[derive(Serialize)]
pub struct Overview {
    style: &'static str,
    script_digest: String,
    standing: Standing,
    outcome: &'static str,
    counts: Vec<Count>,
    measured: Option<String>,
    never_tested: Option<String>,
    unfinished: Vec<String>,
    left_out: Option<String>,
    questions: Vec<Question>,
    rows: Vec<Row>,
    is_packed: bool,
}

#[derive(Serialize)]
struct Count {
    standing: Standing,
    words: String,
}

#[derive(Serialize)]
struct Question {
    ask: &'static str,
    address: String,
}

#[derive(Serialize)]
struct Row {
    #[serde(skip)]
    position: usize,
    address: String,
    subject: String,
    scenario: String,
    is_weak: bool,
    standing: Standing,
    outcome: &'static str,
    fault: Option<String>,
    others: Option<String>,
    replies: Vec<Reply>,
}

impl Overview {
    pub fn new(page: &Page, addresses: &[String]) -> Self {
        let heads = page.spool.heads();
        let (standing, outcome) = outcome(page);
        let is_in_all = |line: &&String| heads.iter().all(|head| head.run.not_tested.contains(line));
        let never_tested = heads.first().and_then(|head| head.run.not_tested.last()).filter(is_in_all);
        let question = |ask| Question { ask, address: address::of_question(ask) };
        Self {
            style: include_str!("page.css"),
            script_digest: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
            standing,
            outcome,
            counts: counts(heads.iter()),
            measured: summary::measured(heads.iter().map(|head| &head.run)).map(|words| block(&words)),
            never_tested: never_tested.map(|line| block(line)),
            unfinished: page.unfinished.iter().map(|sentence| block(sentence)).collect(),
            left_out: page.left_out.as_deref().map(block),
            questions: hosts::headings().into_iter().map(question).collect(),
            // Its answers need every probe.
            rows: if page.left_out.is_some() { Vec::new() } else { rows(heads, addresses) },
            is_packed: cells::is_packed(heads),
        }
    }

    pub fn has_table(&self) -> bool {
        !self.rows.is_empty()
    }

    /// The positions of the runs whose answers are shown.
    pub fn shown_runs(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().filter(|row| row.fault.is_none()).map(|row| row.position)
    }
}

fn outcome(page: &Page) -> (Standing, &'static str) {
    let heads = page.spool.heads();
    let has = |standing: Standing| heads.iter().any(|head| head.standing == standing);
    if has(Standing::Failed) {
        (Standing::Failed, summary::outcome(Exit::Failed))
    } else if has(Standing::Inconclusive) || !page.unfinished.is_empty() || heads.is_empty() {
        (Standing::Inconclusive, summary::outcome(Exit::Unknown))
    } else if has(Standing::KnownToFail) {
        (Standing::KnownToFail, "Only weak recipes FAILED")
    } else if has(Standing::Qualified) {
        (Standing::Qualified, "PASSED with exceptions")
    } else {
        (Standing::Passed, summary::outcome(Exit::Passed))
    }
}

/// "3 runs passed", gravest first.
fn counts<'a>(heads: impl Iterator<Item = &'a Head>) -> Vec<Count> {
    let mut numbers = BTreeMap::new();
    for head in heads {
        *numbers.entry(head.standing).or_insert(0_usize) += 1;
    }
    let words = |(standing, number): (Standing, usize)| Count {
        standing,
        words: format!("{} {}", count(number, "run"), standing.words()),
    };
    numbers.into_iter().map(words).collect()
}

fn rows(heads: &[Head], addresses: &[String]) -> Vec<Row> {
    let candidates: Vec<Candidate> = heads
        .iter()
        .map(|head| Candidate { run: &head.run, standing: head.standing, has_fault: head.has_fault })
        .collect();
    let row = |hosts::Row { shown, others }| {
        let head: &Head = &heads[shown];
        let others: Vec<String> =
            counts(others.iter().map(|at| &heads[*at])).into_iter().map(|count| count.words).collect();
        let fault = head.remarks.iter().find(|remark| remark.label == "fault");
        Row {
            position: shown,
            address: addresses[shown].clone(),
            subject: line(&head.run.subject(), NAME_WIDTH),
            scenario: line(&head.run.name(), NAME_WIDTH),
            is_weak: about::is_weak(&head.run),
            standing: head.standing,
            outcome: head.outcome,
            fault: fault.map(|fault| line(&fault.text, 400)),
            others: (!others.is_empty()).then(|| others.join(", ")),
            replies: head.replies.clone(),
        }
    };
    hosts::rows(&candidates).into_iter().map(row).collect()
}
