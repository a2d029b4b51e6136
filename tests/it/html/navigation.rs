//! Moving around the page: by the map, the address, filters and the keyboard.

use super::*;

#[test]
fn a_sweep_is_a_map_that_leads_to_each_trial() {
    let workdir = Workdir::new();
    workdir.sh("faultsweep demo").exits(0);
    let mut page = open(&workdir);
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
    let leaked = workdir.report();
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
    workdir
        .sh(&format!("cd / && {}", explain.unwrap()))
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
    std::fs::create_dir(workdir.path("Downloads")).unwrap();
    std::fs::rename(workdir.path("faultsweep.out"), workdir.path(folder)).unwrap();
    page.open(&workdir.path(folder).join("report.html"), json!({}));
    page.click("td [data-verdict=leaked]");
    let log = page.map("#trial a", "link => decodeURIComponent(link.pathname)");
    assert!(
        workdir
            .read(log[0].as_str().unwrap())
            .starts_with("leaked  point:upload")
    );
    page.click(".copy button");
    let copied = page.evaluate("navigator.clipboard.readText()");
    workdir
        .sh(&format!("cd / && {}", copied.as_str().unwrap()))
        .exits(1)
        .says("leaked  point:upload");
}

#[test]
fn command_lines_name_the_folder_that_holds_the_page() {
    let (workdir, mut page, mut report) = (Workdir::new(), Browser::start(), new_sweep());
    render(&workdir, &report);
    let (_, data, _) = split_page(&workdir);
    let trial = trial_with(&mut report, "crashed")["id"].as_str().unwrap();
    let cause = data["causes"][0]["id"].as_str().unwrap();
    let words = |line: &str| {
        let script = format!("faultsweep() {{ printf '%s|' \"$@\"; }}; {line}");
        workdir.sh(&script).exits(0).stdout
    };
    for name in ["plain", "a 'b' \"c\" `d` $e \\f", "tab\there\u{202e}-%s"] {
        let folder = workdir.path(name);
        std::fs::create_dir(&folder).unwrap();
        std::fs::copy(workdir.path(PAGE), folder.join("report.html")).unwrap();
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
    page.open(&workdir.path(PAGE), served);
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
    let workdir = Workdir::new();
    render(&workdir, &new_sweep());
    let mut page = open(&workdir);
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
    let (workdir, mut page, report) = (Workdir::new(), Browser::start(), large_sweep(60));
    render(&workdir, &report);
    let trials = report["trials"].as_array().unwrap();
    // Passes come last in the map, after the rows that are drawn at first.
    let pass = trials.iter().rfind(|trial| trial["verdict"] == "recovered");
    open_link(&mut page, &workdir, &link("trial", &pass.unwrap()["id"]));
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

    edit_data(&workdir, |data| {
        let cause = |trial: &Value| {
            let id = &trial["id"];
            json!({"id": id, "verdict": trial["verdict"], "title": id, "example": id, "trials": [id], "rows": []})
        };
        let leaks = trials.iter().filter(|trial| trial["verdict"] == "leaked");
        data["causes"] = leaks.map(cause).collect();
    });
    let fragment = "#cause=a2494d0e1797-40";
    open_link(&mut page, &workdir, fragment);
    assert_eq!(page.text(".chosen b"), "a2494d0e1797-40");
    assert_eq!(page.text("#trial h2"), "leakedpoint:upload-40");
    assert!(page.is_in_view(".chosen button"));

    let phone = json!({"fragment": fragment, "viewport": {"width": 400, "height": 800}});
    page.open(&workdir.path(PAGE), phone);
    assert!(page.is_in_view("#trial h2"));
}

#[test]
fn filters_and_search_reach_causes_printed_text_and_leaks() {
    let (workdir, mut report) = (Workdir::new(), new_sweep());
    trial_with(&mut report, "misreported")["output"]["text"] = "Scheduler gave up".into();
    trial_with(&mut report, "leaked")["leaks"][0]["from"] = "grow_cache at cache.c:7".into();
    render(&workdir, &report);
    edit_data(&workdir, |data| {
        trial_with(data, "crashed")["key_line"] = "GGML_ASSERT(buffer) failed".into();
        data["causes"][1]["title"] = "decode ignores a status".into();
    });
    let mut page = open(&workdir);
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
    let workdir = Workdir::new();
    render(&workdir, &large_sweep(60));
    let mut page = open(&workdir);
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
