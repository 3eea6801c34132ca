# parsimony_core is everything but the CUDA back end and MPI, so that the tests
# can link it to the emulated device instead.
file(GLOB core_sources CONFIGURE_DEPENDS
  kernels/*.cpp kernels/gate/*.cpp kernels/trials/*.cpp kernels/reference/*.cpp kernels/cpu/*.cpp kernels/cpu/conv/*.cpp kernels/cpu/transformer/*.cpp
  engine/*.cpp engine/files/*.cpp engine/ops/*.cpp engine/network/*.cpp engine/clustering/*.cpp engine/training/*.cpp
  engine/tuning/*.cpp engine/distributed/communicator.cpp engine/distributed/center_exchange.cpp
  models/*.cpp models/features/*.cpp models/fitted/*.cpp datasets/*.cpp datasets/files/*.cpp datasets/decode/*.cpp datasets/likeness/*.cpp datasets/tables/*.cpp)
file(GLOB sample_files CONFIGURE_DEPENDS datasets/sample/*.gz datasets/sample/*.txt)
file(GLOB_RECURSE parsimony_cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cu)

add_library(parsimony_core OBJECT ${core_sources})
parsimony_unite(parsimony_core ${core_sources})
parsimony_embed(parsimony_core embedded_data_files ${sample_files})
file(GLOB recipes CONFIGURE_DEPENDS models/recipes/*.toml)
parsimony_embed(parsimony_core embedded_recipes ${recipes})
parsimony_name_kernel_build(parsimony_core)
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
   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/parsimony>)
target_link_libraries(parsimony PUBLIC fmt::fmt PRIVATE ${private_dependencies})
# Without this, fmt 9 does not compile in a user's CUDA file.
target_compile_definitions(parsimony INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)

# See checker_main.cpp. A `main` that comes from an archive must still be asked for by its own name.
set(parsimony_own_checker
  "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--wrap=main$<COMMA>--undefined=main>")

# Each optional part has a stand-in that says it is absent, so no source needs an #ifdef.
if(parsimony_has_cuda)
  parsimony_add_cuda(parsimony ${parsimony_cuda_sources})
  target_sources(parsimony PRIVATE kernels/cuda/runtime/checker_main.cpp kernels/cuda/runtime/cublas_on_demand.cpp)
  set_source_files_properties(kernels/cuda/runtime/cublas_on_demand.cpp PROPERTIES
    COMPILE_DEFINITIONS PARSIMONY_CUBLAS_FOLDER="$<TARGET_FILE_DIR:CUDA::cublas>")
  target_link_options(parsimony INTERFACE ${parsimony_own_checker})
  set_target_properties(parsimony PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(parsimony PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(parsimony PRIVATE kernels/absent/cuda.cpp)
endif()

if(parsimony_has_cudnn)
  set(cudnn_sources kernels/cuda/runtime/cudnn.cpp kernels/cuda/runtime/cudnn_plans.cpp)
  target_sources(parsimony PRIVATE ${cudnn_sources})
  # Only these get cuDNN's folder, so that the kernels compile alike with and without it.
  set_source_files_properties(${cudnn_sources} PROPERTIES COMPILE_OPTIONS "-isystem;${CUDNN_INCLUDE_DIR}")
  target_link_libraries(parsimony PRIVATE ${CUDNN_LIBRARY})
else()
  target_sources(parsimony PRIVATE kernels/absent/cudnn.cpp)
endif()

if(PARSIMONY_MPI AND MPI_CXX_FOUND)
  set(parsimony_has_mpi TRUE)
  target_sources(parsimony PRIVATE engine/distributed/mpi.cpp)
  # Only that file gets MPI's flags, so that installing MPI later does not compile the kernels again.
  set_source_files_properties(engine/distributed/mpi.cpp PROPERTIES INCLUDE_DIRECTORIES "${MPI_CXX_INCLUDE_DIRS}"
    COMPILE_DEFINITIONS "${MPI_CXX_COMPILE_DEFINITIONS}")
  target_link_libraries(parsimony PRIVATE $<LINK_ONLY:MPI::MPI_CXX>)
else()
  set(parsimony_has_mpi FALSE)
  target_sources(parsimony PRIVATE engine/distributed/absent_mpi.cpp)
endif()

if(parsimony_has_mpi AND parsimony_has_nccl)
  target_sources(parsimony PRIVATE engine/distributed/nccl.cpp)
  set_source_files_properties(engine/distributed/nccl.cpp PROPERTIES INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR})
  target_link_libraries(parsimony PRIVATE ${NCCL_LIBRARY})
else()
  target_sources(parsimony PRIVATE engine/distributed/absent_nccl.cpp)
endif()
