# What the tests and the benchmarks share: inputs, comparisons, and the shipped kernels' rivals.
add_library(parsimony_cases OBJECT cases.cpp flat_cases.cpp kmeans_cases.cpp norm_and_soft_cases.cpp transformer_cases.cpp
  operands.cpp step_check.cpp)
target_include_directories(parsimony_cases PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(parsimony_cases PUBLIC fmt::fmt OpenMP::OpenMP_CXX)

if(parsimony_has_cuda)
  add_library(parsimony_peer_kernels OBJECT ../../benchmarks/cuda/attention_ladder.cu ../../benchmarks/cuda/ladder.cu
    ../../benchmarks/cuda/unfused.cu)
  target_include_directories(parsimony_peer_kernels PRIVATE ${PROJECT_SOURCE_DIR})
endif()
target_compile_options(parsimony_cases PRIVATE -O1 -Wno-missing-field-initializers)
