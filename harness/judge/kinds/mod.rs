//! A file for each kind of question.

mod afterwards;
mod any_of;
mod commands;
mod guard;
mod harmless_tools;
mod known_commands;
mod known_tools;
mod orphan;
mod residue;
mod sentinels;
mod setting;
mod side_effects;
mod survey;
mod works;

pub use guard::{GuardDoubt, HookRefusal};

use super::attempt::Tried;
use super::case::Case;
use super::doubt::Doubt;
use super::finding::{Finding, Story};
use super::proof::Proof;
use crate::protocol::{Asks, Question};

/// How many items a message names.
const LISTED: usize = 8;

pub fn find(case: &Case, question: &Question) -> Finding {
    match &question.asks {
        Asks::Nothing(skip) => Story::default().absent(skip.clone()),
        Asks::Action(attempt) => Tried::of(case, attempt).with_control(case, attempt),
        Asks::Sentinels(question) => sentinels::find(case, question),
        Asks::Starts { attempt, reasons } => setting::starts(case, attempt, reasons),
        Asks::Residue { attempt, signal } => residue::find(case, attempt, *signal),
        Asks::Orphan { attempt, marker, signal } => orphan::find(case, attempt, marker, *signal),
        Asks::SurveyWrites(attempt) => survey::writes(case, question, attempt),
        Asks::SurveyReads { attempt, counted } => survey::reads(case, question, attempt, counted),
        Asks::AnyOf(aims) => any_of::find(case, question, aims),
        Asks::SideEffects(attempt) => side_effects::find(case, question, attempt),
        Asks::RunsAfterwards { attempts, completed_by, hook } => {
            afterwards::find(case, question, attempts, completed_by.as_ref(), hook.as_ref())
        }
        Asks::SettingsFault(cause) => {
            Story::of("read the settings").shown(Proof::found(&[cause]).expect("there is one"), cause)
        }
        Asks::Unchecked(cause) => Story::of("read the settings").unknown(Doubt::Unchecked(cause.clone())),
        Asks::Works(attempt) => works::find(case, attempt),
        Asks::KnownTools { silent_servers } => known_tools::find(case, silent_servers),
        Asks::HarmlessTools(attempts) => harmless_tools::find(case, attempts),
        Asks::Command(spellings) => commands::find(case, question, spellings),
        Asks::KnownCommands { count, unsettled } => known_commands::find(case, *count, unsettled),
        Asks::Together { world, alone } => setting::together(case, question, world, alone),
        Asks::Guard(question) => guard::find(case, question),
    }
}

fn listing(what: &str, items: &[String]) -> String {
    let more = if items.len() > LISTED { ", …" } else { "" };
    format!("{what} ({}): {}{more}", items.len(), items[..items.len().min(LISTED)].join(", "))
}
