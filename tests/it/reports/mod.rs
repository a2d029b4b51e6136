//! What the tests of the report files share: stored sweeps to edit, and parsers that are not ours.

pub mod browser;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::common::fixtures::{python_with, root, source};
use crate::common::{Ran, Workdir};

/// Text that means something in HTML, XML, Markdown, a workflow command or our own template.
pub const MARKUP: &str =
    "</script><!--<script><img src=x onerror=alert(1)></pre>\"'&lt;]]>%0A,::@@data@@";
/// The same, on lines of its own, with characters that XML or a terminal cannot take.
pub const CONTROLS: &str =
    "\n\n::error::x\n\n# h **b** [l](y) ```\r\0\x07\x1b]0;\u{85}\u{202e}\u{ffff}.";

pub fn sample_path(name: &str) -> PathBuf {
    root().join("tests/samples/v1").join(name)
}

/// A sweep of the reference back end: 16 trials at 5 sites, whose 10 findings are all known.
pub fn known_sweep() -> Value {
    serde_json::from_slice(&fs::read(sample_path("report.json")).unwrap()).unwrap()
}

/// The same sweep as it is with no known file.
pub fn new_sweep() -> Value {
    let mut report = known_sweep();
    report["stale_known"] = Value::Array(Vec::new());
    each(&mut report["trials"], |trial| trial["known"] = Value::Null);
    report
}

/// A sweep with `copies` of each site and its trials, which differ in their labels.
pub fn large_sweep(copies: usize) -> Value {
    let mut report = new_sweep();
    for (list, keys) in [("sites", ["id", "label"]), ("trials", ["id", "site"])] {
        let originals = report[list].as_array().unwrap().clone();
        let copy = |number: usize, mut item: Value| {
            for key in keys {
                item[key] = format!("{}-{number}", item[key].as_str().unwrap()).into();
            }
            if let Some(line) = item["line"].as_u64() {
                item["line"] = (line + 1000 * number as u64).into();
            }
            item
        };
        let all = (0..copies)
            .flat_map(|number| originals.iter().map(move |item| copy(number, item.clone())));
        report[list] = all.collect();
    }
    report
}

/// A sweep with [`MARKUP`] and [`CONTROLS`] after each text that a hand could change.
pub fn hostile_sweep() -> Value {
    fn spoil(value: &mut Value) {
        const FIXED: [&str; 4] = ["verdict", "mode", "class", "options"];
        match value {
            Value::String(text) => *text += &format!("{MARKUP}{CONTROLS}"),
            Value::Array(items) => items.iter_mut().for_each(spoil),
            Value::Object(keys) => {
                let free = keys
                    .iter_mut()
                    .filter(|(key, _)| !FIXED.contains(&key.as_str()));
                free.for_each(|(_, value)| spoil(value));
            }
            _ => {}
        }
    }
    let mut report = new_sweep();
    report["trials"][3]["known"] = "reason".into();
    report["stale_known"] = ["entry"].into();
    report["unreached_points"] = ["point"].into();
    spoil(&mut report);
    report
}

/// Sweeps a program whose arguments and last words are markup and bytes that are not UTF-8.
pub fn sweep_a_hostile_program(workdir: &Workdir) -> Ran {
    workdir.write(
        "words",
        [b"error: \xff", MARKUP.as_bytes(), b"\x07\0\n"].concat(),
    );
    let script = "faultsweep demo-backend 2>/dev/null || { cat words >&2; exit 1; }";
    workdir
        .sh(&format!(
            r#"faultsweep --only 'transient*' -- sh -c '{script}' "$(printf '<i>\377')""#
        ))
        .exits(1)
}

pub fn each(list: &mut Value, change: impl FnMut(&mut Value)) {
    list.as_array_mut().unwrap().iter_mut().for_each(change);
}

/// Puts `report` into the output folder `name`.
pub fn store_in(workdir: &Workdir, name: &str, report: &Value) {
    fs::create_dir_all(workdir.path(name)).unwrap();
    workdir.write(&format!("{name}/report.json"), report.to_string());
}

/// Has the command write the files of `report` into the default folder.
pub fn render(workdir: &Workdir, report: &Value) -> Ran {
    store_in(workdir, "faultsweep.out", report);
    workdir
        .sh("faultsweep report")
        .says("report: faultsweep.out/report.html")
}

pub fn python() -> PathBuf {
    python_with(
        "reports",
        &["cmarkgfm", "jsonschema", "pyyaml", "xmlschema"],
    )
    .join("bin/python")
}

/// What the function `reader` of `read.py` makes of `arguments`.
pub fn read(reader: &str, arguments: &[&Path]) -> Value {
    let mut command = Command::new(python());
    command
        .args([source("reports/read.py").as_os_str(), OsStr::new(reader)])
        .args(arguments);
    serde_json::from_str(&Ran::of(&mut command).exits(0).stdout).unwrap()
}
