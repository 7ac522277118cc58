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
function(add_kernels isa)
  nanobind_add_module(_${isa} NOMINSIZE ${sources})
  target_compile_definitions(_${isa} PRIVATE LINEAL_MODULE=_${isa})
  # A contracted a * b + c would break the error-free transformations of double-double.
  target_compile_options(_${isa} PRIVATE -ffp-contract=off -Wall -Wextra -Wno-psabi ${ARGN})
  target_link_libraries(_${isa} PRIVATE Threads::Threads)
  install(TARGETS _${isa} LIBRARY DESTINATION lineal/kernels)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()
