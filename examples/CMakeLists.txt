# Programs of one's own, built against the installed library. docs/extending.md goes through them.
cmake_minimum_required(VERSION 3.25)
project(parsimony_examples LANGUAGES CXX)
find_package(parsimony REQUIRED)

add_executable(residual residual.cpp)
target_link_libraries(residual PRIVATE parsimony::parsimony)

add_executable(group_and_predict group_and_predict.cpp)
target_link_libraries(group_and_predict PRIVATE parsimony::workflows)

foreach(app own_app own_regularizer)
  add_executable(${app} ${app}.cpp)
  target_link_libraries(${app} PRIVATE parsimony::app)
endforeach()

add_executable(own_operation own_operation.cpp)
target_link_libraries(own_operation PRIVATE parsimony::parsimony)
if(parsimony_HAS_CUDA)
  enable_language(CUDA)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # which CMake 3.25.1 does not know
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set_source_files_properties(own_operation.cpp PROPERTIES LANGUAGE CUDA)
  set_target_properties(own_operation PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES 75)
  target_compile_options(own_operation PRIVATE -DWITH_CUDA --expt-relaxed-constexpr)
endif()
