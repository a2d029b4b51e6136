cmake_minimum_required(VERSION 3.16)
project(faultsweep_tests C CXX)

find_package(faultsweep 0.1 REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_compile_definitions(_POSIX_C_SOURCE=200809L)
add_compile_options(-g -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
add_link_options(-pthread)

function(program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} faultsweep::${library} ${CMAKE_DL_LIBS})
endfunction()

# These replace malloc, as a sanitizer does.
program(no_memory_cpp core no_memory.cpp)
add_executable(no_memory no_memory.c)
target_link_libraries(no_memory ${CMAKE_DL_LIBS})
target_compile_definitions(no_memory PRIVATE FAULTSWEEP_NO_POINTS)
target_include_directories(no_memory PRIVATE
  $<TARGET_PROPERTY:faultsweep::core,INTERFACE_INCLUDE_DIRECTORIES>)

add_compile_options(${sanitizers})
add_link_options(${sanitizers})

program(ledger static ledger.c)
program(ledger_core core ledger.c)
program(arguments faultsweep arguments.c)
program(options faultsweep options.c)
program(owners faultsweep owners.cpp)
program(host faultsweep host.c)
program(sweep_shared faultsweep sweep.c backend.c)

# As a release is built: the points must outlast the optimiser and the linker.
program(sweep_static static sweep.c backend.c)
program(points static points.cpp)
foreach(name sweep_static points)
  target_compile_options(${name} PRIVATE -O2 -ffunction-sections -fdata-sections)
  target_link_options(${name} PRIVATE -Wl,--gc-sections)
endforeach()

add_library(plugin MODULE backend.c)
target_link_libraries(plugin faultsweep::faultsweep)

# It links only if its points need nothing from the library.
add_executable(no_points no_points.c)
target_compile_definitions(no_points PRIVATE FAULTSWEEP_NO_POINTS)
target_include_directories(no_points PRIVATE
  $<TARGET_PROPERTY:faultsweep::faultsweep,INTERFACE_INCLUDE_DIRECTORIES>)

if(GGML_INCLUDE_DIR)
  program(ggml_status faultsweep ggml_status.c)
  target_include_directories(ggml_status SYSTEM PRIVATE ${GGML_INCLUDE_DIR})
endif()
