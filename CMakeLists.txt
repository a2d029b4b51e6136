# For FetchContent and add_subdirectory. It builds the core library with Cargo.
cmake_minimum_required(VERSION 3.16)
project(faultsweep NONE)

add_subdirectory(capi)
