find_package(CLI11 REQUIRED)
add_compile_options(-O0)  # they only parse and print, and CLI11 takes long to optimise

file(GLOB shared_sources CONFIGURE_DEPENDS *.cpp)
add_library(parsimony_apps STATIC ${shared_sources})
parsimony_unite(parsimony_apps ${shared_sources})
add_library(parsimony::app ALIAS parsimony_apps)
set_target_properties(parsimony_apps PROPERTIES EXPORT_NAME app)
target_link_libraries(parsimony_apps PUBLIC parsimony_workflows $<BUILD_INTERFACE:CLI11::CLI11>)
target_compile_definitions(parsimony_apps PUBLIC $<BUILD_INTERFACE:PARSIMONY_VERSION="${PROJECT_VERSION}">)

set(programs classify autoencoder zeroshot inspect group kmeans defects)
set(parsimony_programs ${programs} PARENT_SCOPE)
foreach(name ${programs})
  add_library(parsimony_${name}_main OBJECT programs/${name}.cpp)  # the tests also link it to the emulator
  target_link_libraries(parsimony_${name}_main PUBLIC parsimony_apps)
  if(SKBUILD)
    continue()  # the wheel has all of them in one file
  endif()
  add_executable(parsimony-${name})
  target_link_libraries(parsimony-${name} PRIVATE parsimony_${name}_main)
  set_target_properties(parsimony-${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS parsimony-${name})
endforeach()
