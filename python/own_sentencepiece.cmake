# Releases of SentencePiece whose classes differ all call themselves libsentencepiece.so.0, and in a
# conda environment the module would get conda's, and crash. So it carries the one that it was built
# against, under another name of the same length.
find_library(parsimony_sentencepiece sentencepiece HINTS ${parsimony_hub_LIBRARY_DIRS} REQUIRED)
if(NOT parsimony_sentencepiece MATCHES "\\.so$")
  return()
endif()
set(copy ${CMAKE_CURRENT_BINARY_DIR}/libparsimony_spm.so.0)
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C sed "s/libsentencepiece[.]so[.]0/libparsimony_spm.so.0/g"
  INPUT_FILE ${parsimony_sentencepiece} OUTPUT_FILE ${copy} COMMAND_ERROR_IS_FATAL ANY)
target_link_options(_core PRIVATE LINKER:--push-state,--no-as-needed,${copy},--pop-state)
# With the newer RUNPATH, conda's Python would mix the system's GLib with its own GIO.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN)
install(FILES ${copy} DESTINATION parsimony)
install(FILES /usr/share/doc/libsentencepiece-dev/copyright DESTINATION parsimony RENAME sentencepiece.copyright OPTIONAL)
