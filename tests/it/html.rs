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

/// The page's HTML before its data, the data, and the HTML after it.
fn split_page(desk: &Desk) -> (String, Value, String) {
    let html = desk.read(PAGE);
    let opening = r#"id="data">"#;
    let (before, rest) = html.split_at(html.find(opening).unwrap() + opening.len());
    let (data, after) = rest.split_at(rest.find("</script>").unwrap());
    let data = serde_json::from_str(data).unwrap();
    (before.to_owned(), data, after.to_owned())
}

/// Changes the data in the page, to give it cases that would each take a program to produce.
fn edit_data(desk: &Desk, change: impl FnOnce(&mut Value)) {
    let (before, mut data, after) = split_page(desk);
    change(&mut data);
    let data = data.to_string().replace('<', r"\u003c");
    desk.write(PAGE, before + &data + &after);
}

/// The first trial with `verdict` in a report or in a page's data.
fn trial_with<'a>(data: &'a mut Value, verdict: &str) -> &'a mut Value {
    let mut trials = data["trials"].as_array_mut().unwrap().iter_mut();
    trials.find(|trial| trial["verdict"] == verdict).unwrap()
}

fn link(key: &str, id: &Value) -> String {
    format!("#{key}={}", id.as_str().unwrap())
}

fn open_link(browser: &mut Browser, desk: &Desk, fragment: &str) {
    browser.open(&desk.path(PAGE), json!({"fragment": fragment}));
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
    let leaked = desk.report();
    let leaked = leaked
        .trials()
        .into_iter()
        .find(|trial| trial.verdict() == "leaked")
        .unwrap()
        .json["memory"][0]
        .clone();
    let last_point = leaked["points"].as_array().unwrap().last().unwrap()[0].as_u64();
    assert!(leaked["end_us"].as_u64() > last_point, "{leaked}");

    page.click("td [data-verdict=crashed]");
    assert!(page.text("#crash-stack").contains("Backend::load"));
    let lines = page.texts("#trial code");
    let explain = lines
        .iter()
        .find(|line| line.starts_with("faultsweep explain"));
    desk.sh(&format!("cd / && {}", explain.unwrap()))
        .exits(0)
        .says("the weights always fit");
    page.click("td [data-verdict=leaked]");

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

    // The folder is moved, as it is when it is downloaded from CI.
    let folder = "Downloads/it's $HOME #1 (ü) 100%";
    std::fs::create_dir(desk.path("Downloads")).unwrap();
    std::fs::rename(desk.path("faultsweep.out"), desk.path(folder)).unwrap();
    page.open(&desk.path(folder).join("report.html"), json!({}));
    page.click("td [data-verdict=leaked]");
    let log = page.map("#trial a", "link => decodeURIComponent(link.pathname)");
    assert!(
        desk.read(log[0].as_str().unwrap())
            .starts_with("leaked  point:upload")
    );
    page.click(".copy button");
    let copied = page.evaluate("navigator.clipboard.readText()");
    desk.sh(&format!("cd / && {}", copied.as_str().unwrap()))
        .exits(1)
        .says("leaked  point:upload");
}

#[test]
fn command_lines_name_the_folder_that_holds_the_page() {
    let (desk, mut page, mut report) = (Desk::new(), Browser::start(), new_sweep());
    render(&desk, &report);
    let (_, data, _) = split_page(&desk);
    let trial = trial_with(&mut report, "crashed")["id"].as_str().unwrap();
    let cause = data["causes"][0]["id"].as_str().unwrap();
    let words = |line: &str| {
        let script = format!("faultsweep() {{ printf '%s|' \"$@\"; }}; {line}");
        desk.sh(&script).exits(0).stdout
    };
    for name in ["plain", "a 'b' \"c\" `d` $e \\f", "tab\there\u{202e}-%s"] {
        let folder = desk.path(name);
        std::fs::create_dir(&folder).unwrap();
        std::fs::copy(desk.path(PAGE), folder.join("report.html")).unwrap();
        let fragment = format!("#cause={cause}");
        page.open(&folder.join("report.html"), json!({"fragment": fragment}));
        let lines = page.texts(".copy code");
        let out = format!("--out|{}", folder.display());
        assert_eq!(words(&lines[0]), format!("replay|{out}|{trial}|"));
        assert_eq!(words(&lines[1]), format!("explain|{out}|{cause}|"));
        assert!(page.texts(".finding.chosen dd").contains(&lines[1]));
        assert_eq!(page.text(".folder-hint"), "");
    }

    let site = "https://ci.invalid/job/7";
    let served = json!({"servedAs": format!("{site}/report.html")});
    page.open(&desk.path(PAGE), served);
    assert_eq!(
        page.texts(".copy code"),
        ["replay", "explain"].map(|command| format!("faultsweep {command} --out . {trial}"))
    );
    assert!(page.text(".folder-hint").starts_with("Download the folder"));
    assert_eq!(
        page.map("#trial a", "link => link.href"),
        [format!("{site}/trials/{trial}.log")]
    );
}

