# Builds the core library with Cargo, and defines faultsweep::core and faultsweep::core_static.
cmake_minimum_required(VERSION 3.16)
project(faultsweep_core NONE)

find_program(FAULTSWEEP_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT FAULTSWEEP_CARGO)
  message(FATAL_ERROR "faultsweep is built with Rust's cargo, which was not found. "
    "Install it, or use a release archive with find_package(faultsweep).")
endif()
set(FAULTSWEEP_CARGO_OPTIONS "--profile;core" CACHE STRING
  "The options of `cargo build`, as a list. Add --target;TRIPLE to cross-compile")
set(FAULTSWEEP_CARGO_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH
  "Where Cargo builds faultsweep")

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")
set(shared "${prefix}/lib/libfaultsweep-core.so.0")
set(static "${prefix}/lib/libfaultsweep-core.a")

# Cargo decides what is out of date, and a file that has not changed keeps its time.
add_custom_target(faultsweep_core_build ALL
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${FAULTSWEEP_CARGO}"
    "CARGO_TARGET_DIR=${FAULTSWEEP_CARGO_TARGET_DIR}"
    sh "${CMAKE_CURRENT_SOURCE_DIR}/install" --core "${prefix}" ${FAULTSWEEP_CARGO_OPTIONS}
  BYPRODUCTS "${shared}" "${static}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_library(faultsweep::core SHARED IMPORTED GLOBAL)
set_target_properties(faultsweep::core PROPERTIES
  IMPORTED_LOCATION "${shared}" IMPORTED_SONAME libfaultsweep-core.so.0)

add_library(faultsweep::core_static STATIC IMPORTED GLOBAL)
set_target_properties(faultsweep::core_static PROPERTIES
  IMPORTED_LOCATION "${static}" INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")

foreach(library faultsweep::core faultsweep::core_static)
  set_target_properties(${library} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}/include")
  add_dependencies(${library} faultsweep_core_build)
endforeach()
