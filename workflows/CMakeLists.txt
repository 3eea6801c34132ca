include(../cmake/workflow_dependencies.cmake)
find_path(parsimony_mustache kainjow/mustache.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB embedded CONFIGURE_DEPENDS presets/* templates/*)
add_library(parsimony_workflows STATIC ${sources})
add_library(parsimony::workflows ALIAS parsimony_workflows)
set_target_properties(parsimony_workflows PROPERTIES EXPORT_NAME workflows)
parsimony_unite(parsimony_workflows ${sources})
parsimony_embed(parsimony_workflows embedded_workflow_files ${embedded})
target_include_directories(parsimony_workflows SYSTEM PRIVATE ${parsimony_mustache})
target_link_libraries(parsimony_workflows PUBLIC parsimony nlohmann_json::nlohmann_json
  PRIVATE OpenMP::OpenMP_CXX ZLIB::ZLIB tomlplusplus::tomlplusplus PkgConfig::parsimony_cairo PkgConfig::parsimony_hub)
# Their time goes into the library below them, and this halves that of their build.
target_compile_options(parsimony_workflows PRIVATE $<$<CONFIG:Release>:-O1>)
