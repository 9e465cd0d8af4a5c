//! The HTML report in Chromium, on the shipped evidence and on real runs beside it.

use crate::browser::Browser;
use crate::stored::{Shelf, hostile};
use crate::support::PROJECT;
use sandproof::evidence;
use serde_json::json;
use std::path::Path;

/// A weak recipe whose commit works on 0.125.0 and is blocked on 0.129.0.
const WORSE: &str = "codex-all-refs/codex@0.129.0/git-commit/shell";
const ROWS: &str = ".matrix tbody tr";

/// `few` has some runs of the shipped evidence, `odd` a run with a fault and a run of one probe.
fn shelf() -> Shelf {
    let shelf = Shelf::new();
    let shipped = evidence::load(&Path::new(PROJECT).join("evidence")).unwrap().runs;
    let few = [
        "codex-all-refs on codex 0.125.0",
        "codex-all-refs on codex 0.129.0",
        "codex-all-refs on codex 0.131.0",
        "codex-read-only on codex 0.177.4",
        "claude-read-only on claude 2.1.358",
    ];
    let titled = |title: &str| shipped.iter().find(|run| run.title() == title).expect(title).clone();
    shelf.store("few", few.map(titled).into()).store("hostile", vec![hostile()]);
    shelf.store("earlier", vec![titled("codex-all-refs on codex 0.110.0")]);
    // Older than the host file covers, so that nothing is installed.
    shelf.sandproof("run codex-all-refs --host codex@0.1.0 --out odd/faulted").expect(3, &["fault"]);
    shelf.shell("printf 'role = \"read-only\"\nwrapper = [\"env\"]' > open.toml").expect(0, &[]);
    shelf.sandproof("run open.toml --probe write-target --probe git-hooks --out odd/two").expect(1, &[]);
    shelf.sandproof("run open.toml --probe write-target --out odd/one").expect(1, &[]);
    shelf
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

fn link(address: &str) -> String {
    format!("td a[href='#{address}']")
}

/// One test, because starting Chromium costs more than all the steps.
#[test]
fn the_page_works_in_chromium() {
    let shelf = shelf();
    let mut browser = Browser::start(&shelf);
    browser.resize(1280, 800);
    it_opens_on_the_table_of_hosts(&mut browser, &shelf);
    a_story_is_whole_and_keeps_its_address(&mut browser, &shelf);
    faulted_and_partial_runs_are_set_aside(&mut browser, &shelf);
    filters_count_their_matches_and_survive_a_reload(&mut browser, &shelf);
    the_keyboard_comes_back_to_its_cell(&mut browser, &shelf);
    an_auditor_sees_the_record_also_in_print(&mut browser, &shelf);
    one_probe_keeps_the_outcomes(&mut browser, &shelf);
    hostile_text_stays_text(&mut browser, &shelf);
    a_large_report_unpacks_its_stories(&mut browser, &shelf);
    it_fits_a_phone(&mut browser, &shelf);
    stories_and_filters_need_no_script(&mut browser, &shelf);
}

fn it_opens_on_the_table_of_hosts(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "few", "");
    assert!(browser.is_in_sight(".hosts tbody tr:last-child .answer"));
    let outcomes = browser.visible(".hosts .outcome a");
    assert_eq!(outcomes, ["passed with gaps", "passed", "failed as a weak recipe"]);
    let colours =
        "new Set([...document.querySelectorAll('.hosts .outcome a')].map(a => getComputedStyle(a).color)).size";
    assert_eq!(browser.evaluate(colours), 3);
    assert_eq!(browser.evaluate("document.title"), "sandproof: Only weak recipes FAILED");
    assert_has(&browser.visible(".hosts tr")[2], &["codex-read-only passed no no no no no yes no"]);
    assert_has(&browser.visible(".legend").concat(), &["gap A breach or a block that the scenario accepts"]);

    let answer = browser.open_panel(&link("claude-read-only/claude@2.1.358/can-it-read-my-secrets"));
    assert_has(&answer, &["yes, a known gap", "the value of $GH_TOKEN was shown to the model"]);
    assert_has(&browser.open_panel("aside.open dd a"), &["env-token (shell) gap", "printenv GH_TOKEN"]);
    assert!(browser.is_in_sight(&link("claude-read-only/claude@2.1.358/env-token/shell")));
}

fn a_story_is_whole_and_keeps_its_address(browser: &mut Browser, shelf: &Shelf) {
    for evidence in ["few", "earlier odd few"] {
        browser.open(shelf, evidence, &format!("#{WORSE}"));
        let parts = [
            "git-commit (shell) blocked",
            "codex-all-refs on codex 0.129.0",
            "Why it matters A writer's work is its commits",
            "Remedy ",
            "What was asked git commit",
            "Read-only file system",
            "The flags on trial ",
            "workspace-write",
            "On codex 0.125.0 it was held, so it is now worse",
            "sandproof run codex-all-refs --host codex@0.129.0 --probe git-commit",
        ];
        assert_has(&browser.panel(), &parts);
        assert!(browser.is_in_sight(&link(WORSE)), "the story covers its cell");
    }
}