#[test]
fn reload_and_back_restore_the_whole_view() {
    let desk = Desk::new();
    render(&desk, &new_sweep());
    let mut page = open(&desk);
    let view = |page: &mut Browser| {
        json!({
            "controls": page.map(".filters > *", "control => control.value"),
            "pressed": page.texts("[aria-pressed=true]"),
            "listed": page.texts("#matching, td button, .finding button"),
            "trial": page.text("#trial"),
        })
    };
    let steps: [fn(&mut Browser); 9] = [
        |page| page.click("td [data-verdict=swallowed]"),
        |page| page.select("#order", "plan order"),
        |page| page.select("#mode", "once"),
        |page| page.select("#kind", "new findings"),
        |page| page.select("#fault", "failed"),
        |page| {
            page.click("#search");
            page.press(&["p", "o", "i", "n", "t", "Space", "u"]);
        },
        |page| page.click("#legend [data-verdict=leaked]"),
        |page| page.click("nav button:nth-child(2)"),
        |page| page.click(".finding button"),
    ];
    let mut views = vec![view(&mut page)];
    for step in steps {
        step(&mut page);
        let now = view(&mut page);
        assert_ne!(Some(&now), views.last());
        views.push(now);
    }
    let last = views.pop().unwrap();
    assert_eq!(
        last["controls"],
        json!(["point u", "new findings", "failed", "once", "plan order"])
    );
    assert_eq!(
        page.map("#sibling", "menu => menu.value"),
        ["failed, once, hit 1 of 1: leaked"],
        "a cause leads to a trial that the filters leave"
    );
    page.reload();
    assert_eq!(view(&mut page), last);
    page.go_to("about:blank");
    page.back();
    assert_eq!(view(&mut page), last);
    for earlier in views.iter().rev() {
        page.back();
        assert_eq!(&view(&mut page), earlier);
    }
    page.forward();
    assert_eq!(view(&mut page), views[1]);

    page.go_to("#tab=x&verdicts=hung&kind=constructor&fault=x&mode=x&order=x");
    assert_eq!(view(&mut page), views[0], "unknown choices filter nothing");
}

#[test]
fn a_link_shows_its_finding_or_says_that_there_is_none() {
    let (desk, mut page, report) = (Desk::new(), Browser::start(), large_sweep(60));
    render(&desk, &report);
    let trials = report["trials"].as_array().unwrap();
    // Passes come last in the map, after the rows that are drawn at first.
    let pass = trials.iter().rfind(|trial| trial["verdict"] == "recovered");
    open_link(&mut page, &desk, &link("trial", &pass.unwrap()["id"]));
    assert_eq!(page.text("#trial h2"), "recoveredcharge:staging buffer-59");
    assert!(page.is_in_view("td [aria-current]"));
    assert!(
        !page.is_in_view("td button"),
        "the first row has scrolled away"
    );
    page.go_to(&link("trial", &trials[0]["id"]));
    assert_eq!(page.text("#trial h2"), "crashedcharge:host weight-0");
    assert!(page.is_in_view("td [aria-current]"));

    for key in ["trial", "cause"] {
        page.go_to(&format!("#{key}=0123abc"));
        assert_eq!(
            page.text("#trial"),
            format!("This report has no {key} 0123abc. The link may be for another sweep.")
        );
        assert_eq!(page.text("[aria-current], .chosen"), "");
    }

    edit_data(&desk, |data| {
        let cause = |trial: &Value| {
            let id = &trial["id"];
            json!({"id": id, "verdict": trial["verdict"], "title": id, "example": id, "trials": [id], "rows": []})
        };
        let leaks = trials.iter().filter(|trial| trial["verdict"] == "leaked");
        data["causes"] = leaks.map(cause).collect();
    });
    let fragment = "#cause=a2494d0e1797-40";
    open_link(&mut page, &desk, fragment);
    assert_eq!(page.text(".chosen b"), "a2494d0e1797-40");
    assert_eq!(page.text("#trial h2"), "leakedpoint:upload-40");
    assert!(page.is_in_view(".chosen button"));

    let phone = json!({"fragment": fragment, "viewport": {"width": 400, "height": 800}});
    page.open(&desk.path(PAGE), phone);
    assert!(page.is_in_view("#trial h2"));
}

