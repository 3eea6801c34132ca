# parsimony_name_kernel_build(TARGET) defines kernel_build(), a hash of the kernels and of the tools that
# compile them. Verdicts and measurements go by it, so that none outlives the code that it is about.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH parsimony_root)
set(parsimony_kernel_patterns h cpp cu cuh)
list(TRANSFORM parsimony_kernel_patterns PREPEND ${parsimony_root}/kernels/*.)

function(parsimony_name_kernel_build target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${parsimony_kernel_patterns})
  string(SHA256 tools "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_CXX_FLAGS} ${CMAKE_BUILD_TYPE}
    ${CMAKE_CUDA_COMPILER_VERSION} ${CMAKE_CUDA_FLAGS} ${CMAKE_CUDA_ARCHITECTURES}")
  add_custom_command(OUTPUT kernel_build.cpp DEPENDS ${sources} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DTOOLS=${tools} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernel_build.cpp)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE sources ${parsimony_kernel_patterns})
  set(hash ${TOOLS})
  foreach(source ${sources})
    file(SHA256 ${source} of_file)
    string(SHA256 hash ${hash}${of_file})
  endforeach()
  string(SUBSTRING ${hash} 0 12 hash)
  file(WRITE kernel_build.cpp "namespace parsimony {\nconst char* kernel_build() { return \"${hash}\"; }\n}\n")
endif()
