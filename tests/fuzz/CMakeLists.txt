add_library(parsimony_parsers OBJECT ../datasets/parsers.cpp)
target_link_libraries(parsimony_parsers PUBLIC parsimony)

foreach(parser idx cifar pickle npy safetensors cub)
  add_executable(fuzz-${parser} fuzzer.cpp)
  target_compile_definitions(fuzz-${parser} PRIVATE PARSIMONY_PARSER="${parser}")
  target_link_libraries(fuzz-${parser} PRIVATE parsimony_parsers)
  target_link_options(fuzz-${parser} PRIVATE -fsanitize=fuzzer)
endforeach()
