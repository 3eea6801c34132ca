# parsimony_core is everything but the CUDA back end and MPI, so that the tests
# can link it to the emulated device instead.
file(GLOB core_sources CONFIGURE_DEPENDS
  kernels/*.cpp kernels/trials/*.cpp kernels/reference/*.cpp kernels/cpu/*.cpp kernels/cpu/conv/*.cpp
  engine/*.cpp engine/files/*.cpp engine/ops/*.cpp engine/network/*.cpp engine/clustering/*.cpp engine/training/*.cpp
  engine/tuning/*.cpp engine/distributed/communicator.cpp engine/distributed/center_exchange.cpp
  models/*.cpp datasets/*.cpp datasets/files/*.cpp datasets/decode/*.cpp compat/*.cpp compat/datasets/*.cpp)
file(GLOB sample_files CONFIGURE_DEPENDS datasets/sample/*.gz datasets/sample/*.txt)
file(GLOB_RECURSE parsimony_cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cu)

add_library(parsimony_core OBJECT ${core_sources})
parsimony_unite(parsimony_core ${core_sources})
parsimony_embed(parsimony_core embedded_data_files ${sample_files})
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*.h kernels/*.cpp kernels/*.cu kernels/*.cuh)
string(SHA256 tools "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_CXX_FLAGS} ${CMAKE_BUILD_TYPE}
  ${CMAKE_CUDA_COMPILER_VERSION} ${CMAKE_CUDA_FLAGS} ${CMAKE_CUDA_ARCHITECTURES}")
add_custom_command(OUTPUT kernel_build.cpp DEPENDS ${kernel_files} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DTOOLS=${tools} -DOUTPUT=kernel_build.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/kernel_build.cmake)
target_sources(parsimony_core PRIVATE kernel_build.cpp)
target_include_directories(parsimony_core PUBLIC ${PROJECT_SOURCE_DIR})
set(private_dependencies
  nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB
  PkgConfig::parsimony_hwy PkgConfig::parsimony_images csv)
target_link_libraries(parsimony_core PUBLIC fmt::fmt ${private_dependencies})

# A sanitized build takes the portable target alone.
if(PARSIMONY_SANITIZE)
  target_compile_definitions(parsimony_core PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
include(cmake/vector_targets.cmake)
target_compile_definitions(parsimony_core PUBLIC ${parsimony_vector_targets})

add_library(parsimony STATIC $<TARGET_OBJECTS:parsimony_core>)
add_library(parsimony::parsimony ALIAS parsimony)
target_compile_features(parsimony PUBLIC cxx_std_20)
target_include_directories(parsimony PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/compat> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/parsimony>)
target_link_libraries(parsimony PUBLIC fmt::fmt PRIVATE ${private_dependencies})
# Without this, fmt 9 does not compile in a user's CUDA file.
target_compile_definitions(parsimony INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)

# Each optional part has a stand-in that says it is absent, so no source needs an #ifdef.
if(parsimony_has_cuda)
  parsimony_add_cuda(parsimony ${parsimony_cuda_sources})
  set_target_properties(parsimony PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(parsimony PRIVATE CUDA::cudart_static CUDA::cublas)
else()
  target_sources(parsimony PRIVATE kernels/absent/cuda.cpp)
endif()

if(parsimony_has_cudnn)
  target_sources(parsimony PRIVATE kernels/cuda/runtime/cudnn.cpp kernels/cuda/runtime/cudnn_plans.cpp)
  target_include_directories(parsimony SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  target_link_libraries(parsimony PRIVATE ${CUDNN_LIBRARY})
else()
  target_sources(parsimony PRIVATE kernels/absent/cudnn.cpp)
endif()

if(PARSIMONY_MPI AND MPI_CXX_FOUND)
  set(parsimony_has_mpi TRUE)
  target_sources(parsimony PRIVATE engine/distributed/mpi.cpp)
  target_link_libraries(parsimony PRIVATE MPI::MPI_CXX)
else()
  set(parsimony_has_mpi FALSE)
  target_sources(parsimony PRIVATE engine/distributed/absent_mpi.cpp)
endif()

if(parsimony_has_mpi AND parsimony_has_nccl)
  target_sources(parsimony PRIVATE engine/distributed/nccl.cpp)
  target_include_directories(parsimony SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(parsimony PRIVATE ${NCCL_LIBRARY})
else()
  target_sources(parsimony PRIVATE engine/distributed/absent_nccl.cpp)
endif()
