//! CUDA, on the simulated driver and on NVIDIA's runtime. What HIP shares is tested on both here.

mod capture;
mod catalog;
mod faults;
mod hardware_checks;
mod management;
mod memory;
mod results;
mod routes;
mod signatures;
mod sweeps;
