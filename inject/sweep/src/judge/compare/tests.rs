use super::*;
use crate::model::json::holds_error;

fn differ(options: &Options, expected: &str, actual: &str) -> Option<Difference> {
    differ_after(options, [expected; 2], actual)
}

/// How `actual` differs from the results of two baselines.
fn differ_after(options: &Options, baselines: [&str; 2], actual: &str) -> Option<Difference> {
    let (expected, baselines) = (
        baselines[0],
        baselines.map(|text| Captured::from(text.as_bytes())),
    );
    let comparer = Comparer::new(options).unwrap().trained_on(baselines.iter());
    let [expected, actual] =
        [expected, actual].map(|text| comparer.normalise(&text.as_bytes().into()));
    comparer.compare(&expected, &actual)
}

fn within(tolerance: f64) -> Options {
    Options {
        nmse: Some(tolerance),
        ..Options::default()
    }
}

#[test]
fn json_compares_by_value_without_its_volatile_keys() {
    for (a, b) in [
        (
            r#"{"id":1,"p":[-Infinity],"t":"a \" NaN"}"#,
            r#"{"id":2,"t":"a \" NaN","p":[-Infinity]}"#,
        ),
        (r#"{"a":1,"b":[2.0]}"#, "{ \"b\": [2],\r\n \"a\": 1 }"),
        (
            r#"{"id":"x","created":1,"t":"hi","load_duration":5}"#,
            r#"{"id":"y","created":2,"t":"hi","load_duration":6}"#,
        ),
        (
            r#"{"u":{"cached_tokens":0,"n":1}}"#,
            r#"{"u":{"cached_tokens":4,"n":1}}"#,
        ),
        (
            "{\"t\":1,\"created_at\":1}\n{\"t\":2}\n",
            "{\"t\":1,\"created_at\":2}\n\n{\"t\":2}",
        ),
        (
            "data: {\"t\":1,\"id\":1}\n\ndata: [DONE]\n\n",
            ": ping\r\ndata:{\"id\":2,\"t\":1}\r\n\r\ndata: [DONE]\r\n",
        ),
    ] {
        assert_eq!(differ_after(&Options::default(), [a, b], b), None, "{a}");
    }
}

#[test]
fn a_key_on_which_the_baselines_agree_counts_unless_it_is_a_time() {
    for (a, b, counts) in [
        (r#"{"id":281}"#, r#"{"id":0}"#, true),
        (r#"{"audio_duration":2.5}"#, r#"{"audio_duration":0}"#, true),
        (r#"{"created":3}"#, r#"{"created":0}"#, true),
        (
            r#"{"created":1790000000,"t":1}"#,
            r#"{"created":1790000002,"t":1}"#,
            false,
        ),
        (
            r#"{"created_at":"2026-01-01T10:00","t":1}"#,
            r#"{"created_at":"2026-01-01T10:01","t":1}"#,
            false,
        ),
    ] {
        assert_eq!(differ(&Options::default(), a, b).is_some(), counts, "{a}");
    }
}

#[test]
fn rounding_passes_a_tolerance_however_the_numbers_are_written() {
    for (a, b) in [
        (
            "size 3891.24 v 0.75,2,1.2e-06,-1.25",
            "size 3891.24 v 0.750002,1.99999,-3.1e-06,-1.25001",
        ),
        (
            "Abstand 0,482913\nAbstand 0,730551",
            "Abstand 0,482914\nAbstand 0,730549",
        ),
        (
            "mean 0.75 residual 0.0000012",
            "mean 0.75 residual -0.0000031",
        ),
        ("best 0.979 other 0.021", "best 0.978 other 0.022"),
        ("sum 16777216", "sum 16777218"),
    ] {
        assert_eq!(differ(&within(1e-4), a, b), None, "{a}");
    }
}

#[test]
fn a_large_number_beside_a_wrong_one_does_not_hide_it() {
    for (a, b) in [
        (
            "size 3891.24 MiB\nvector 0.4 0.1",
            "size 3891.24 MiB\nvector 0.0 0.0",
        ),
        ("3891.24\n0.4 0.1 0.2", "3891.24\n0.0 0.0 0.0"),
        ("token 29871 p 0.5", "token 29872 p 0.5"),
        ("Abstand -0,482913", "Abstand 0,482913"),
        ("1,29871\n2,29892", "1,29871\n2,29893"),
        (
            r#"{"ms":1840.5,"scores":[0.125,0.625]}"#,
            r#"{"ms":1840.5,"scores":[0.625,0.125]}"#,
        ),
    ] {
        assert!(differ(&within(1e-4), a, b).is_some(), "{a}");
    }
}

#[test]
fn a_changed_value_is_never_the_same() {
    for (a, b) in [
        (r#"{"r":{"id":1}}"#, r#"{"r":{"id":2}}"#),
        (r#"{"t":"hi"}"#, r#"{"t":"hi"} trailing"#),
        (r#"{"n":9007199254740993}"#, r#"{"n":9007199254740992}"#),
        ("data: {\"t\":1}\n\ndata: [DONE]\n", "data: {\"t\":1}\n"),
        ("id: 1\n", "id: 2\n"),
        ("a\n", "a"),
    ] {
        assert!(differ(&Options::default(), a, b).is_some(), "{a}");
    }
}

#[test]
fn ignored_text_and_keys_are_left_out_and_nothing_else() {
    let options = Options {
        ignore: vec![r"\d+ ms$".into()],
        ignore_keys: vec!["seed".into()],
        ..Options::default()
    };
    assert_eq!(
        differ(&options, "sum 7 in 12 ms\r\n", "sum 7 in 9 ms\r\n"),
        None
    );
    assert_eq!(
        differ(
            &options,
            r#"{"a":{"seed":1},"b":2}"#,
            r#"{"a":{"seed":5},"b":2}"#
        ),
        None
    );
    let difference = differ(&options, "sum 7 in 12 ms", "sum 8 in 9 ms").unwrap();
    assert_eq!(difference.text, "expected `sum 7 in`, got `sum 8 in`");
}

#[test]
fn a_tolerance_covers_numbers_in_text_and_json() {
    assert_eq!(
        differ(&within(1e-6), "f32 [ 1.0, -2.0]", "f32 [1.0001, -2.0]"),
        None
    );
    assert_eq!(
        differ(
            &within(1e-6),
            r#"{"v":[1e3,2.5]}"#,
            r#"{"v":[1000.01,2.5]}"#
        ),
        None
    );
    assert_eq!(
        differ(&within(1e-6), "1 2 3", "1 2 4")
            .unwrap()
            .nmse
            .map(|nmse| (nmse * 14.0).round()),
        Some(1.0)
    );
    assert_eq!(
        differ(&within(1e9), "f32 1.0", "f16 1.0").unwrap().nmse,
        None
    );
    assert!(differ(&within(1e9), "1.0 2.0", "1.0").is_some());
    assert_eq!(
        differ(&within(1e-6), "0 1000 2000", "0.001 1000 2000"),
        None
    );
}

#[test]
fn nothing_hides_an_error_from_a_tolerance() {
    for (a, b) in [
        ("1.5 2.5", "1.5 nan"),
        ("1.5 2.5", "1.5 -NaN"),
        ("1.5 nan", "1.5 nan"),
        ("[1.5, NaN]", "[1.5, NaN]"),
        ("[1.5, 2.5]", "[1.5, Infinity]"),
        ("1.5 2.5", "1.5 inf"),
        ("inf 1.5", "inf 9.5"),
        ("inf 1.5", "1.5 1.5"),
        ("0 0", "0 1"),
        ("1e-200 1e-200", "1e-200 5e-200"),
        ("1e200 1e200", "1e200 5e200"),
        ("n=1048576 mean 0.5", "n=1048576 mean 0.0"),
        ("n=1048576 [2.0, 4.0, 6.0]", "n=1048576 [0, 0, 0]"),
        ("n=1048576 sum 20", "n=1048576 sum 0"),
    ] {
        assert!(differ(&within(0.1), a, b).is_some(), "{a} against {b}");
    }
}

#[test]
fn a_result_too_long_to_keep_still_compares_whole() {
    let long = "x".repeat(3 * HEAD_BYTES / 2);
    let mut changed = long.clone();
    changed.replace_range(HEAD_BYTES + 1..HEAD_BYTES + 2, "y");
    assert_eq!(differ(&Options::default(), &long, &long), None);
    assert!(differ(&Options::default(), &long, &changed).is_some());
}

#[test]
fn an_error_is_found_in_a_body_or_a_stream() {
    for text in [
        r#"{"error":"x"}"#,
        r#"{"error":"x","loss":NaN}"#,
        "data: {\"t\":1}\n\ndata: {\"error\":{\"code\":500}}\n",
        "error: {\"code\":500}\n",
        "HTTP 200\n{\"error\":1}",
    ] {
        assert!(holds_error(text), "{text}");
    }
    for text in [
        r#"{"error":null}"#,
        r#"{"error":false}"#,
        r#"{"error":""}"#,
        r#"{"a":{"error":1}}"#,
        "no error",
        "hello\nerror: 0.001",
    ] {
        assert!(!holds_error(text), "{text}");
    }
}