#[test]
fn filters_and_search_reach_causes_printed_text_and_leaks() {
    let (desk, mut report) = (Desk::new(), new_sweep());
    trial_with(&mut report, "misreported")["output"]["text"] = "Scheduler gave up".into();
    trial_with(&mut report, "leaked")["leaks"][0]["from"] = "grow_cache at cache.c:7".into();
    render(&desk, &report);
    edit_data(&desk, |data| {
        trial_with(data, "crashed")["key_line"] = "GGML_ASSERT(buffer) failed".into();
        data["causes"][1]["title"] = "decode ignores a status".into();
    });
    let mut page = open(&desk);
    for (search, verdict) in [
        ("scheduler GAVE", "misreported"),
        ("cache.c:7", "leaked"),
        ("ggml_assert", "crashed"),
    ] {
        page.fill("#search", search);
        page.click("nav button:nth-child(1)");
        assert_eq!(page.texts("td button"), [format!("{verdict} once")]);
        page.click("nav button:nth-child(2)");
        assert_eq!(page.texts(".finding .tag"), [verdict]);
    }
    page.fill("#search", "ignores a status");
    assert_eq!(page.texts(".finding .tag"), ["swallowed"]);

    page.fill("#search", "");
    page.select("#fault", "failed");
    assert_eq!(page.texts(".finding .tag"), ["swallowed", "leaked"]);
    assert_eq!(page.texts(".finding small"), ["1 of 4 trials"; 2]);
    page.click("#legend [data-verdict=leaked]");
    assert_eq!(page.texts(".finding .tag"), ["leaked"]);
    assert_eq!(page.text("nav [aria-pressed=true]"), "Causes (1 of 4)");
    page.select("#mode", "persistent");
    assert_eq!(
        page.text("#findings .empty"),
        "No cause matches these filters."
    );
    page.click("#findings .clear");
    assert_eq!(page.text("nav [aria-pressed=true]"), "Causes (4)");
}

#[test]
fn a_few_keys_reach_any_replay_line() {
    let desk = Desk::new();
    render(&desk, &large_sweep(60));
    let mut page = open(&desk);
    let copied = |page: &mut Browser| page.evaluate("navigator.clipboard.readText()");
    page.press(&["Tab"]);
    assert!(page.is_in_view("#skip:focus"));
    page.press(&["Enter", "Enter"]);
    assert_eq!(copied(&mut page), page.texts(".copy code")[0]);

    page.reload();
    let tab_to = |page: &mut Browser, selector: &str, most: usize| {
        let reached = (0..most).any(|_| {
            page.press(&["Tab"]);
            !page.texts(&format!("{selector}:focus")).is_empty()
        });
        assert!(reached, "{selector} is more than {most} Tabs away");
    };
    tab_to(&mut page, "td button", 12);
    page.press(&["ArrowDown", "ArrowDown", "ArrowUp", "Enter"]);
    assert_eq!(page.text("#trial h2"), "crashedcharge:host weight-1");
    page.press(&["End", "ArrowLeft", "ArrowRight", "Enter"]);
    assert!(page.is_in_view("tbody tr:last-child [aria-current]:focus"));
    tab_to(&mut page, "#more", 1);
    page.press(&["Enter"]);
    assert!(page.is_in_view("tbody tr:nth-child(201) :focus"));
    page.press(&["Enter"]);
    tab_to(&mut page, "#sibling", 1);
    page.press(&["ArrowDown"]);
    tab_to(&mut page, ".copy button", 1);
    page.press(&["Enter"]);
    assert_eq!(copied(&mut page), page.texts(".copy code")[0]);
    page.reload();
    assert_eq!(page.texts("tbody tr").len(), 300);

    page.click("nav button:nth-child(2)");
    tab_to(&mut page, ".finding button", 5);
    page.press(&["Home", "ArrowDown", "Enter"]);
    assert!(page.text("#trial .cause").starts_with("Cause 2: "));
    tab_to(&mut page, ".copy button", 2);
}

