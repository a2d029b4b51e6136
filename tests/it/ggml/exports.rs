//! The hooks on the exports of a ggml with no tables, in libraries that are opened at run time.

use crate::common::fixtures::compile;
use crate::common::{Workdir, tally};

fn base(name: &str) -> String {
    compile(
        "ggml/base.c",
        &format!("libbase-{name}.so"),
        &["-shared", "-fPIC", &format!("-DMARK=\"{name}\"")],
    )
}

fn plugin(name: &str) -> String {
    compile(
        "ggml/plugin.c",
        &format!("libplugin-{name}.so"),
        &["-shared", "-fPIC", &base(name)],
    )
}

#[test]
fn two_plug_ins_are_each_hooked_and_each_keep_their_own_ggml() {
    let workdir = Workdir::new();
    workdir.write("host.py", "import ctypes, sys\nplugins = [ctypes.CDLL(path) for path in sys.argv[1:]]\nexit(any(plugin.work() for plugin in plugins))");
    let host = format!("python3 host.py {} {}", plugin("one"), plugin("two"));
    assert_eq!(
        workdir
            .sh(&format!("faultsweep run -- {host}"))
            .exits(0)
            .stdout,
        "one\ntwo\n"
    );
    workdir
        .sh(&format!(
            "faultsweep --api ggml --modes once -- sh -c '{host}; exit $?'"
        ))
        .exits(0);
    assert_eq!(
        tally(workdir.report().trials()),
        "2 reported",
        "the empty buffers are no sites"
    );
    workdir
        .sh(&format!("faultsweep run --limit 100 -- {host}"))
        .exits(0);
    workdir
        .sh(&format!("faultsweep run --limit 99 -- {host}"))
        .exits(1)
        .says("needs 100 bytes");
}

#[test]
fn an_exception_passes_through_a_hook_and_leaves_it_working() {
    let thrower = compile("ggml/thrower.cpp", "thrower", &[&base("one"), "-lstdc++"]);
    let run = |options| {
        Workdir::new()
            .sh(&format!("faultsweep run {options} -- {thrower}"))
            .exits(0)
            .stdout
    };
    assert_eq!(run(""), "caught\ncaught\n");
    assert_eq!(
        run("--fault ggml_graph_compute=failed,nth=2"),
        "caught\nreturned -1\n"
    );
}

#[test]
fn a_function_looked_up_by_name_is_hooked_and_an_absent_one_stays_absent() {
    let workdir = Workdir::new();
    let script = "import ctypes, sys\nprint(hasattr(ctypes.CDLL(None), 'ggml_graph_compute'))\n\
                  print(ctypes.CDLL(sys.argv[1]).ggml_backend_buft_alloc_buffer(None, ctypes.c_size_t(8)) != 0)";
    workdir.write("direct.py", script);
    let run = |options| {
        workdir
            .sh(&format!(
                "faultsweep run {options} -- python3 direct.py {}",
                base("one")
            ))
            .exits(0)
            .stdout
    };
    assert_eq!(run(""), "False\nTrue\n");
    assert_eq!(
        run("--fault 'ggml*alloc_buffer=out_of_memory'"),
        "False\nFalse\n"
    );
}
