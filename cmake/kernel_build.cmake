# Run as a script, it writes OUTPUT: a hash of the kernels under ROOT and of TOOLS. The tuner's cache
# goes by it, so that no measurement outlives the code that it measured.
file(GLOB_RECURSE sources ${ROOT}/kernels/*.h ${ROOT}/kernels/*.cpp ${ROOT}/kernels/*.cu ${ROOT}/kernels/*.cuh)
set(hash ${TOOLS})
foreach(source ${sources})
  file(SHA256 ${source} of_file)
  string(SHA256 hash ${hash}${of_file})
endforeach()
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUTPUT} "namespace parsimony {\nconst char* kernel_build() { return \"${hash}\"; }\n}\n")