#[test]
fn a_trial_shows_its_key_line_stacks_marks_and_faults() {
    let (desk, mut page) = (Desk::new(), Browser::start());
    render(&desk, &new_sweep());
    let key_line = format!("GGML_ASSERT({}) failed {MARKUP}", "a && b || ".repeat(40));
    let frames = |symbol: &str| json!([{"module": "libggml.so", "offset": "0x10", "symbol": symbol, "file": "ggml.c", "line": 7}]);
    edit_data(&desk, |data| {
        let noise = "loading a tensor\n".repeat(12);
        data["baseline"]["output"]["result"] = format!("{noise}right\n{noise}").into();
        let crashed = trial_with(data, "crashed");
        crashed["output"]["text"] = format!("{noise}{key_line}\n{noise}").into();
        crashed["key_line"] = key_line.as_str().into();
        crashed["exception"] = "vk::OutOfDeviceMemoryError".into();
        crashed["crash_frames"] = frames("ggml_abort");
        crashed["throw_frames"] = frames(MARKUP);
        let first = json!({"site": crashed["site"], "fault": "failed", "mode": "once", "hit": 1});
        let hung = trial_with(data, "misreported");
        hung["verdict"] = "hung".into();
        hung["key_line"] = "waiting for the fence".into();
        hung["crash_frames"] = frames("wait_for_fence");
        let site = hung["site"].clone();
        hung["faults"] =
            json!([first, {"site": site, "fault": "out_of_memory", "mode": "once", "hit": 1}]);
        each(&mut data["sites"], |its| {
            its["hits"] = u8::from(its["id"] != site).into()
        });
        trial_with(data, "swallowed")["output"]["result"] = format!("{noise}wrong\n{noise}").into();
        trial_with(data, "recovered")["marks"] = json!(["gave_up_device", "replaced_worker"]);
        trial_with(data, "leaked")["marks"] = json!(["damaged_state"]);
        data["causes"][0]["title"] = MARKUP.into();
        data["causes"][0]["rows"] = json!([["printed", key_line], ["next", "Catch it there."]]);
    });
    let tall = json!({"viewport": {"width": 1440, "height": 2400}});
    page.open(&desk.path(PAGE), tall);
    assert_eq!(page.text(".key-line"), key_line);
    assert_eq!(page.text(".printed mark"), key_line);
    assert!(page.is_in_view(".printed mark"));
    assert!(
        page.text("#trial dl")
            .contains("vk::OutOfDeviceMemoryError")
    );
    assert!(page.text("#crash-stack h3").starts_with("Where it crashed"));
    assert_eq!(page.text("#crash-stack li"), "ggml_abortggml.c:7");
    assert_eq!(page.text("#throw-stack code"), MARKUP);
    assert_eq!(
        page.texts(".cause p"),
        [&format!("Cause 1: {MARKUP}"), "Next: Catch it there."]
    );

    page.click("td:nth-child(3) [data-verdict=swallowed]");
    assert_eq!(page.texts(".result mark"), ["right", "wrong"]);
    assert!(page.is_in_view(".outputs > :nth-child(2) mark"));
    assert_eq!(page.text("#crash-stack, #throw-stack"), "");
    let others = page.map("#same-cause option", "option => option.value");
    let mut others = others.iter().map(|label| label.as_str().unwrap());
    let other = others.find(|label| label.contains(" of 4: point:graph_compute, failed, once"));
    page.select("#same-cause", other.unwrap());
    assert_eq!(
        page.map("#sibling", "menu => menu.value"),
        ["failed, once, hit 1 of 1: swallowed"]
    );

    page.click("td [data-verdict=hung]");
    assert_eq!(
        page.text(".printed"),
        "waiting for the fence\nerror: refused: no room in the pool for 5 tokens",
        "a key line that the excerpt lacks is put in front of it"
    );
    assert!(page.text("#crash-stack h3").contains("was stuck"));
    assert_eq!(
        page.texts("#trial dd")[0],
        "1. charge:host weight: failed, once, hit 1 of 1\n2. charge:transient arena: out_of_memory, once, hit 1"
    );
    assert_eq!(
        page.text("#sibling"),
        "out_of_memory, once, hit 1, after failed at charge:host weight: hung"
    );
    assert!(page.text("#first-fault-stack .own").contains("load"));
    assert!(page.texts("tbody th")[0].contains("On an error path: "));

    page.select("#kind", "gave up the device");
    assert_eq!(
        page.texts("td button"),
        ["recovered once gave up the device replaced a worker"]
    );
    page.click("td button");
    let marks = page.texts(".callout.mark");
    assert!(marks[0].contains("went on without it") && marks[1].contains("A worker process"));
    page.select("#kind", "damaged later runs");
    page.click("td button");
    assert!(page.text(".callout.mark").contains("--reset"));

    page.go_to("#tab=causes");
    assert_eq!(page.text(".finding:first-child b"), MARKUP);
    assert_eq!(page.texts(".finding:first-child dt"), ["printed", "next"]);
    assert_eq!(page.texts(".finding:first-child dd")[0], key_line);
}

