# The kernels and their native tests, without Python or torch. See docs/building.md.
cmake_minimum_required(VERSION 3.22)
project(fedgraph_kernels LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  set(has_nvcc ON)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
   AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(can_simulate ON)
endif()

option(FEDGRAPH_CUDA "Compile the CUDA kernels with nvcc" ${has_nvcc})
option(FEDGRAPH_SHIM "Run the CUDA kernels on the CPU, under AddressSanitizer" ${can_simulate})
option(FEDGRAPH_SANITIZE "Build the CPU kernels with AddressSanitizer" OFF)
set(FEDGRAPH_CPU_FLAGS "-march=native" CACHE STRING "The CPU kernel's instruction set, as compiler flags")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
enable_testing()

file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/cpu/*.cpp)
list(FILTER cpu_sources EXCLUDE REGEX "/binding\\.cpp$")
file(GLOB cuda_sources CONFIGURE_DEPENDS csrc/cuda/*.cu)

separate_arguments(cpu_flags UNIX_COMMAND "${FEDGRAPH_CPU_FLAGS}")
add_library(fedgraph_cpu STATIC ${cpu_sources})
target_include_directories(fedgraph_cpu PUBLIC csrc/cpu)
target_compile_options(fedgraph_cpu PUBLIC ${cpu_flags} -ffp-contract=fast -fno-math-errno)
if(FEDGRAPH_SANITIZE)
  target_compile_options(fedgraph_cpu PUBLIC -O1 -g1 -fsanitize=address)
  target_link_options(fedgraph_cpu PUBLIC -fsanitize=address)
endif()

if(FEDGRAPH_CUDA)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 80 90)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  # A register spill is an error here. Too much shared memory is one in every build: see launch.cuh.
  set(no_spills -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
  add_library(fedgraph_cuda STATIC ${cuda_sources})
  target_include_directories(fedgraph_cuda PUBLIC csrc/cuda)
  target_compile_options(fedgraph_cuda PRIVATE ${no_spills})
endif()

add_subdirectory(csrc/tests)
