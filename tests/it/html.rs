//! `report.html`, as a person sees it in Chromium.

use std::collections::BTreeSet;

use crate::common::Desk;
use crate::reports::browser::Browser;
use crate::reports::{MARKUP, each, hostile_sweep, known_sweep, large_sweep, new_sweep, render};
use crate::{common, reports};
use serde_json::{Value, json};

const PAGE: &str = "faultsweep.out/report.html";

fn open(desk: &Desk) -> Browser {
    let mut browser = Browser::start();
    browser.open(&desk.path(PAGE), json!({}));
    browser
}

fn show(browser: &mut Browser, desk: &Desk, report: &Value) {
    render(desk, report);
    browser.open(&desk.path(PAGE), json!({}));
}

#[test]
fn a_sweep_is_a_map_that_leads_to_each_trial() {
    let desk = Desk::new();
    desk.sh("faultsweep demo").exits(0);
    let mut page = open(&desk);
    assert_eq!(page.text("h1"), "10 new findings");
    assert_eq!(page.text("#counts"), "16 trials at 5 sites");
    let worst_first = [
        "charge:host weight",
        "point:graph_compute",
        "charge:transient arena",
        "point:upload",
        "charge:staging buffer",
    ];
    assert_eq!(page.texts("tbody th b"), worst_first);
    assert_eq!(page.text("thead th:nth-child(2)"), "out_of_memory");
    let column = [
        "crashed once",
        "swallowed once",
        "misreported once",
        "leaked once",
        "reported persistent",
        "reported persistent",
        "recovered once",
    ];
    assert_eq!(page.texts("td:nth-child(2) button"), column);
    assert_eq!(page.text("#trial h2"), "crashedcharge:host weight");

    page.click("td [data-verdict=swallowed]");
    assert_eq!(
        page.texts(".outputs pre")[..2],
        ["[28481, 16192, 53470, 30093, 22705]", "[0, 0, 0, 0, 0]"]
    );
    assert_eq!(page.texts(".outputs mark").len(), 2);
    let sides = page.map(".outputs pre", "pre => pre.getBoundingClientRect().top");
    assert_eq!(sides[0], sides[1], "the results stand side by side");
    assert!(page.text(".stack .own").contains("Backend::decode"));
    assert!(!page.text(".stack .own").contains("_start"));

    page.click("td [data-verdict=leaked]");
    let keys = [
        "baseline: peak 576 KiB, ends at 0 B",
        "trial: peak 592 KiB, ends at 16 KiB",
    ];
    assert_eq!(page.texts(".memory .key"), keys);
    let heights = page.map(".memory path:not(.grid)", "path => path.getBBox().height");
    assert!(
        0.0 < heights[0].as_f64().unwrap() && heights[0].as_f64() < heights[1].as_f64(),
        "{heights:?}"
    );
    assert!(page.texts(".outputs mark").is_empty());
    let log = page.map("#trial a", "link => decodeURIComponent(link.pathname)");
    assert!(
        desk.read(log[0].as_str().unwrap())
            .starts_with("leaked  point:upload")
    );

    page.click(".copy button");
    let copied = page.evaluate("navigator.clipboard.readText()");
    desk.sh(copied.as_str().unwrap()).says("leaked");

    page.select("#sibling", "failed, persistent, hit 1 of 1: reported");
    page.reload();
    assert_eq!(
        page.text("#trial h2"),
        "reportedpoint:upload",
        "the address names the trial"
    );
    assert_eq!(page.text("[aria-current]"), "reported persistent");

    page.click("nav button:nth-child(2)");
    assert_eq!(
        page.texts(".finding .tag"),
        ["crashed", "swallowed", "misreported", "leaked"]
    );
    page.click(".finding [data-verdict=misreported]");
    assert!(page.text(".outputs").contains("no room in the pool"));
}

#[test]
fn filters_narrow_five_thousand_trials() {
    let desk = Desk::new();
    let mut report = large_sweep(313);
    each(&mut report["sites"], |site| {
        site["frames"].as_array_mut().unwrap().truncate(3)
    });
    render(&desk, &report);
    let mut page = open(&desk);
    assert_eq!(page.text("#matching"), "1,565 sites, 5,008 trials");
    assert_eq!(page.texts("tbody tr").len(), 200);

    page.click("#legend [data-verdict=leaked]");
    assert_eq!(page.text("#matching"), "313 sites, 1,252 trials");
    page.select("#fault", "failed");
    page.click("#more");
    assert_eq!(page.texts("td button"), vec!["leaked once"; 313]);
    page.fill("#search", "backend::DECODE upload-312");
    assert_eq!(page.texts("tbody th b"), ["point:upload-312"]);
    page.select("#mode", "persistent");
    assert_eq!(page.text("#map .empty"), "No trial matches these filters.");
    page.click("#legend [data-verdict=leaked]");
    assert_eq!(page.texts("td button"), ["reported persistent"]);

    page.reload();
    page.fill("#search", "weights always fit");
    assert_eq!(page.text("#matching"), "313 sites, 313 trials");
}

