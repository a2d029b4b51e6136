//! Gives the shared library the name under which it is installed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The number is the ABI's. `install` and the CMake package hold it too.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libfaultsweep-core.so.0");
    // ggml unloads back ends, but their pools and points must stay known to the run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
