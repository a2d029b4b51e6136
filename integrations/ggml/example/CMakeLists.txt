# A ggml back end with its memory in faultsweep's pools. docs/linking.md says how to build and sweep it.
cmake_minimum_required(VERSION 3.16)
project(ggml_example C CXX)

set(GGML_SOURCE_DIR "" CACHE PATH "ggml's source, of the release that will load the plug-in")
option(EXAMPLE_INJECTION "Let the faultsweep command fail the plug-in's charges and points" ON)
if(NOT EXISTS "${GGML_SOURCE_DIR}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "GGML_SOURCE_DIR must hold src/ggml-backend-impl.h. "
    "integrations/ggml/fetch-headers prints such a folder.")
endif()

find_package(faultsweep REQUIRED)
find_library(GGML_BASE_LIBRARY ggml-base REQUIRED)
find_library(GGML_CPU_LIBRARY ggml-cpu REQUIRED)

add_library(ggml-example MODULE backend.cpp buffer.cpp device.cpp)
target_compile_features(ggml-example PRIVATE cxx_std_17)
target_compile_options(ggml-example PRIVATE -Wall -Wextra)
set_target_properties(ggml-example PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(ggml-example SYSTEM PRIVATE "${GGML_SOURCE_DIR}/include" "${GGML_SOURCE_DIR}/src")
target_compile_definitions(ggml-example PRIVATE GGML_BACKEND_DL GGML_BACKEND_SHARED GGML_BACKEND_BUILD)
target_link_libraries(ggml-example PRIVATE faultsweep::core "${GGML_BASE_LIBRARY}" "${GGML_CPU_LIBRARY}")
# A prebuilt ggml may need a newer C++ runtime than this compiler's, and brings that along itself.
target_link_options(ggml-example PRIVATE -Wl,--allow-shlib-undefined)
if(NOT EXAMPLE_INJECTION)
  target_compile_definitions(ggml-example PRIVATE FAULTSWEEP_NO_POINTS)
endif()
