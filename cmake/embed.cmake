# Compiles files into `target`, where parsimony::<function>() maps each one's name to its bytes.
function(parsimony_embed target function)
  set(assembly "")
  set(entries "")
  foreach(file IN LISTS ARGN)
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER ${function}_${name} symbol)
    file(SIZE ${file} size)
    string(APPEND assembly
      "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${file}\"\n.popsection)\");\n"
      "extern \"C\" __attribute__((visibility(\"hidden\"))) const char ${symbol}[];\n")
    string(APPEND entries "    {\"${name}\", {${symbol}, ${size}}},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <map>
#include <string_view>
@assembly@
namespace parsimony {
std::map<std::string_view, std::string_view> @function@() {
  return {
@entries@  };
}
}
]])
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  target_sources(${target} PRIVATE ${source})
endfunction()
