//! What the page shows of one trial, and of thousands.

use super::*;

#[test]
fn a_trial_shows_its_key_line_stacks_marks_and_faults() {
    let (workdir, mut page) = (Workdir::new(), Browser::start());
    render(&workdir, &new_sweep());
    let key_line = format!("GGML_ASSERT({}) failed {MARKUP}", "a && b || ".repeat(40));
    let frames = |symbol: &str| json!([{"module": "libggml.so", "offset": "0x10", "symbol": symbol, "file": "ggml.c", "line": 7}]);
    edit_data(&workdir, |data| {
        let noise = "loading a tensor\n".repeat(12);
        data["baseline"]["output"]["result"] = format!("{noise}right\n{noise}").into();
        let crashed = trial_with(data, "crashed");
        crashed["output"]["text"] = format!("{noise}{key_line}\n{noise}").into();
        crashed["key_line"] = key_line.as_str().into();
        crashed["exception"] = "vk::OutOfDeviceMemoryError".into();
        crashed["crash_frames"] = frames("ggml_abort");
        crashed["throw_frames"] = frames(MARKUP);
        crashed["trail"] = json!([{"function": "llama_decode", "returned": -2}]);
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
    page.open(&workdir.path(PAGE), tall);
    assert_eq!(page.text(".key-line"), key_line);
    assert_eq!(page.text(".trail"), "llama_decode returned -2");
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
    let (workdir, mut page) = (Workdir::new(), Browser::start());
    render(&workdir, &new_sweep());
    // Each run first allocates at 1 ms. The baseline last frees at 5 ms, and ends at 9 ms.
    for (end_us, shares) in [
        (json!(3_000), [100, 25]),
        (json!(17_000), [50, 100]),
        (Value::Null, [100, 10]),
    ] {
        edit_data(&workdir, |data| {
            data["baseline"]["memory"] =
                json!([{"api": "cuda", "points": [[1_000, 64], [5_000, 0]], "end_us": 9_000}]);
            trial_with(data, "crashed")["memory"] =
                json!([{"api": "cuda", "points": [[1_000, 32], [1_800, 64]], "end_us": end_us}]);
        });
        page.open(&workdir.path(PAGE), json!({}));
        let share_of_axis = "path => Math.round(100 * path.getBBox().width / document.querySelector('.grid').getBBox().width)";
        assert_eq!(page.map(".memory path:not(.grid)", share_of_axis), shares);
    }
}

#[test]
fn filters_narrow_five_thousand_trials() {
    let workdir = Workdir::new();
    let mut report = large_sweep(313);
    each(&mut report["sites"], |site| {
        site["frames"].as_array_mut().unwrap().truncate(3)
    });
    render(&workdir, &report);
    let mut page = open(&workdir);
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