#[test]
fn only_a_finished_and_checked_sweep_looks_passed() {
    let (desk, mut page) = (Desk::new(), Browser::start());
    let standing = |page: &mut Browser| {
        let tone = page.map("header", "header => header.dataset.tone");
        format!("{}: {}", tone[0].as_str().unwrap(), page.text("h1"))
    };
    let mut report = known_sweep();
    report["trials"][1]["flaky"] = true.into();
    report["trials"][1]["attempts"] = 3.into();
    show(&mut page, &desk, &report);
    assert_eq!(standing(&mut page), "passed: No new findings, 10 known");
    assert_eq!(
        page.text(".stale"),
        "stale: no finding matches the known entry at line 4: hung vkQueue*"
    );
    assert_eq!(page.text("#trial .known"), "Known: a planted flaw");
    page.select("#kind", "known findings");
    assert_eq!(
        page.texts("td button")
            .iter()
            .filter(|text| text.ends_with(" known"))
            .count(),
        10
    );
    page.select("#kind", "new findings");
    assert_eq!(page.text("#matching"), "0 sites, 0 trials");
    page.select("#kind", "flaky trials");
    assert_eq!(page.texts("td button"), ["recovered once flaky"]);
    page.click("td button");
    assert_eq!(page.text("#trial .flaky"), "Flaky: 3 attempts disagreed.");

    report["trials"] = json!([report["trials"][1]]);
    show(&mut page, &desk, &report);
    assert_eq!(standing(&mut page), "passed: Every trial passed");
    report["trials"][0]["verdict"] = "unchecked".into();
    show(&mut page, &desk, &report);
    assert_eq!(
        standing(&mut page),
        "neutral: No findings, but some results are unchecked"
    );
    report["complete"] = false.into();
    show(&mut page, &desk, &report);
    assert_eq!(
        standing(&mut page),
        "incomplete: Incomplete: 0 new findings so far"
    );
    assert_eq!(page.texts("td.muted"), ["not run"; 4]);

    let least = json!({"format": 1, "command": [], "complete": true, "summary": {}, "sites": [], "trials": []});
    show(&mut page, &desk, &least);
    assert_eq!(standing(&mut page), "neutral: No trial ran");
}

/// WCAG's contrast between an element's text and its own background.
const CONTRAST: &str = "tag => {
    const pen = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
    const light = colour => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const { color, backgroundColor } = getComputedStyle(tag);
    const ratio = light(color) / light(backgroundColor);
    return Math.max(ratio, 1 / ratio);
}";

#[test]
fn each_verdict_is_legible_in_light_and_dark_and_without_scripts() {
    let (desk, mut page, mut report) = (Desk::new(), Browser::start(), new_sweep());
    let mut verdicts = faultsweep_sweep::Verdict::ALL.iter().cycle();
    each(&mut report["trials"], |trial| {
        trial["verdict"] = json!(verdicts.next())
    });
    render(&desk, &report);
    let mut colours = BTreeSet::new();
    for scheme in ["light", "dark"] {
        page.open(
            &desk.path(PAGE),
            json!({"colorScheme": scheme, "viewport": {"width": 400, "height": 800}}),
        );
        let own = page.map(
            "#legend .tag",
            "tag => tag.title && getComputedStyle(tag).color",
        );
        colours.extend(own.iter().map(|colour| colour.as_str().unwrap().to_owned()));
        let contrasts = page.map("#legend .tag", CONTRAST);
        assert!(
            contrasts
                .iter()
                .all(|contrast| contrast.as_f64() >= Some(4.5)),
            "{scheme}: {contrasts:?}"
        );
        assert_eq!(
            page.evaluate("document.documentElement.scrollWidth"),
            400,
            "it fits a phone"
        );
    }
    assert!(
        !colours.contains(""),
        "a verdict has no meaning in common.js"
    );
    assert_eq!(colours.len(), 2 * faultsweep_sweep::Verdict::ALL.len());

    page.open(&desk.path(PAGE), json!({"javaScriptEnabled": false}));
    assert!(page.text("pre").contains("\n16 trials at 5 sites: 2 hung"));
}

