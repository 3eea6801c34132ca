# The compiled part of parsimony_torch. `pip install .` at the root builds it.
cmake_minimum_required(VERSION 3.25)
project(parsimony_torch LANGUAGES CXX)
option(PARSIMONY_CUDA "Use the CUDA toolkit, if there is one" ON)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(hwy_library hwy)
find_path(hwy_headers hwy/highway.h)
if(NOT hwy_library OR NOT hwy_headers)
  message(FATAL_ERROR "Building needs Highway: apt install libhwy-dev, or conda install -c conda-forge libhwy")
endif()
# A borrowed context takes it that a Hopper card has been given its own code.
unset(CMAKE_CUDA_ARCHITECTURES CACHE)
unset(ENV{CUDAARCHS})
include(${root}/cmake/cuda.cmake)
include(${root}/cmake/kernel_build.cmake)
include(${root}/cmake/unite.cmake)

set(sources cpu/assign.cpp cpu/assign_by_codes.cpp cpu/cluster.cpp cpu/context.cpp cpu/product.cpp cpu/encode.cpp
  reference/cluster.cpp candidates.cpp host_memory.cpp reflection.cpp gate/checker.cpp gate/gate.cpp gate/verdicts.cpp trials/array_block.cpp trials/cluster_inputs.cpp
  trials/shape_names.cpp trials/trial.cpp)
list(TRANSFORM sources PREPEND ${root}/kernels/)
nanobind_add_module(_kernels NOMINSIZE module.cpp bridge.cpp ${sources})
parsimony_name_kernel_build(_kernels)
if(parsimony_has_cuda)
  set(cuda_sources cluster/assign cluster/assign_small cluster/penalty cluster/seeding cluster/update
    cluster/update_general runtime/checks runtime/runtime)
  list(TRANSFORM cuda_sources REPLACE "(.+)" "${root}/kernels/cuda/\\1.cu")
  parsimony_add_cuda(_kernels ${cuda_sources} ${PROJECT_SOURCE_DIR}/bridge.cu)
endif()
target_include_directories(_kernels PRIVATE ${root} ${hwy_headers})
include(${root}/cmake/vector_targets.cmake)
target_compile_definitions(_kernels PRIVATE ${parsimony_vector_targets})
target_link_libraries(_kernels PRIVATE OpenMP::OpenMP_CXX ${hwy_library})
set_target_properties(_kernels PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS _kernels DESTINATION parsimony_torch)

# The wheel carries Highway, which distributions ship only as a shared library.
if(hwy_library MATCHES "\\.so$")
  file(REAL_PATH ${hwy_library} hwy_file)
  install(FILES ${hwy_file} DESTINATION parsimony_torch RENAME libhwy.so.1)
  install(FILES /usr/share/doc/libhwy-dev/copyright DESTINATION parsimony_torch RENAME libhwy.copyright OPTIONAL)
endif()
