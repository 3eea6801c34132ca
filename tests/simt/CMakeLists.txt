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
  parsimony_emulator parsimony_common_tests parsimony_cuda_tests parsimony_cases parsimony_core)

if(PARSIMONY_APPS)
  foreach(example residual own_operation)
    add_executable(emulated-${example} ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
    target_compile_definitions(emulated-${example} PRIVATE WITH_CUDA)
    target_link_libraries(emulated-${example} PRIVATE parsimony_emulator parsimony_core)
  endforeach()

  # The programs' own objects. The emulator and the core come first, so they take the library's place.
  foreach(name classify autoencoder zeroshot inspect group)
    add_executable(emulated-${name} $<TARGET_OBJECTS:parsimony_${name}_main>)
    set_target_properties(emulated-${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(emulated-${name} PRIVATE parsimony_emulator parsimony_core parsimony_apps)
  endforeach()
  add_executable(emulated-package package_main.cpp)
  target_link_libraries(emulated-package PRIVATE parsimony_emulator parsimony_cases parsimony_core)
endif()
