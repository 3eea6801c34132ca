# The CUDA sources once more, as C++, with include/ in place of CUDA's headers. Never installed.
set(kernels ${parsimony_cuda_sources} ${cuda_test_kernels} ${PROJECT_SOURCE_DIR}/python/bridge.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set_source_files_properties(simt_test.cpp graph_test.cpp bridge_test.cpp gate_test.cpp ../kernels/cuda_geometry_test.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_library(parsimony_emulator OBJECT
  ${kernels} audit.cpp grid.cpp memory.cpp mma.cpp runtime.cpp settings.cpp wgmma.cpp
  ${PROJECT_SOURCE_DIR}/kernels/cuda/runtime/checker_main.cpp
  ${PROJECT_SOURCE_DIR}/kernels/absent/cudnn.cpp ${PROJECT_SOURCE_DIR}/engine/distributed/absent_mpi.cpp)
parsimony_unite(parsimony_emulator ${parsimony_cuda_sources})
target_include_directories(parsimony_emulator BEFORE PUBLIC include)
target_compile_options(parsimony_emulator PUBLIC -O1 -Wno-unknown-pragmas)
set_source_files_properties(audit.cpp grid.cpp mma.cpp wgmma.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")
target_link_libraries(parsimony_emulator PUBLIC parsimony_core Boost::context)
target_link_options(parsimony_emulator INTERFACE ${parsimony_own_checker})

add_executable(parsimony-emulated-tests simt_test.cpp graph_test.cpp bridge_test.cpp gate_test.cpp ../kernels/cuda_geometry_test.cpp)
target_link_libraries(parsimony-emulated-tests PRIVATE
  parsimony_emulator parsimony_test_main parsimony_common_tests parsimony_cuda_tests parsimony_cases parsimony_core)

if(PARSIMONY_APPS)
  foreach(example residual own_operation)
    add_executable(emulated-${example} ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
    target_compile_definitions(emulated-${example} PRIVATE WITH_CUDA)
    target_link_libraries(emulated-${example} PRIVATE parsimony_emulator parsimony_core)
  endforeach()

  # The programs' own objects. The emulator and the core come first, so they take the library's place.
  foreach(name classify autoencoder zeroshot inspect group kmeans defects)
    add_executable(emulated-${name} $<TARGET_OBJECTS:parsimony_${name}_main>)
    set_target_properties(emulated-${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(emulated-${name} PRIVATE parsimony_emulator parsimony_core parsimony_apps)
  endforeach()
  add_executable(emulated-package package_main.cpp)
  target_link_libraries(emulated-package PRIVATE parsimony_emulator parsimony_cases parsimony_core)
  add_executable(emulated-layer_norm ${PROJECT_SOURCE_DIR}/examples/course/layer_norm.cpp)
  target_link_libraries(emulated-layer_norm PRIVATE parsimony_emulator parsimony_core)
endif()

set(emulated "${on_cuda};${quiet_threads};PARSIMONY_WARP_ORDER")
if(PARSIMONY_SANITIZE)
  parsimony_test(emulated-kernels emulated "${emulated}=random;PARSIMONY_TEST_EVERY=5" parsimony-emulated-tests "[device][table]")
  parsimony_test(emulated-engine emulated "${emulated}=random" parsimony-emulated-tests "[device]~[table]~[trials]~[long],[ptx],[wgmma],[ladder],[emulator]")
else()
  parsimony_test(emulated-table emulated "${emulated}=random" parsimony-emulated-tests "[device][table]")
  set_tests_properties(emulated-table PROPERTIES COST 200)
  parsimony_test(emulated-random emulated "${emulated}=random" parsimony-emulated-tests "[device]~[table]~[trials],[ptx],[wgmma],[ladder],[emulator]")
  parsimony_test(emulated-trials emulated "${emulated}=random;PARSIMONY_TEST_EVERY=3" parsimony-emulated-tests "[trials]")
  set_property(TEST emulated-trials APPEND PROPERTY LABELS slow)
  foreach(order forward reverse)
    parsimony_test(emulated-${order} emulated "${emulated}=${order};PARSIMONY_TEST_EVERY=7" parsimony-emulated-tests "[device][table],[ladder]")
    set_property(TEST emulated-${order} APPEND PROPERTY LABELS slow)
  endforeach()
endif()

parsimony_test(emulated-general emulated "${emulated}=random;PARSIMONY_CAPABILITY=86" parsimony-emulated-tests "[general]")
parsimony_test(emulated-turing emulated "${emulated}=random;PARSIMONY_CAPABILITY=75" parsimony-emulated-tests "[turing],[ptx]")
