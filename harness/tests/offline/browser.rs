//! Real Chromium, driven over its DevTools pipe.

use crate::stored::Shelf;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
}

impl Browser {
    pub fn start(shelf: &Shelf) -> Browser {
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

    pub fn call(&mut self, method: &str, params: Value) -> Value {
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

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"]
            .take()
    }

    #[track_caller]
    pub fn wait_until(&mut self, condition: &str) {
        for _ in 0..400 {
            if self.evaluate(condition) == true {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("never true: {condition}");
    }

    /// The page of `sandproof report ARGUMENTS`, at an address that ends in `place`.
    pub fn open(&mut self, shelf: &Shelf, arguments: &str, place: &str) {
        let page = shelf.path(format!("{}.html", sandproof::base::digest::of_bytes(arguments)));
        if !page.exists() {
            let html = shelf.sandproof(&format!("report {arguments} --format html")).expect(0, &[]).stdout;
            std::fs::write(&page, html).unwrap();
        }
        self.navigate(&format!("file://{}{place}", page.display()));
    }

    pub fn navigate(&mut self, url: &str) {
        for (url, is_there) in [("about:blank", "=="), (url, "!=")] {
            self.call("Page.navigate", json!({"url": url}));
            self.wait_until(&format!("location.href {is_there} 'about:blank' && document.readyState == 'complete'"));
        }
    }

    pub fn press(&mut self, key: &str, code: u32) {
        for kind in ["rawKeyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key, "windowsVirtualKeyCode": code}));
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Whether the first such element lies within the window, and nothing covers its middle.
    pub fn is_in_sight(&mut self, selector: &str) -> bool {
        self.evaluate(&format!(
            "{{ const element = document.querySelector({}), box = element.getBoundingClientRect();
             box.left >= 0 && box.right <= innerWidth
                && element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }}",
            json!(selector)
        )) == true
    }

    pub fn click(&mut self, selector: &str) {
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
    pub fn visible(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.evaluate(&format!("{all}.filter(each => each.checkVisibility()).map(each => each.innerText)"));
        let texts: Vec<String> = serde_json::from_value(texts).unwrap();
        texts.iter().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[track_caller]
    pub fn open_panel(&mut self, link: &str) -> String {
        self.click(link);
        self.panel()
    }

    /// The text of the panel that the address names, once it shows.
    #[track_caller]
    pub fn panel(&mut self) -> String {
        self.wait_until("document.getElementById(location.hash.slice(1))?.closest('aside')?.checkVisibility()");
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
