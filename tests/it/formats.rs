//! The stored formats: their schemas, the samples that every version must open, and their versions.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::common::Workdir;
use crate::common::fixtures::{compile, root};
use crate::reports::{each, known_sweep, new_sweep, read, sample_path, store_in};
use serde_json::{Value, json};

/// Each format's schema and sample.
const FORMATS: [(&str, &str); 6] = [
    ("report", "report.json"),
    ("journal", "journal.jsonl"),
    ("squeeze", "squeeze.json"),
    ("event", "events.jsonl"),
    ("known", "known.toml"),
    ("classification", "classify.jsonl"),
];

/// With `closed` keys, one that the schema does not describe is a violation too.
fn violations(schema: &str, file: &Path, keys: &str) -> Value {
    let schema = root().join(format!("schemas/{schema}.schema.json"));
    read("violations", &[&schema, file, Path::new(keys)])
}

/// The documents of a JSON or JSON Lines file.
pub fn documents(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    serde_json::Deserializer::from_str(&text)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

/// Asserts that `now` has all that `then` has. It may have more keys.
#[track_caller]
pub fn assert_keeps(then: &Value, now: &Value, at: &str) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, value) in then {
                let kept = now.get(key).unwrap_or_else(|| panic!("{at}.{key} is lost"));
                assert_keeps(value, kept, &format!("{at}.{key}"));
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter()
                .zip(now)
                .for_each(|(then, now)| assert_keeps(then, now, &format!("{at}[]")));
        }
        _ => assert_eq!(then, now, "at {at}"),
    }
}

/// Every key of these documents, with those of the objects around it.
fn keys(value: &Value, at: &str) -> BTreeSet<String> {
    match value {
        Value::Object(object) => object
            .iter()
            .flat_map(|(key, value)| keys(value, &format!("{at}.{key}")))
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| keys(item, at)).collect(),
        _ => [at.to_owned()].into(),
    }
}

