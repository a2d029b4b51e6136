//! Whether the page is honest and legible at a glance, whatever text it holds.

use super::*;

#[test]
fn only_a_finished_and_checked_sweep_looks_passed() {
    let (workdir, mut page) = (Workdir::new(), Browser::start());
    let standing = |page: &mut Browser| {
        let tone = page.map("header", "header => header.dataset.tone");
        format!("{}: {}", tone[0].as_str().unwrap(), page.text("h1"))
    };
    let mut report = known_sweep();
    report["trials"][1]["flaky"] = true.into();
    report["trials"][1]["attempts"] = 3.into();
    show(&mut page, &workdir, &report);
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
    show(&mut page, &workdir, &report);
    assert_eq!(standing(&mut page), "passed: Every trial passed");
    report["trials"][0]["verdict"] = "unchecked".into();
    show(&mut page, &workdir, &report);
    assert_eq!(
        standing(&mut page),
        "neutral: No findings, but some results are unchecked"
    );
    report["complete"] = false.into();
    show(&mut page, &workdir, &report);
    assert_eq!(
        standing(&mut page),
        "incomplete: Incomplete: 0 new findings so far"
    );
    assert_eq!(page.texts("td.muted"), ["not run"; 4]);

    let least = json!({"format": 1, "command": [], "complete": true, "summary": {}, "sites": [], "trials": []});
    show(&mut page, &workdir, &least);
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
    let (workdir, mut page, mut report) = (Workdir::new(), Browser::start(), new_sweep());
    let mut verdicts = faultsweep_sweep::Verdict::ALL.iter().cycle();
    each(&mut report["trials"], |trial| {
        trial["verdict"] = json!(verdicts.next())
    });
    render(&workdir, &report);
    let mut colours = BTreeSet::new();
    for scheme in ["light", "dark"] {
        page.open(
            &workdir.path(PAGE),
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

    page.open(&workdir.path(PAGE), json!({"javaScriptEnabled": false}));
    assert!(page.text("pre").contains("\n16 trials at 5 sites: 2 hung"));
}

#[test]
fn hostile_text_stays_text() {
    let (workdir, mut page) = (Workdir::new(), Browser::start());
    let no_foreign_elements = |page: &mut Browser| {
        assert_eq!(
            page.map("img, script", "element => element.tagName"),
            ["SCRIPT", "SCRIPT"]
        );
    };
    show(&mut page, &workdir, &hostile_sweep());
    page.click("td [data-verdict=leaked]");
    for selector in [
        ".top", "#notes", "thead", "tbody", ".story", "dl", ".outputs", ".stack", ".memory",
        ".copy",
    ] {
        let text = page.text(selector);
        // The command and the replay line quote it for a shell.
        let expected = match selector {
            ".top" => "<script><img src=x onerror=alert(1)>",
            ".copy" => r"\074/script\076",
            _ => MARKUP,
        };
        assert!(text.contains(expected), "{selector}: {text}");
        assert!(
            !text.contains(['\0', '\x07', '\x1b', '\r', '\u{85}', '\u{202e}']),
            "{selector}: {text:?}"
        );
    }
    assert_eq!(page.map("a", "link => link.href"), [""; 0]);
    no_foreign_elements(&mut page);
    page.open(&workdir.path(PAGE), json!({"javaScriptEnabled": false}));
    assert!(page.text("pre").contains(MARKUP));
    no_foreign_elements(&mut page);

    let mut report = new_sweep();
    report["trials"][0]["id"] = "../../secret".into();
    show(&mut page, &workdir, &report);
    assert!(page.text("dl").contains("trials/../../secret.log"));
    assert_eq!(page.map("a", "link => link.href"), [""; 0]);

    reports::sweep_a_hostile_program(&workdir);
    page.open(&workdir.path(PAGE), json!({}));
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
    let workdir = Workdir::with_lavapipe();
    let keep_first_page = format!("[ -e early.html ] || cp {PAGE} early.html 2>/dev/null");
    workdir.write(
        "job",
        format!("{keep_first_page}; faultsweep demo-backend && {program}"),
    );
    workdir
        .sh("faultsweep squeeze -- sh job '</script>'")
        .exits(1);
    let mut page = open(&workdir);
    let bands = workdir.json("faultsweep.out/squeeze.json")["bands"].take();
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
    workdir
        .sh(&format!("cd / && {replay}"))
        .exits(1)
        .says("crashed  under a limit of 0 bytes");

    let linked = json!({"fragment": "#band-2", "viewport": {"width": 1440, "height": 400}});
    page.open(&workdir.path(PAGE), linked);
    assert!(page.is_in_view("#band-2:target h2"));

    // To the nearest, the first two limits are 1.514 MiB: below one working band, and above the other.
    for (limit, last_working, shown) in [
        (1_587_700, 2_000_000, "1.515 MiB"),
        (1_587_232, 1_587_400, "1.5138 MiB"),
        (1_073_741_825, 1_073_741_825, "1073741825 B"),
    ] {
        let band = |from: u64, to: u64, verdict| json!({"from": from, "to": to, "verdict": verdict, "detail": "", "refusal": null, "log": ""});
        edit_data(&workdir, |data| {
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

    page.open(&workdir.path("early.html"), json!({}));
    assert_eq!(page.text("h1"), "Incomplete: 1 band with a finding so far");
    assert_eq!(page.texts("#bands .extent"), ["256 KiB wide"]);
}
