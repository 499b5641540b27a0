find_package(Threads REQUIRED)
file(GLOB cpu_tests CONFIGURE_DEPENDS cpu*.cpp)
foreach(source IN LISTS cpu_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fedgraph_cpu Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# A check is only worth having if it can fail, so each is also run on a copy of correlate.cu with one fault.
set(original ${PROJECT_SOURCE_DIR}/csrc/cuda/correlate.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})

function(write_mutant file right wrong)
  file(READ ${original} text)
  string(REPLACE "${right}" "${wrong}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "correlate.cu no longer holds '${right}'; update the mutant ${file}.")
  endif()
  file(CONFIGURE OUTPUT ${file} CONTENT "${mutated}" @ONLY)
endfunction()

if(FEDGRAPH_CUDA)
  function(nvcc_refuses name right wrong complaint)
    write_mutant(${name}.cu "${right}" "${wrong}")
    add_test(NAME nvcc_refuses_${name}
             COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -arch=sm_80 ${no_spills}
                     -I${PROJECT_SOURCE_DIR}/csrc/cuda -c ${name}.cu)
    set_tests_properties(nvcc_refuses_${name} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${complaint}")
  endfunction()

  nvcc_refuses(spills "(kLanes* kWarps)" "(kLanes* kWarps, 8)" "spill")
  nvcc_refuses(shared_memory "sources[kStages]" "sources[9 * kStages]" "too much shared memory")
endif()

if(FEDGRAPH_SHIM)
  add_library(shim STATIC shim/simulator.cpp)
  target_include_directories(shim PUBLIC shim ${PROJECT_SOURCE_DIR}/csrc/cuda)
  target_compile_options(shim PUBLIC -O2 -g1 -fsanitize=address -fno-strict-aliasing -fcf-protection=none
                                     -Wall -Wextra -Wno-unknown-pragmas)
  target_link_options(shim PUBLIC -fsanitize=address)

  # Included from C++ files, as CMake would hand a .cu file to nvcc.
  foreach(source IN LISTS cuda_sources)
    get_filename_component(name ${source} NAME_WE)
    file(CONFIGURE OUTPUT simulated_${name}.cpp CONTENT "#include \"${source}\"\n")
    list(APPEND simulated simulated_${name}.cpp)
  endforeach()
  list(REMOVE_ITEM simulated simulated_correlate.cpp)
  add_library(simulated_rest OBJECT cuda_test.cpp ${simulated})
  target_link_libraries(simulated_rest PUBLIC shim)

  add_executable(cuda_test simulated_correlate.cpp)
  target_link_libraries(cuda_test PRIVATE simulated_rest)
  add_test(NAME cuda_on_the_shim COMMAND cuda_test)
  add_test(NAME shim_catches_each_ignored_barrier COMMAND cuda_test --barriers)

  function(shim_catches name right wrong symptom)
    write_mutant(${name}.cpp "${right}" "${wrong}")
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE simulated_rest)
    add_test(NAME shim_catches_${name} COMMAND ${name} 71-joints)
    set_tests_properties(shim_catches_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${symptom}")
  endfunction()

  shim_catches(lost_source "inside.has(source)" "inside.has(source) && source > 0" "71-joints: WRONG")
  shim_catches(off_by_one "if (target < target_count &&" "if (target <= target_count &&" "heap-buffer-overflow")
endif()