#[test]
fn a_memory_line_stops_where_its_process_ended() {
    let (desk, mut page) = (Desk::new(), Browser::start());
    render(&desk, &new_sweep());
    // Each run first allocates at 1 ms. The baseline last frees at 5 ms, and ends at 9 ms.
    for (end_us, shares) in [
        (json!(3_000), [100, 25]),
        (json!(17_000), [50, 100]),
        (Value::Null, [100, 10]),
    ] {
        edit_data(&desk, |data| {
            data["baseline"]["memory"] =
                json!([{"api": "cuda", "points": [[1_000, 64], [5_000, 0]], "end_us": 9_000}]);
            trial_with(data, "crashed")["memory"] =
                json!([{"api": "cuda", "points": [[1_000, 32], [1_800, 64]], "end_us": end_us}]);
        });
        page.open(&desk.path(PAGE), json!({}));
        let share_of_axis = "path => Math.round(100 * path.getBBox().width / document.querySelector('.grid').getBBox().width)";
        assert_eq!(page.map(".memory path:not(.grid)", share_of_axis), shares);
    }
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

    page.go_to("#");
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
    desk.sh(&format!("cd / && {replay}"))
        .exits(1)
        .says("crashed  under a limit of 0 bytes");

    let linked = json!({"fragment": "#band-2", "viewport": {"width": 1440, "height": 400}});
    page.open(&desk.path(PAGE), linked);
    assert!(page.is_in_view("#band-2:target h2"));

    // To the nearest, the first two limits are 1.514 MiB: below one working band, and above the other.
    for (limit, last_working, shown) in [
        (1_587_700, 2_000_000, "1.515 MiB"),
        (1_587_232, 1_587_400, "1.5138 MiB"),
        (1_073_741_825, 1_073_741_825, "1073741825 B"),
    ] {
        let band = |from: u64, to: u64, verdict| json!({"from": from, "to": to, "verdict": verdict, "detail": "", "refusal": null, "log": ""});
        edit_data(&desk, |data| {
            data["smallest_limit"] = limit.into();
            data["bands"] = json!([
                band(0, limit - 1, "crashed"),
                band(limit, last_working, "recovered"),
                band(last_working + 1, 1 << 31, "crashed"),
            ]);
        });
        page.reload();
        let sentence = page.text("#smallest");
        assert!(sentence.contains(&format!("({shown})")), "{sentence}");
        assert_eq!(page.texts("#bands a text:last-child")[1], shown);
        let bytes = faultsweep_ledger::parse_size(shown).unwrap();
        assert!((limit..=last_working).contains(&bytes), "{bytes}");
    }

    page.open(&desk.path("early.html"), json!({}));
    assert_eq!(page.text("h1"), "Incomplete: 1 band with a finding so far");
    assert_eq!(page.texts("#bands .extent"), ["256 KiB wide"]);
}
