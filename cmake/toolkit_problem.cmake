# parsimony_toolkit_problem(VARIABLE NVCC...) leaves in VARIABLE why that nvcc cannot build the
# kernels and what would, or nothing if it can.
function(parsimony_toolkit_problem variable)
  set(${variable} "" PARENT_SCOPE)
  execute_process(COMMAND ${ARGN} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" found "${banner}")
  set(version ${CMAKE_MATCH_1})
  if(found AND version VERSION_LESS 12.0)
    set(${variable} "${ARGV1} is CUDA ${version}; the GPU code needs CUDA 12.0 or later" PARENT_SCOPE)
    return()
  endif()

  set(host $ENV{CUDAHOSTCXX} ${CMAKE_CUDA_HOST_COMPILER})
  if(host)
    list(GET host 0 host)
    set(host -ccbin ${host})
  endif()
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CUDA_FLAGS} $ENV{CUDAFLAGS}")
  set(probe ${PROJECT_BINARY_DIR}/toolkit_probe.cu)
  file(WRITE ${probe} "#include <cublas_v2.h>\n#include <nvtx3/nvToolsExt.h>\n#include <algorithm>\n"
    "#include <cmath>\n#include <functional>\n#include <variant>\n__global__ void kernel() {}\n")
  execute_process(COMMAND ${ARGN} ${host} ${flags} -std=c++20 -c ${probe} -o ${probe}.o
    RESULT_VARIABLE status OUTPUT_VARIABLE said ERROR_VARIABLE said)
  if(NOT status EQUAL 0)
    string(REGEX MATCH "(error|fatal)[^\n]*" reason "${said}\nerror: ${status}")
    set(${variable} "${ARGV1} cannot compile here (${reason}); it needs a whole toolkit of CUDA 12.0 \
or later, and a g++ that it supports, named by CUDAHOSTCXX" PARENT_SCOPE)
  endif()
endfunction()
