//! Tells the `faultsweep` crate where this source is, so that it can build the shim from it.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    // With the whole path, this runs again when the source has moved and its build folder is kept.
    println!("cargo::rerun-if-changed={folder}/build.rs");
    println!("cargo::metadata=dir={folder}");
}
