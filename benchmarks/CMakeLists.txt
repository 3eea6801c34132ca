find_package(benchmark REQUIRED)
# An operation that is only asked about needs no arrays.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>")

add_executable(parsimony-bench main.cpp bench.cpp layer_cases.cpp roofline.cpp step_cases.cpp stream_cases.cpp
  transformer_cases.cpp)
# These only set the cases up.
set_source_files_properties(main.cpp layer_cases.cpp stream_cases.cpp transformer_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(parsimony-bench PRIVATE
  parsimony_apps parsimony_cases benchmark::benchmark PkgConfig::parsimony_hwy)
target_compile_definitions(parsimony-bench PRIVATE $<TARGET_PROPERTY:parsimony_core,INTERFACE_COMPILE_DEFINITIONS>)
set_target_properties(parsimony-bench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS parsimony-bench)

if(TARGET CUDA::cupti)
  add_library(parsimony-timeline MODULE cuda/timeline.cpp)
  target_link_libraries(parsimony-timeline PRIVATE CUDA::cupti CUDA::toolkit)
  set_target_properties(parsimony-timeline PROPERTIES PREFIX "" OUTPUT_NAME timeline LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

if(parsimony_has_cuda)
  target_sources(parsimony-bench PRIVATE peers.cpp)
  target_link_libraries(parsimony-bench PRIVATE parsimony_peer_kernels CUDA::cublas)
else()
  target_sources(parsimony-bench PRIVATE absent_peers.cpp)
endif()
