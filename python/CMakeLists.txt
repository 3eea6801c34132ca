# The compiled parts of the wheel. `pip install .` at the root builds them.
find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "The build needs Python's headers: sudo apt-get install python3-dev")
endif()
find_package(nanobind CONFIG REQUIRED)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# A module's copies of the engine, of CUDA's runtime and of cuBLAS's names must not meet PyTorch's.
add_link_options(LINKER:--exclude-libs,ALL,--as-needed,--gc-sections)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(_core NOMINSIZE ${sources})
parsimony_unite(_core ${sources})
include(own_sentencepiece.cmake)
target_link_libraries(_core PRIVATE parsimony_apps OpenMP::OpenMP_CXX)
install(TARGETS _core DESTINATION parsimony)

nanobind_add_module(_kernels NOMINSIZE torch_module.cpp bridge.cpp)
if(parsimony_has_cuda)
  target_sources(_kernels PRIVATE bridge.cu)
endif()
target_link_libraries(_kernels PRIVATE parsimony)
install(TARGETS _kernels DESTINATION parsimony_torch)

# The programs share one file, so that the wheel does not hold the engine once for each.
add_executable(parsimony-programs programs.cpp)
foreach(name ${parsimony_programs})
  set(object $<TARGET_OBJECTS:parsimony_${name}_main>)
  add_custom_command(OUTPUT ${name}.o DEPENDS parsimony_${name}_main ${object} VERBATIM
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${name}_program ${object} ${name}.o)
  target_sources(parsimony-programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
endforeach()
target_link_libraries(parsimony-programs PRIVATE parsimony_apps)
install(TARGETS parsimony-programs DESTINATION parsimony_programs)

# Figures have text, and the machine that installs the wheel may have no font.
set(fonts /usr/share/fonts/truetype/dejavu)
install(FILES ${fonts}/DejaVuSans.ttf ${fonts}/DejaVuSans-Bold.ttf /usr/share/doc/fonts-dejavu-core/copyright
  DESTINATION parsimony_programs/fonts OPTIONAL)
