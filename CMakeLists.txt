cmake_minimum_required(VERSION 3.18)
project(lineal LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The kernels use the vector extensions of GCC and Clang.")
endif()
set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)

# One module for each instruction set; lineal.kernels.backend picks one at run time.
set(known baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND known avx2 avx512)
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags -mavx512f -mavx512dq -mavx512vl -mfma)
endif()

# LINEAL_BUILD, in the environment, is "all" (the default, which a wheel for other machines needs),
# "best" (what this processor would pick), or a list such as "baseline,avx2".
string(REPLACE "," ";" chosen "$ENV{LINEAL_BUILD}")
if(chosen STREQUAL "" OR chosen STREQUAL "all")
  set(chosen ${known})
elseif(chosen STREQUAL "best")
  file(WRITE ${CMAKE_BINARY_DIR}/best.cpp [[
    #include <cstdio>
    #include "processor.hpp"
    int main() { std::printf("%s", supported_instruction_sets().front()); }
  ]])
  try_run(status compiled ${CMAKE_BINARY_DIR}/best ${CMAKE_BINARY_DIR}/best.cpp
    CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${CMAKE_SOURCE_DIR}/native RUN_OUTPUT_VARIABLE chosen)
endif()
message(STATUS "Building the kernels for: ${chosen}")
list(JOIN chosen "," built)
set_source_files_properties(native/module.cpp PROPERTIES COMPILE_DEFINITIONS LINEAL_BUILT="${built}")

function(add_module isa)
  if(NOT isa IN_LIST known)
    message(FATAL_ERROR "LINEAL_BUILD names ${isa}. Choose all, best, or some of: ${known}.")
  endif()
  nanobind_add_module(_${isa} NOMINSIZE ${ARGN})
  target_compile_definitions(_${isa} PRIVATE LINEAL_MODULE=_${isa})
  # A contracted a * b + c would break the error-free transformations of double-double.
  target_compile_options(_${isa} PRIVATE -ffp-contract=off -Wall -Wextra -Wno-psabi ${${isa}_flags})
  target_link_libraries(_${isa} PRIVATE Threads::Threads)
  install(TARGETS _${isa} LIBRARY DESTINATION lineal/kernels)
endfunction()

foreach(isa IN LISTS chosen)
  add_module(${isa} ${sources})
endforeach()
# Only _baseline is safe to import anywhere, so it says what else is, even when it has no kernels.
if(NOT "baseline" IN_LIST chosen)
  add_module(baseline native/module.cpp)
endif()
