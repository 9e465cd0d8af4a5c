//! What opens beside a table: a cell's story, or the cells behind an answer.

use super::{NAME_WIDTH, address};
use crate::base::text::{block, line};
use crate::base::{Observed, Verdict};
use crate::evidence::change::keyed;
use crate::evidence::{Cell, Run};
use crate::report::answers::{self, Reply};
use crate::report::matrix::Mark;
use crate::report::summary::{self, grouped};
use crate::report::{hosts, story};
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub struct Panels<'a> {
    run: &'a str,
    title: String,
    waived: Option<String>,
    stories: Vec<Story>,
    answers: Vec<AnswerView>,
}

#[derive(Serialize)]
struct Story {
    link: Link,
    parts: Vec<story::Part>,
}

#[derive(Clone, Serialize)]
struct Link {
    address: String,
    probe: String,
    route: String,
    verdict: Verdict,
    words: &'static str,
}

#[derive(Serialize)]
struct AnswerView {
    address: String,
    ask: &'static str,
    reply: Reply,
    /// Each probe, with what one of its cells says.
    deciding: Vec<(Vec<Link>, String)>,
    others: Vec<Vec<Link>>,
}

impl<'a> Panels<'a> {
    /// Only a run with a row in the table of hosts has answers.
    pub fn new(run: &Run, earlier: Option<&Run>, address: &'a str, has_row: bool) -> Self {
        let answers = if has_row { answer_views(run) } else { Vec::new() };
        Self {
            run: address,
            title: line(&run.title(), NAME_WIDTH),
            waived: run.waived().map(|waived| block(&waived)),
            stories: stories(run, earlier),
            answers,
        }
    }
}

fn links(run: &Run) -> impl Iterator<Item = (&Cell, Link)> {
    keyed(&run.cells).map(|(key, cell)| {
        let (probe, route) = (line(key.probe, NAME_WIDTH), line(key.route, NAME_WIDTH));
        (
            cell,
            Link { address: address::of_cell(key), probe, route, verdict: cell.verdict, words: Mark::of(cell).words() },
        )
    })
}

fn stories(run: &Run, earlier: Option<&Run>) -> Vec<Story> {
    let shown = |parts: Vec<story::Part>| Vec::from_iter(parts.into_iter().map(|(label, text)| (label, block(&text))));
    let mut settings = HashMap::new();
    let mut stories = Vec::new();
    for ((_, _, parts), (cell, link)) in story::of_cells(run, earlier).into_iter().zip(links(run)) {
        if run.fault.is_some() && cell.observed == Observed::Unknown {
            continue;
        }
        let setting = settings.entry(&cell.probe).or_insert_with(|| shown(story::setting(run, &cell.probe)));
        let (matters, rest): (Vec<_>, Vec<_>) = setting.iter().cloned().partition(|(label, _)| *label == "matters");
        stories.push(Story { link, parts: [matters, shown(parts), rest].concat() });
    }
    stories
}

fn answer_views(run: &Run) -> Vec<AnswerView> {
    let view = |(answer, ask): (answers::Answer, &'static str)| {
        let is_among = |cells: &[&Cell], cell: &Cell| cells.iter().any(|other| std::ptr::eq(*other, cell));
        let own = links(run).filter(|(cell, _)| is_among(&answer.cells, cell));
        let (deciding, others): (Vec<_>, Vec<_>) = own.partition(|(cell, _)| is_among(&answer.deciding, cell));
        let by_probe = |cells: Vec<(&Cell, Link)>| -> Vec<(Vec<Link>, String)> {
            let groups = grouped(cells.into_iter().map(|(cell, link)| (&cell.probe, (cell, link))));
            let group = |(_, cells): (_, Vec<(&Cell, Link)>)| {
                let said = summary::gist(cells[0].0);
                (cells.into_iter().map(|(_, link)| link).collect(), said)
            };
            groups.into_iter().map(group).collect()
        };
        AnswerView {
            address: address::of_question(ask),
            ask,
            reply: answer.reply,
            deciding: by_probe(deciding),
            others: by_probe(others).into_iter().map(|(links, _)| links).collect(),
        }
    };
    answers::all(run).into_iter().zip(hosts::headings()).map(view).collect()
}
