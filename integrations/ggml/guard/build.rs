//! Compiles the guard's C++, and links it so that it brings no runtime of its own into a program.

fn main() {
    println!("cargo::rerun-if-changed=src/catch.cpp\ncargo::rerun-if-changed=src/runtime.c");
    let mut cpp = cc::Build::new();
    cpp.cpp(true).cpp_link_stdlib(None).std("c++17");
    cpp.file("src/catch.cpp").compile("catch");
    cc::Build::new().file("src/runtime.c").compile("runtime");
    // Preloading the system's libgcc_s would displace a newer one that the program brings.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    for argument in [
        "-Wl,-soname,libfaultsweep-ggml.so.0",
        // ggml's tables point into the guard for as long as the process lives.
        "-Wl,-z,nodelete",
        "-Wl,-Bsymbolic-functions",
    ] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