#[test]
fn the_schemas_describe_all_that_the_command_writes() {
    let workdir = Workdir::with_lavapipe().env(
        "ALLOCATE",
        compile("reports/allocate.c", "allocate", &["-lvulkan"]),
    );
    // A sweep removes its journal as it goes, so the program points it at a file that stays.
    let script = r#"
        faultsweep -- sh -c 'ln -sf ../journal.jsonl faultsweep.out/; exec faultsweep demo-backend'
        faultsweep known known.toml && faultsweep report --known known.toml && cp faultsweep.out/report.json .
        faultsweep --out shard --shard 0/1 --only vkAllocateMemory --modes once --hits all --timeout 60 \
            --nmse 0.1 --stdin known.toml -- "$ALLOCATE" "$(printf '\377')"
        faultsweep --out deep --depth 2 --reset true --expect failed=exit:1 -- faultsweep demo-backend
        faultsweep diff --json shard deep > diff.json
        faultsweep squeeze -- faultsweep demo-backend; cp faultsweep.out/squeeze.json .
        faultsweep run --events events.jsonl --fault point:upload=failed,nth=1 -- sh -c \
            '"$ALLOCATE"; GGML_POOL_LIMIT_MB=0.4 faultsweep demo-backend'
        echo 'refused: no room in the pool' | faultsweep classify --json - /dev/null events.jsonl > classify.jsonl
    "#;
    workdir.sh(script).exits(0);
    for (schema, file) in FORMATS.into_iter().chain([
        ("report", "shard/report.json"),
        ("report", "deep/report.json"),
        ("diff", "diff.json"),
    ]) {
        assert_eq!(
            violations(schema, &workdir.path(file), "closed"),
            json!([]),
            "{file}"
        );
    }
    let events = documents(&workdir.path("events.jsonl"));
    let kinds: BTreeSet<_> = events
        .iter()
        .map(|event| event["event"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        kinds,
        crate::common::set(["call", "charge", "fault", "refusal", "release"])
    );

    // Other programs read these, so no key of a sample may go.
    for (_, file) in FORMATS.iter().filter(|(_, file)| file.contains(".json")) {
        let [then, now] =
            [sample_path(file), workdir.path(file)].map(|path| keys(&documents(&path).into(), ""));
        let lost: Vec<_> = then.difference(&now).collect();
        // This sweep has no stale entry to show.
        assert!(
            lost.iter().all(|key| *key == ".stale_known"),
            "{file} has lost {lost:?}"
        );
    }
}

#[test]
fn each_schema_accepts_its_sample_and_refuses_a_wrong_one() {
    let wrongs = [
        ("\"crashed\"", "\"burnt\""),
        ("\"flaky\":false", "\"flaky\":0"),
        ("\"bands\"", "\"stripes\""),
        ("\"token\"", "\"word\""),
        ("reason =", "raeson ="),
        ("\"alloc_failed\"", "-2"),
    ];
    let workdir = Workdir::new();
    for ((schema, file), (right, wrong)) in FORMATS.into_iter().zip(wrongs) {
        assert_eq!(
            violations(schema, &sample_path(file), "open"),
            json!([]),
            "{file}"
        );
        let spoilt = workdir.write(
            file,
            fs::read_to_string(sample_path(file))
                .unwrap()
                .replace(right, wrong),
        );
        assert_ne!(violations(schema, &spoilt, "open"), json!([]), "{file}");
    }
}

#[test]
fn the_samples_open_whole() {
    let (workdir, sample) = (Workdir::new(), known_sweep());
    store_in(&workdir, "faultsweep.out", &sample);
    workdir.sh("faultsweep report").exits(0);
    assert_keeps(&sample, &workdir.report().0, "report");

    // The journal and the known file are of the same sweep, so together they make it up again.
    let mut started = new_sweep();
    started["trials"] = json!([]);
    store_in(&workdir, "faultsweep.out", &started);
    fs::copy(
        sample_path("journal.jsonl"),
        workdir.path("faultsweep.out/journal.jsonl"),
    )
    .unwrap();
    fs::copy(sample_path("known.toml"), workdir.path("known.toml")).unwrap();
    workdir.sh("faultsweep report --known known.toml").exits(0);
    assert_keeps(&sample, &workdir.report().0, "journal");

    let squeeze = documents(&sample_path("squeeze.json")).remove(0);
    let opened = faultsweep_sweep::report::Folder::read_squeeze(&sample_path("")).unwrap();
    assert_keeps(&squeeze, &json!(opened), "squeeze");
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let workdir = Workdir::new();
    let newer = json!({"format": 2, "trials": "of another shape"});
    store_in(&workdir, "newer", &newer);
    store_in(&workdir, "faultsweep.out", &known_sweep());
    workdir.write("newer/squeeze.json", newer.to_string());
    let known = "format = 2\n[[known]]\nlater_key = 1\n";
    workdir.write("newer.toml", known);
    let commands = [
        ("report --out newer", "newer/report.json"),
        ("known --out newer", "newer/report.json"),
        ("replay --out newer limit-0", "newer/squeeze.json"),
        ("merge newer --out merged", "newer/report.json"),
        ("report --known newer.toml", "newer.toml"),
        ("known newer.toml", "newer.toml"),
        (
            "merge faultsweep.out --out merged --known newer.toml",
            "newer.toml",
        ),
        (
            "--known newer.toml -- faultsweep demo-backend",
            "newer.toml",
        ),
    ];
    for (command, file) in commands {
        let refusal = format!(
            "{file}: it has format 2, but this faultsweep reads up to format 1; use a newer faultsweep"
        );
        workdir
            .sh(&format!("faultsweep {command}"))
            .exits(2)
            .says(&refusal);
    }
    assert_eq!(workdir.json("newer/report.json"), newer);
    assert_eq!(workdir.read("newer.toml"), known);
}

#[test]
fn unknown_json_keys_are_accepted() {
    fn add_keys(value: &mut Value) {
        match value {
            Value::Array(_) => each(value, add_keys),
            Value::Object(object) => {
                // The keys of the summary are verdicts.
                object
                    .iter_mut()
                    .filter(|(key, _)| *key != "summary")
                    .for_each(|(_, value)| add_keys(value));
                object.insert("from_a_later_version".to_owned(), json!({"any": ["shape"]}));
            }
            _ => {}
        }
    }
    let (workdir, mut report) = (Workdir::new(), new_sweep());
    report["shard"] = json!({"index": 0, "count": 1});
    add_keys(&mut report);
    let journalled = report["trials"].as_array_mut().unwrap().remove(0);
    store_in(&workdir, "later", &report);
    let journal = workdir.write("later/journal.jsonl", journalled.to_string());
    assert_eq!(
        violations("report", &workdir.path("later/report.json"), "open"),
        json!([])
    );
    assert_eq!(violations("journal", &journal, "open"), json!([]));
    assert_ne!(violations("journal", &journal, "closed"), json!([]));

    workdir
        .sh("faultsweep known known.toml --out later")
        .exits(0)
        .says("10 entries added");
    workdir
        .sh("faultsweep merge later --known known.toml")
        .exits(0)
        .says("16 trials at 5 sites");
    workdir
        .sh("faultsweep report --out later")
        .exits(1)
        .says("16 trials at 5 sites");
}