#[test]
fn hostile_text_stays_text() {
    let (desk, mut page) = (Desk::new(), Browser::start());
    let no_foreign_elements = |page: &mut Browser| {
        assert_eq!(
            page.map("img, script", "element => element.tagName"),
            ["SCRIPT", "SCRIPT"]
        );
    };
    show(&mut page, &desk, &hostile_sweep());
    page.click("td [data-verdict=leaked]");
    for selector in [
        ".top", "#notes", "thead", "tbody", ".story", "dl", ".outputs", ".stack", ".memory",
        ".copy",
    ] {
        let text = page.text(selector);
        // The command and the replay line quote it for a shell.
        let quoted = [".top", ".copy"].contains(&selector);
        assert!(
            text.contains(if quoted { r"\074/script\076" } else { MARKUP }),
            "{selector}: {text}"
        );
        assert!(
            !text.contains(['\0', '\x07', '\x1b', '\r', '\u{85}', '\u{202e}']),
            "{selector}: {text:?}"
        );
    }
    assert_eq!(page.map("a", "link => link.href"), [""; 0]);
    no_foreign_elements(&mut page);
    page.open(&desk.path(PAGE), json!({"javaScriptEnabled": false}));
    assert!(page.text("pre").contains(MARKUP));
    no_foreign_elements(&mut page);

    let mut report = new_sweep();
    report["trials"][0]["id"] = "../../secret".into();
    show(&mut page, &desk, &report);
    assert!(page.text("dl").contains("trials/../../secret.log"));
    assert_eq!(page.map("a", "link => link.href"), [""; 0]);

    reports::sweep_a_hostile_program(&desk);
    page.open(&desk.path(PAGE), json!({}));
    assert!(
        page.text(".outputs")
            .contains(&format!("error: \u{fffd}{MARKUP}\\u{{7}}"))
    );
    assert!(page.text(".top").contains("<i>\u{fffd}"));
    no_foreign_elements(&mut page);
}

#[test]
fn a_narrow_band_of_a_squeeze_can_be_seen() {
    // Beside the second program's gigabyte, the first one's bands are slivers.
    let program = common::fixtures::compile("reports/allocate.c", "allocate", &["-lvulkan"]);
    let desk = Desk::with_lavapipe();
    let keep_first_page = format!("[ -e early.html ] || cp {PAGE} early.html 2>/dev/null");
    desk.write(
        "job",
        format!("{keep_first_page}; faultsweep demo-backend && {program}"),
    );
    desk.sh("faultsweep squeeze -- sh job '</script>'").exits(1);
    let mut page = open(&desk);
    let bands = desk.json("faultsweep.out/squeeze.json")["bands"].take();
    let verdicts: Vec<_> = bands
        .as_array()
        .unwrap()
        .iter()
        .map(|band| band["verdict"].as_str().unwrap())
        .collect();
    assert_eq!(verdicts[..3], ["crashed", "reported", "misreported"]);
    assert_eq!(page.texts("#bands .name"), verdicts);
    assert_eq!(page.texts("#bands .extent")[1], "16 KiB wide");
    let mut widths = |selector| -> Vec<_> {
        let widths = page.map(selector, "shape => shape.getBoundingClientRect().width");
        widths.iter().map(|width| width.as_f64().unwrap()).collect()
    };
    let scaled = widths("#bands .scaled");
    assert!(
        (2.0..5.0).contains(&scaled[1]) && scaled.iter().any(|&width| width > 1000.0),
        "{scaled:?}"
    );
    assert!(widths("#bands .column").iter().all(|&width| width > 100.0));
    assert_eq!(
        page.text("#smallest"),
        "The smallest limit that works is 1,073,741,824 bytes (1 GiB)."
    );
    let replay = page.texts(".copy code").remove(0);
    assert_eq!(replay, bands[0]["replay"]);
    desk.sh(&replay)
        .exits(1)
        .says("crashed  under a limit of 0 bytes");

    page.open(&desk.path("early.html"), json!({}));
    assert_eq!(page.text("h1"), "Incomplete: 1 band with a finding so far");
    assert_eq!(page.texts("#bands .extent"), ["256 KiB wide"]);
}
