# What differs when pip builds the wheel. The libraries compile exactly as in any other build, so
# that a compiler cache serves both.
foreach(part MPI CUDNN TESTS BENCHMARKS)
  set(PARSIMONY_${part} OFF CACHE BOOL "")
endforeach()
# On PyTorch's stream, the kernels take it that a Hopper card has been given its own code.
unset(CMAKE_CUDA_ARCHITECTURES CACHE)
unset(ENV{CUDAARCHS})

# pip shows this only if the build fails. It is no error, since the libraries may come from elsewhere.
execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/../scripts/install_packages.sh --print demo
  OUTPUT_VARIABLE remedy)
if(remedy)
  message(NOTICE "\nParsimony's build needs some system packages. If it fails below, install them and try again:\n\n    ${remedy}")
endif()
