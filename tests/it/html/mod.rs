//! `report.html`, as a person sees it in Chromium.

mod appearance;
mod navigation;
mod trials;

use std::collections::BTreeSet;

use crate::common::Workdir;
use crate::reports::browser::Browser;
use crate::reports::{MARKUP, each, hostile_sweep, known_sweep, large_sweep, new_sweep, render};
use crate::{common, reports};
use serde_json::{Value, json};

const PAGE: &str = "faultsweep.out/report.html";

fn open(workdir: &Workdir) -> Browser {
    let mut browser = Browser::start();
    browser.open(&workdir.path(PAGE), json!({}));
    browser
}

fn show(browser: &mut Browser, workdir: &Workdir, report: &Value) {
    render(workdir, report);
    browser.open(&workdir.path(PAGE), json!({}));
}

/// The page's HTML before its data, the data, and the HTML after it.
fn split_page(workdir: &Workdir) -> (String, Value, String) {
    let html = workdir.read(PAGE);
    let opening = r#"id="data">"#;
    let (before, rest) = html.split_at(html.find(opening).unwrap() + opening.len());
    let (data, after) = rest.split_at(rest.find("</script>").unwrap());
    let data = serde_json::from_str(data).unwrap();
    (before.to_owned(), data, after.to_owned())
}

/// Changes the data in the page, to give it cases that would each take a program to produce.
fn edit_data(workdir: &Workdir, change: impl FnOnce(&mut Value)) {
    let (before, mut data, after) = split_page(workdir);
    change(&mut data);
    let data = data.to_string().replace('<', r"\u003c");
    workdir.write(PAGE, before + &data + &after);
}

/// The first trial with `verdict` in a report or in a page's data.
fn trial_with<'a>(data: &'a mut Value, verdict: &str) -> &'a mut Value {
    let mut trials = data["trials"].as_array_mut().unwrap().iter_mut();
    trials.find(|trial| trial["verdict"] == verdict).unwrap()
}

fn link(key: &str, id: &Value) -> String {
    format!("#{key}={}", id.as_str().unwrap())
}

fn open_link(browser: &mut Browser, workdir: &Workdir, fragment: &str) {
    browser.open(&workdir.path(PAGE), json!({"fragment": fragment}));
}
