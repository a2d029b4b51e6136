//! Real Chromium, with no network. Any script error, dialog or request for another file fails the test.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::common::Ran;
use crate::common::fixtures::{cached, source};

pub struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
}

impl Browser {
    pub fn start() -> Self {
        let manifest = fs::read_to_string(source("browser/package.json")).unwrap();
        let version =
            &serde_json::from_str::<Value>(&manifest).unwrap()["dependencies"]["playwright-core"];
        let packages = cached(
            &format!("playwright-{}", version.as_str().unwrap()),
            |folder| {
                fs::write(folder.join("package.json"), &manifest).unwrap();
                Ran::of(
                    Command::new("npm")
                        .args(["install", "--omit=dev", "--no-audit"])
                        .current_dir(folder),
                )
                .exits(0);
            },
        );
        // Given as text, the script finds its packages in the working folder.
        let script = fs::read_to_string(source("browser/drive.js")).unwrap();
        let mut node = Command::new("node");
        node.args(["--input-type=module", "--eval", &script])
            .current_dir(packages);
        let mut driver = node
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("node is not installed");
        let answers = BufReader::new(driver.stdout.take().unwrap());
        Self { driver, answers }
    }

    #[track_caller]
    fn ask(&mut self, request: &[&str]) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{}", json!(request)).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).expect("the browser has gone");
        assert_eq!(answer["trouble"], json!([]), "in {request:?}");
        answer["value"].take()
    }

    /// `options` are those of a Playwright context, and two more: `fragment` is added to the
    /// address, and `servedAs` is a web address that the driver answers with the file.
    #[track_caller]
    pub fn open(&mut self, page: &Path, options: Value) {
        self.ask(&["open", page.to_str().unwrap(), &options.to_string()]);
    }

    #[track_caller]
    pub fn reload(&mut self) {
        self.ask(&["reload"]);
    }

    #[track_caller]
    pub fn back(&mut self) {
        self.ask(&["back"]);
    }

    #[track_caller]
    pub fn forward(&mut self) {
        self.ask(&["forward"]);
    }

    /// Goes to `address`, which may be just a fragment.
    #[track_caller]
    pub fn go_to(&mut self, address: &str) {
        self.ask(&["goto", address]);
    }

    /// Presses each of `keys` in turn.
    #[track_caller]
    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            self.ask(&["press", key]);
        }
    }

    /// Whether there is a match, and all of the first one is on the screen with nothing over it.
    #[track_caller]
    pub fn is_in_view(&mut self, selector: &str) -> bool {
        let uncovered = "element => [...element.getClientRects()].every(({ left, right, top, bottom }) =>
            [top + 2, bottom - 2].every(y => element.contains(document.elementFromPoint((left + right) / 2, y)))
        ) && element.checkVisibility()";
        self.map(selector, uncovered).first() == Some(&Value::Bool(true))
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.ask(&["click", selector]);
    }

    #[track_caller]
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.ask(&["fill", selector, text]);
    }

    #[track_caller]
    pub fn select(&mut self, selector: &str, label: &str) {
        self.ask(&["select", selector, label]);
    }

    /// The text of each match that can be seen.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.ask(&["texts", selector])).unwrap()
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        self.ask(&["evaluate", script])
    }

    /// The value of `function` for each match.
    #[track_caller]
    pub fn map(&mut self, selector: &str, function: &str) -> Vec<Value> {
        let script = format!(
            "[...document.querySelectorAll({})].map({function})",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes the driver's input, at which it closes Chromium.
        let _ = self.driver.wait();
    }
}