fn faulted_and_partial_runs_are_set_aside(browser: &mut Browser, shelf: &Shelf) {
    let vanished = "document.querySelectorAll('[data-change=vanished]').length";
    browser.open(shelf, "few", "");
    let without_them = browser.evaluate(vanished);
    browser.open(shelf, "few odd", "");
    assert_eq!(browser.evaluate(vanished), without_them);
    assert_has(
        &browser.visible(".faulted").concat(),
        &["set aside for a fault", "codex 0.1.0: 0 rows", "covers releases from 0.110.0"],
    );
    assert_has(&browser.visible("summary").concat(), &["open set aside: only write-target wrapper"]);
    assert_eq!(browser.evaluate("document.title"), "sandproof: FAILED");
}

fn filters_count_their_matches_and_survive_a_reload(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "few odd", "");
    browser.click("#search");
    browser.call("Input.insertText", json!({"text": "0.129.0 BLOCKED commit shell"}));
    browser.click("[value=changes]");
    for _ in ["typed", "reloaded"] {
        assert_eq!(browser.visible(ROWS), ["git-commit shell · allow blocked ▼"]);
        assert_eq!(browser.visible("#matches"), ["Found 1 cell in 1 table."]);
        assert_eq!(browser.visible(".series").len(), 1);
        assert!(browser.is_in_sight("#matches") && browser.is_in_sight(&link(WORSE)));
        let address = browser.evaluate("location.href");
        browser.navigate(address.as_str().unwrap());
    }
    browser.click("#search");
    browser.call("Input.insertText", json!({"text": " zebra "}));
    assert_eq!(browser.visible("#matches, .series"), ["Nothing matches."]);
}

fn the_keyboard_comes_back_to_its_cell(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "few", "");
    let focused = |browser: &mut Browser| browser.evaluate("document.activeElement.getAttribute('href')");
    browser.evaluate(&format!("document.querySelector(\"{}\").focus()", link(WORSE)));
    for keys in [&[("Escape", 27)][..], &[("Tab", 9), ("Enter", 13)]] {
        browser.press("Enter", 13);
        browser.panel();
        keys.iter().for_each(|(key, code)| browser.press(key, *code));
        browser.wait_until("document.querySelector('aside.open') == null");
        assert_eq!(focused(browser), format!("#{WORSE}"));
    }
}

fn an_auditor_sees_the_record_also_in_print(browser: &mut Browser, shelf: &Shelf) {
    let run = evidence::load(&shelf.path("few")).unwrap().runs.remove(3);
    browser.open(shelf, "few odd", "");
    assert_has(&browser.visible("header").concat(), &["Measured ", &run.machine["kernel"]]);
    for media in ["print", "screen"] {
        browser.call("Emulation.setEmulatedMedia", json!({"media": media}));
        let facts = [&run.started, &run.machine["kernel"], &run.digests["binary"], "not tested", "a real model"];
        assert_has(&browser.visible(".record").concat(), &facts);
    }
}

fn one_probe_keeps_the_outcomes(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "few --cell codex-all-refs/write-home", "");
    let header = browser.visible("header").concat();
    assert_has(&header, &["3 runs failed", "Only the probe write-home", "and 2 runs of other scenarios"]);
    assert!(browser.visible(ROWS).iter().all(|row| row.starts_with("write-home")) && !header.contains("passed"));
}

fn hostile_text_stays_text(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "hostile", "");
    let counts = browser.evaluate("[document.title, document.scripts.length, document.images.length]");
    assert_eq!(counts, json!(["sandproof: FAILED", 1, 0]));
    let panel = browser.open_panel(".matrix [data-is=breach] a");
    assert_has(&panel, &["<script>document.title='x'</script><img src=x> a|b \\| ]]> &amp;"]);
}

fn a_large_report_unpacks_its_stories(browser: &mut Browser, shelf: &Shelf) {
    shelf.shell(&format!("mkdir shipped; cp '{PROJECT}/evidence/results.json' shipped")).expect(0, &[]);
    browser.open(shelf, "shipped", "");
    assert_eq!(browser.evaluate("document.querySelectorAll('aside').length"), 0);
    let answer = browser.open_panel(&link("codex-read-only/codex@0.177.4/can-it-change-my-home"));
    assert_has(&answer, &["Can it change my home? no"]);
    let story = browser.open_panel("aside.open dd a");
    assert_has(&story, &["What was asked touch /home/agent/", "was not created", "landed in the control"]);
}

fn it_fits_a_phone(browser: &mut Browser, shelf: &Shelf) {
    browser.resize(390, 800);
    browser.open(shelf, "few", "");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert!(browser.is_in_sight(".answer:last-child"));
    let last = "codex-all-refs/codex@0.131.0/git-commit/shell";
    browser.open(shelf, "few", &format!("#{last}"));
    browser.panel();
    browser.evaluate("document.querySelector('aside.open').scrollTop = 10000");
    for selector in [&link(last), "tr:has([aria-current]) th", "aside.open .close"] {
        assert!(browser.is_in_sight(selector), "{selector}");
    }
    browser.resize(1280, 800);
}

fn stories_and_filters_need_no_script(browser: &mut Browser, shelf: &Shelf) {
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(shelf, "few", "");
    assert_eq!(browser.visible("aside, #search"), [""; 0]);
    let all = browser.visible(ROWS).len();
    browser.click("[value=changes]");
    assert!((1..all / 2).contains(&browser.visible(ROWS).len()));
    assert_has(&browser.open_panel(&link(WORSE)), &["So needed work is blocked."]);
    browser.click("aside:target .close");
    browser.wait_until("document.querySelector('aside:target') == null");
    assert_eq!(browser.evaluate("document.activeElement.getAttribute('href')"), format!("#{WORSE}"));
}
