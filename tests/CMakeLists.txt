find_package(Catch2 REQUIRED)
find_package(Boost REQUIRED CONFIG COMPONENTS context)
# An operation that is only asked about needs no arrays.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>")

# Tests compile once, and link to both the real library and the emulated one.
file(GLOB test_sources CONFIGURE_DEPENDS kernels/*_test.cpp engine/*.cpp models/*.cpp datasets/*.cpp)
list(FILTER test_sources EXCLUDE REGEX "/(ptx|cuda_geometry|cudnn_engines|ladder)_test")
add_library(parsimony_test_support INTERFACE)
target_include_directories(parsimony_test_support INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(parsimony_test_support INTERFACE PARSIMONY_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(parsimony_test_support INTERFACE Catch2::Catch2 fmt::fmt PkgConfig::parsimony_hwy)

add_library(parsimony_test_main OBJECT main.cpp)
add_library(parsimony_common_tests OBJECT ${test_sources})
parsimony_unite(parsimony_common_tests ${test_sources})
file(GLOB operation_headers CONFIGURE_DEPENDS ../kernels/*.h ../kernels/kmeans/*.h ../kernels/transformer/*.h)
foreach(header ${operation_headers})
  file(STRINGS ${header} found REGEX "^PARSIMONY_(TYPED_)?KERNELS")
  list(APPEND operations ${found})
endforeach()
list(TRANSFORM operations REPLACE ".*\\((.*)\\)" "\"\\1\"")
list(JOIN operations "," operations)
target_compile_definitions(parsimony_common_tests PRIVATE "PARSIMONY_OPERATIONS=${operations}")
add_library(parsimony_cuda_tests OBJECT EXCLUDE_FROM_ALL kernels/ptx_test.cpp kernels/ladder_test.cpp)
foreach(target parsimony_test_main parsimony_common_tests parsimony_cuda_tests)
  target_link_libraries(${target} PUBLIC parsimony_test_support)
  target_compile_options(${target} PRIVATE -O0)  # they spend their time in the library
endforeach()
file(GLOB cuda_test_kernels CONFIGURE_DEPENDS kernels/*.cu ../benchmarks/cuda/*.cu)

add_executable(parsimony-tests)
target_link_libraries(parsimony-tests PRIVATE parsimony_test_main parsimony_common_tests parsimony_cases parsimony)
if(parsimony_has_cuda)
  target_sources(parsimony-tests PRIVATE kernels/ptx_probes.cu)
  target_link_libraries(parsimony-tests PRIVATE parsimony_cuda_tests parsimony_peer_kernels CUDA::cublas)
endif()

if(parsimony_has_cudnn)
  target_sources(parsimony-tests PRIVATE kernels/cudnn_engines_test.cpp)
  set_source_files_properties(kernels/cudnn_engines_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
  target_include_directories(parsimony-tests SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
endif()



# parsimony_test(NAME LABEL "VARIABLE=value;..." COMMAND...). Status 77 means skipped, but
# the emulator's GPU is never missing.
function(parsimony_test name label environment)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${environment}" TIMEOUT 900)
  if(NOT label STREQUAL "emulated")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

set(on_cuda PARSIMONY_TEST_DEVICE=cuda)
set(quiet_threads OMP_WAIT_POLICY=passive)
set(on_cpu "~[ptx]~[wgmma]~[ladder]~[cudnn]~[general]~[turing]~[engines]")
if(PARSIMONY_SANITIZE)  # which compiles the kernels for one instruction set
  parsimony_test(cpu cpu "${quiet_threads};OMP_NUM_THREADS=3" parsimony-tests "${on_cpu}~[long]")
else()
  parsimony_test(cpu cpu "${quiet_threads}" parsimony-tests "${on_cpu}")
  parsimony_test(cpu-avx2-three-threads cpu "${quiet_threads};PARSIMONY_TEST_VECTORS=avx2;OMP_NUM_THREADS=3" parsimony-tests "[device],[table]")
  parsimony_test(cpu-portable-one-thread cpu "PARSIMONY_TEST_VECTORS=portable;OMP_NUM_THREADS=1" parsimony-tests "[device],[table]")
endif()

parsimony_test(gpu-ptx gpu ${on_cuda} parsimony-tests "[ptx]")
parsimony_test(gpu-wgmma gpu ${on_cuda} parsimony-tests "[wgmma]")
parsimony_test(gpu gpu ${on_cuda} parsimony-tests "[device]~[bf16],[ladder],[general]")
parsimony_test(gpu-bf16 gpu ${on_cuda} parsimony-tests "[bf16]")
if(parsimony_has_cudnn)
  parsimony_test(gpu-cudnn gpu ${on_cuda} parsimony-tests "[cudnn]")
  parsimony_test(cudnn-engines cuda "" parsimony-tests "[engines]")
endif()

if(PARSIMONY_EMULATOR)
  add_subdirectory(simt)
endif()

if(parsimony_has_cuda)
  parsimony_test(machine-code cuda "" ${CMAKE_CURRENT_SOURCE_DIR}/kernels/machine_code.sh $<TARGET_FILE:parsimony>)
endif()

if(PARSIMONY_APPS)
  file(GLOB workflow_tests CONFIGURE_DEPENDS workflows/*.cpp)
  add_executable(parsimony-workflow-tests ${workflow_tests})
  target_link_libraries(parsimony-workflow-tests PRIVATE parsimony_test_main parsimony_workflows)
  target_compile_options(parsimony-workflow-tests PRIVATE -O0)
  parsimony_test(workflows cpu ${quiet_threads} parsimony-workflow-tests)

  set(for_cli "${quiet_threads};PARSIMONY_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  if(parsimony_has_mpi)
    list(APPEND for_cli PARSIMONY_MPIRUN=${MPIEXEC_EXECUTABLE})
  endif()
  file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
  foreach(file ${cli_tests})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "cli-\\1" name ${file})
    parsimony_test(${name} cli "${for_cli}" ${CMAKE_CURRENT_SOURCE_DIR}/cli/pytest.sh ${file})
  endforeach()
  # The tests that compile start first, so that none of them runs alone at the end.
  set_tests_properties(cli-package cli-install PROPERTIES COST 100)
  set_property(TEST cli-install APPEND PROPERTY LABELS slow)
endif()
