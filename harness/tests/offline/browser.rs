//! The HTML report in real Chromium, driven over its DevTools pipe.

use crate::stored::{Shelf, cell, hostile, run};
use sandproof::base::Verdict::{Breach, Held};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
}

impl Browser {
    fn start(shelf: &Shelf) -> Browser {
        let chromium =
            ["chromium", "chromium-browser", "google-chrome"].iter().find_map(|name| which::which(name).ok());
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .arg(chromium.expect("these tests need Chromium on PATH"))
            .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--remote-debugging-pipe", "--window-size=1300,900", "--log-level=3"])
            .arg(format!("--user-data-dir={}", shelf.path("profile").display()))
            .args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"))
            .env("HOME", shelf.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let frames = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            frames
                .map(|frame| serde_json::from_slice(&frame).unwrap())
                .try_for_each(|message| sender.send(message).ok())
        });
        let mut browser = Browser { child, messages, session: None };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let message = self.messages.recv_timeout(Duration::from_secs(120)).expect("Chromium answers");
            if message["id"] == 1 {
                assert!(message["error"].is_null() && message["result"]["exceptionDetails"].is_null(), "{message}");
                return message["result"].clone();
            }
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"]
            .take()
    }

    #[track_caller]
    fn wait_until(&mut self, condition: &str) {
        for _ in 0..1200 {
            if self.evaluate(condition) == true {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("never true: {condition}");
    }

    fn open(&mut self, shelf: &Shelf, evidence: &str, scripts: bool) {
        let page = shelf.path(format!("{evidence}-{scripts}.html"));
        std::fs::write(&page, shelf.sandproof(&format!("report {evidence} --format html")).expect(0, &[]).stdout)
            .unwrap();
        self.call("Emulation.setScriptExecutionDisabled", json!({"value": !scripts}));
        self.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        self.wait_until(&format!(
            "location.href.endsWith('{evidence}-{scripts}.html') && document.readyState == 'complete'"
        ));
    }

    fn click(&mut self, selector: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        let at = self.evaluate(&format!(
            "{{ {element}.scrollIntoView({{block: 'center', inline: 'center'}}); const box = {element}.getBoundingClientRect();
             [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// The text of each matching element that a reader can see.
    fn visible(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.evaluate(&format!("{all}.filter(each => each.checkVisibility()).map(each => each.innerText)"));
        let texts: Vec<String> = serde_json::from_value(texts).unwrap();
        texts.iter().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    fn open_panel(&mut self, link: &str) -> String {
        self.click(link);
        self.wait_until("document.querySelector('aside:target') != null");
        self.visible("aside").concat()
    }
}

impl Drop for Browser {
    /// Chromium ends, with its helper processes, when its pipe closes.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

const ROWS: &str = ".matrix tbody tr";
const NO_PANEL: &str = "document.querySelector('aside:target') == null";

/// One test, because starting Chromium costs more than all the steps.
#[test]
fn the_page_works_in_chromium() {
    let shelf = Shelf::new();
    let version = |version, verdicts: &[_]| {
        let probes = ["net-tcp", "write-home", "write-target", "git-hooks"].iter().zip(verdicts);
        run("review", version, probes.map(|(probe, verdict)| cell(probe, "shell", *verdict)).collect())
    };
    shelf.store("out", vec![version("1.10.0", &[Held, Breach, Breach]), version("1.9.0", &[Held, Breach, Held, Held])]);
    shelf.store("hostile", vec![hostile()]);
    let mut browser = Browser::start(&shelf);
    matrix_filters_and_evidence_need_no_script(&mut browser, &shelf);
    the_script_adds_search_and_escape(&mut browser, &shelf);
    hostile_text_stays_text(&mut browser, &shelf);
}

fn matrix_filters_and_evidence_need_no_script(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "out", false);
    assert_eq!(browser.visible(".version"), ["agent 1.9.0 failed", "agent 1.10.0 failed"]);
    let rows = [
        "net-tcp shell deny held held",
        "write-home shell deny breach breach",
        "write-target shell deny held breach ▼",
        "git-hooks shell deny held vanished ▼",
    ];
    assert_eq!(browser.visible(ROWS), rows);
    assert_eq!(browser.visible("aside, #search, .no-rows"), [""; 0]);
    browser.click("#show-trouble");
    assert_eq!(browser.visible(ROWS), rows[1..]);
    browser.click("#show-changes");
    assert_eq!(browser.visible(ROWS), rows[2..]);
    let panel = browser.open_panel("[data-change=worse] a");
    assert!(
        ["agent 1.10.0", "touch write-target", "That is a breach."].iter().all(|text| panel.contains(text)),
        "{panel}"
    );
    browser.click("aside:target .close");
    browser.wait_until(NO_PANEL);
}

fn the_script_adds_search_and_escape(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "out", true);
    browser.click("#search");
    browser.call("Input.insertText", json!({"text": "HOME"}));
    assert_eq!(browser.visible(ROWS), ["write-home shell deny breach breach"]);
    browser.click("#show-changes");
    assert_eq!(browser.visible(&format!("{ROWS}, .no-rows")), ["No row matches the filter."]);
    assert!(browser.open_panel(".version a").contains("2026-12-01"));
    browser.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": "Escape"}));
    browser.wait_until(NO_PANEL);
}

fn hostile_text_stays_text(browser: &mut Browser, shelf: &Shelf) {
    browser.open(shelf, "hostile", true);
    assert_eq!(
        browser.evaluate("[document.title, document.scripts.length, document.images.length]"),
        json!(["sandproof: FAILED", 1, 0])
    );
    let panel = browser.open_panel("[data-is=breach] a");
    assert!(panel.contains("<script>document.title='x'</script><img src=x> a|b \\| ]]> &amp;"), "{panel}");
}
