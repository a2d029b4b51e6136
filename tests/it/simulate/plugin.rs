//! `pytest --faultsweep-simulate`.

use crate::common::Workdir;
use crate::common::fixtures::{python_with, root, source};

#[test]
fn every_test_has_the_device_and_only_when_it_is_asked_for() {
    let workdir = Workdir::new()
        .env("PYTHONPATH", root().join("integrations/python"))
        .env("PYTHONDONTWRITEBYTECODE", "1");
    workdir.write(
        "test_cases.py",
        std::fs::read(source("simulate/plugin_cases.py")).unwrap(),
    );
    let pytest = python_with("pytest", &["pytest"]).join("bin/pytest");
    let run = |option| {
        workdir.sh(&format!(
            "'{}' -p faultsweep.pytest_plugin test_cases.py {option}",
            pytest.display()
        ))
    };

    run("--faultsweep-simulate=cuda:1GiB")
        .exits(1)
        .says("1 failed, 4 passed")
        .says("FAILED test_cases.py::test_fails_a_sweep")
        .says("crashed: SIGABRT")
        .says("does not support cudaIpcCloseMemHandle")
        .says("the CUDA device was simulated");
    assert!(!run("").stdout.contains("simulated"));
    run("--faultsweep-simulate=tpu")
        .exits(2)
        .says("only `cuda` can be simulated");
}
