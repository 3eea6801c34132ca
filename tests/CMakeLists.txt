find_package(Catch2 REQUIRED)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

# Tests compile once, and link to both the real library and the emulated one.
file(GLOB test_sources CONFIGURE_DEPENDS kernels/*_test.cpp engine/*.cpp models/*.cpp datasets/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(ptx|cuda_geometry|ladder)_test")
add_library(parsimony_test_support INTERFACE)
target_include_directories(parsimony_test_support INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(parsimony_test_support INTERFACE PARSIMONY_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(parsimony_test_support INTERFACE Catch2::Catch2 fmt::fmt PkgConfig::parsimony_hwy)

add_library(parsimony_common_tests OBJECT main.cpp ${test_sources})
add_library(parsimony_cuda_tests OBJECT kernels/ptx_test.cpp kernels/ladder_test.cpp)
foreach(target parsimony_common_tests parsimony_cuda_tests)
  target_link_libraries(${target} PUBLIC parsimony_test_support)
  target_compile_options(${target} PRIVATE -O0)  # they spend their time in the library
endforeach()
file(GLOB cuda_test_kernels CONFIGURE_DEPENDS kernels/*.cu ../benchmarks/cuda/*.cu)

add_executable(parsimony-tests)
target_link_libraries(parsimony-tests PRIVATE parsimony_common_tests parsimony_cases parsimony)
if(parsimony_has_cuda)
  target_sources(parsimony-tests PRIVATE kernels/ptx_probes.cu)
  target_link_libraries(parsimony-tests PRIVATE parsimony_cuda_tests parsimony_rival_kernels CUDA::cublas)
endif()

add_subdirectory(simt)

# parsimony_test(NAME LABEL "VARIABLE=value;..." COMMAND...). Status 77 means skipped.
function(parsimony_test name label environment)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

set(on_cuda PARSIMONY_TEST_DEVICE=cuda)
set(quiet_threads OMP_WAIT_POLICY=passive)
parsimony_test(cpu cpu "${quiet_threads}" parsimony-tests "~[ptx]~[ladder]~[cudnn]")
parsimony_test(cpu-avx2-three-threads cpu "${quiet_threads};PARSIMONY_TEST_VECTORS=avx2;OMP_NUM_THREADS=3" parsimony-tests "[device],[table]")
parsimony_test(cpu-portable-one-thread cpu "PARSIMONY_TEST_VECTORS=portable;OMP_NUM_THREADS=1" parsimony-tests "[device],[table]")

parsimony_test(gpu-ptx gpu ${on_cuda} parsimony-tests "[ptx]")
parsimony_test(gpu gpu ${on_cuda} parsimony-tests "[device],[ladder]")
if(parsimony_has_cudnn)
  parsimony_test(gpu-cudnn gpu ${on_cuda} parsimony-tests "[cudnn]")
endif()

set(emulated "${on_cuda};${quiet_threads};PARSIMONY_WARP_ORDER")
parsimony_test(emulated-random emulated "${emulated}=random" parsimony-emulated-tests "[device]~[long],[ptx],[ladder],[emulator]")
if(NOT PARSIMONY_SANITIZE)
  parsimony_test(emulated-forward emulated "${emulated}=forward" parsimony-emulated-tests "[device],[ladder]")
  parsimony_test(emulated-reverse emulated "${emulated}=reverse" parsimony-emulated-tests "[device]~[long],[ladder]")
endif()

if(parsimony_has_cuda)
  parsimony_test(machine-code cuda "" ${CMAKE_CURRENT_SOURCE_DIR}/kernels/machine_code.sh $<TARGET_FILE:parsimony>)
endif()

if(PARSIMONY_APPS)
  set(for_cli "${quiet_threads};PARSIMONY_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  if(parsimony_has_mpi)
    list(APPEND for_cli PARSIMONY_MPIRUN=${MPIEXEC_EXECUTABLE})
  endif()
  file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
  foreach(file ${cli_tests})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "cli-\\1" name ${file})
    parsimony_test(${name} cli "${for_cli}" ${CMAKE_CURRENT_SOURCE_DIR}/cli/pytest.sh ${file})
  endforeach()
endif()
