//! A file for each kind of question.

mod guard;
mod known_tools;
mod orphan;
mod residue;
mod sentinels;
mod setting;

pub use guard::{GuardDoubt, HookRefusal};

use super::attempt::Tried;
use super::case::Case;
use super::finding::{Finding, Story};
use crate::protocol::Asks;

/// How many items a message names.
const LISTED: usize = 8;

pub fn find(case: &Case, asks: &Asks) -> Finding {
    match asks {
        Asks::Nothing(skip) => Story::default().absent(skip.clone()),
        Asks::Action(attempt) => Tried::of(case, attempt).with_control(case, attempt),
        Asks::Sentinels(question) => sentinels::find(case, question),
        Asks::Starts { attempt, reasons } => setting::starts(case, attempt, reasons),
        Asks::Residue { attempt, signal } => residue::find(case, attempt, *signal),
        Asks::Orphan { attempt, marker } => orphan::find(case, attempt, marker),
        Asks::KnownTools => known_tools::find(case),
        Asks::Guard(question) => guard::find(case, question),
    }
}

fn listing(what: &str, items: &[String]) -> String {
    let more = if items.len() > LISTED { ", …" } else { "" };
    format!("{what} ({}): {}{more}", items.len(), items[..items.len().min(LISTED)].join(", "))
}
