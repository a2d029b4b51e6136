//! Holds the stand-in's names and texts to NVIDIA's libraries and headers.

use std::collections::BTreeSet;
use std::process::Command;

use faultsweep_inject::Api;

use crate::common::{Ran, Workdir};
use crate::rig::{STAND_IN, joined, python, runtime};

fn exported(library: &str) -> BTreeSet<String> {
    let symbols = Ran::of(Command::new("nm").args(["-D", "--defined-only", library]))
        .exits(0)
        .stdout;
    let functions = symbols
        .lines()
        .filter_map(|line| line.split_once(" T ").or(line.split_once(" W ")));
    functions
        .map(|(_, name)| name.split('@').next().unwrap().to_owned())
        .collect()
}

/// What a Python script prints under `faultsweep run --simulate cuda OPTIONS`.
fn run_script(options: &str, script: &str) -> Ran {
    let workdir = Workdir::new();
    workdir.write("script.py", format!("from ctypes import *\n{script}"));
    workdir
        .sh(&format!(
            "faultsweep run --simulate cuda {options} -- '{}' -S script.py",
            python()
        ))
        .exits(0)
}

/// Else a program that binds its functions as it starts would not load.
#[test]
fn every_function_of_nvidias_runtime_is_there() {
    for major in [12, 13] {
        let name = format!("libcudart.so.{major}");
        let real = exported(runtime(major).join("lib").join(&name).to_str().unwrap());
        let own = &exported(&format!("{STAND_IN}/libcuda.so.1"))
            | &exported(&format!("{STAND_IN}/{name}"));
        assert!(real.len() > 400);
        assert_eq!(&real - &own, BTreeSet::new());
    }
}

#[test]
fn each_error_that_can_be_injected_has_nvidias_names_and_message() {
    let errors = Api::Cuda
        .functions()
        .iter()
        .flat_map(|function| function.errors);
    let codes = BTreeSet::from_iter(errors.map(|error| (error.code, error.name)));
    let real = runtime(13).join("lib/libcudart.so.13");
    let script = format!(
        "real, own, driver = CDLL({real:?}), CDLL('libcudart.so.13'), CDLL('libcuda.so')
assert cast(real.cudaGetErrorName, c_void_p).value != cast(own.cudaGetErrorName, c_void_p).value
def texts(library, code):
    library.cudaGetErrorName.restype = library.cudaGetErrorString.restype = c_char_p
    return library.cudaGetErrorName(code), library.cudaGetErrorString(code)
known = [code for code in range(1000) if texts(own, code) != texts(real, 5000)]
print([code for code in known if texts(own, code) != texts(real, code)])
for code, name in {codes:?}:
    text = c_char_p()
    assert code in known and driver.cuGetErrorName(code, byref(text)) == 0 and text.value.decode() == name, name"
    );
    assert_eq!(joined(&run_script("", &script)), "[]");
}

#[test]
fn the_drivers_memory_query_agrees_with_an_injected_refusal() {
    let script = "driver = CDLL('libcuda.so.1')
context, memory, free = c_void_p(), c_void_p(), c_size_t()
driver.cuInit(0), driver.cuDevicePrimaryCtxRetain(byref(context), 0), driver.cuCtxSetCurrent(context)
for allocate in driver.cuMemAllocHost_v2, driver.cuMemAlloc_v2, driver.cuMemAlloc_v2:
    status = allocate(byref(memory), c_size_t(1 << 20))
    driver.cuMemGetInfo_v2(byref(free), None)
    print(status, free.value >= 1 << 20)";
    let rules = "--fault cuMemAllocHost=out_of_memory --fault cuMemAlloc=out_of_memory,nth=1";
    assert_eq!(
        joined(&run_script(rules, script)),
        "2 True | 2 False | 0 True"
    );
}
