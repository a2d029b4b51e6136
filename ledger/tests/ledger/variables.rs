//! Limits from the environment. Each case runs in a process of its own, so none can race.

use std::ffi::OsStr;
use std::process::Command;

use faultsweep_ledger::{LIMIT_VARIABLE as ALL, Pool, PoolBuilder};

const HRX: &str = "GGML_HRX_POOL_LIMIT_MB";
const CHILD: &str = "GGML_HRX_HOST_WEIGHT_LIMIT_MB";
const SUBJECT: &str = "LEDGER_TEST_SUBJECT";

fn subject(name: &str) -> PoolBuilder {
    let hrx = || Pool::builder("hrx").limit(4 << 30);
    let child = Pool::builder("host_weight")
        .limit(1 << 30)
        .parent(&Pool::new("hrx", u64::MAX));
    match name {
        "hrx" => hrx().env(),
        "deaf" => hrx(),
        "child" => child.env(),
        "grandchild" => Pool::builder("mapped")
            .parent(&child.build().unwrap())
            .env(),
        other => Pool::builder(other).env(),
    }
}

/// What a new process with these variables says when it builds the subject and asks for too much.
fn outcome(name: &str, variables: &[(&str, &OsStr)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "variables::variables_set_limits", "--nocapture"]);
    for (inherited, _) in std::env::vars_os() {
        if inherited.to_string_lossy().starts_with("GGML_") {
            command.env_remove(inherited);
        }
    }
    let output = command
        .env(SUBJECT, name)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn variables_set_limits() {
    if let Ok(name) = std::env::var(SUBJECT) {
        match subject(&name).build() {
            Ok(pool) => {
                let refusal = pool.charge(pool.limit() + 1, "x").unwrap_err();
                assert_eq!(
                    refusal.variable().is_some(),
                    refusal.to_string().contains("set by")
                );
                eprint!("{refusal}");
            }
            Err(error) => eprint!("{error}"),
        }
        return;
    }

    let set = |limit: u64, variable| format!("0 of {limit} (set by {variable}) during");
    let own = |limit: u64| format!("0 of {limit} during");
    let bad = |variable, value: &str| format!("{variable}={value:?} is not a valid limit: ");
    let cases: &[(_, &[_], _)] = &[
        ("hrx", &[], own(4 << 30)),
        ("hrx", &[(ALL, "64")], set(64 << 20, ALL)),
        ("hrx", &[(ALL, "0.5")], set(512 << 10, ALL)),
        ("hrx", &[(ALL, "2GiB\r")], set(2 << 30, ALL)),
        ("hrx", &[(ALL, "481812B")], set(481_812, ALL)),
        ("hrx", &[(ALL, "0")], set(0, ALL)),
        ("hrx", &[(ALL, "")], own(4 << 30)),
        ("hrx", &[(ALL, "4096")], own(4 << 30)),
        ("hrx", &[(ALL, "8GiB")], own(4 << 30)),
        ("hrx", &[(ALL, "1"), (HRX, "2")], set(2 << 20, HRX)),
        ("hrx", &[(ALL, "1"), (HRX, "8GiB")], own(4 << 30)),
        ("hrx", &[(ALL, "1"), (HRX, " ")], set(1 << 20, ALL)),
        ("hrx", &[(CHILD, "1")], own(4 << 30)),
        ("hrx", &[(ALL, "unlimited")], bad(ALL, "unlimited")),
        (
            "hrx",
            &[(ALL, "-1")],
            bad(ALL, "-1") + "a size cannot be negative",
        ),
        (
            "hrx",
            &[(ALL, "17592186044416")],
            bad(ALL, "17592186044416"),
        ),
        ("hrx", &[(ALL, "1"), (HRX, "1,5")], bad(HRX, "1,5")),
        ("deaf", &[(ALL, "1"), (HRX, "junk")], own(4 << 30)),
        ("cuda", &[(ALL, "1"), (HRX, "2")], set(1 << 20, ALL)),
        (
            "vulkan:0",
            &[("GGML_VULKAN_0_POOL_LIMIT_MB", "3")],
            "of 3145728 (set by".into(),
        ),
        ("child", &[(CHILD, "3")], set(3 << 20, CHILD)),
        ("child", &[(ALL, "1"), (HRX, "2")], own(1 << 30)),
        (
            "grandchild",
            &[("GGML_HRX_HOST_WEIGHT_MAPPED_LIMIT_MB", "3")],
            "of 3145728 (set by".into(),
        ),
    ];
    for (name, variables, expected) in cases {
        let variables = Vec::from_iter(variables.iter().map(|&(k, v)| (k, OsStr::new(v))));
        let said = outcome(name, &variables);
        assert!(said.contains(expected), "{name} with {variables:?}: {said}");
    }
}

#[cfg(unix)]
#[test]
fn a_value_that_is_not_unicode_is_an_error() {
    use std::os::unix::ffi::OsStrExt;

    let said = outcome("hrx", &[(ALL, OsStr::from_bytes(b"1\xff"))]);
    assert!(
        said.starts_with("GGML_POOL_LIMIT_MB=\"1\u{fffd}\" is not"),
        "{said}"
    );
}
