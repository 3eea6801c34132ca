# Inputs and comparisons that the tests and the benchmarks share.
add_library(parsimony_cases OBJECT cases.cpp operands.cpp)
target_include_directories(parsimony_cases PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(parsimony_cases PUBLIC fmt::fmt)
