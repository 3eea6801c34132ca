# The CUDA sources once more, as C++, with include/ in place of CUDA's headers. Never installed.
set(kernels ${parsimony_cuda_sources} ${cuda_test_kernels})
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set_source_files_properties(simt_test.cpp graph_test.cpp ../kernels/cuda_geometry_test.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(parsimony-emulated-tests
  ${kernels} audit.cpp grid.cpp memory.cpp mma.cpp runtime.cpp settings.cpp wgmma.cpp
  simt_test.cpp graph_test.cpp ../kernels/cuda_geometry_test.cpp
  ${PROJECT_SOURCE_DIR}/kernels/absent/cudnn.cpp ${PROJECT_SOURCE_DIR}/engine/team/absent_mpi.cpp)
target_include_directories(parsimony-emulated-tests BEFORE PRIVATE include)
target_compile_options(parsimony-emulated-tests PRIVATE -O1 -Wno-unknown-pragmas)
set_source_files_properties(audit.cpp grid.cpp mma.cpp wgmma.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")
target_link_libraries(parsimony-emulated-tests PRIVATE
  parsimony_common_tests parsimony_cuda_tests parsimony_cases parsimony_core Boost::context)
