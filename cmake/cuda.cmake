# Looks for the CUDA toolkit, cuDNN and NCCL. All three are optional.
set(parsimony_has_cuda FALSE)
set(parsimony_has_cudnn FALSE)
set(parsimony_has_nccl FALSE)
if(NOT PARSIMONY_CUDA)
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ${CUDAToolkit_ROOT}/bin PATHS /usr/local/cuda/bin)
  if(NOT CMAKE_CUDA_COMPILER)
    message(STATUS "No CUDA toolkit: building for the CPU")
    return()
  endif()
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80 90a-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(parsimony_has_cuda TRUE)

# CMake 3.25.1 does not know that nvcc 12 and later take C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr;--extended-lambda>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-local-memory-usage>")

# Python wheels have only the versioned file names. Point CUDNN_ROOT or NCCL_ROOT at one.
foreach(name CUDNN NCCL)
  string(TOLOWER ${name} lower)
  set(hints ${${name}_ROOT} $ENV{${name}_ROOT} ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_BIN_DIR}/..)
  find_path(${name}_INCLUDE_DIR ${lower}.h HINTS ${hints} PATH_SUFFIXES include)
  find_library(${name}_LIBRARY NAMES ${lower} lib${lower}.so.9 lib${lower}.so.2
    HINTS ${hints} PATH_SUFFIXES lib lib64)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    set(parsimony_has_${lower} TRUE)
  endif()
endforeach()
message(STATUS "CUDA ${CUDAToolkit_VERSION}; cuDNN: ${parsimony_has_cudnn}; NCCL: ${parsimony_has_nccl}")
