include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/parsimony)

install(TARGETS parsimony EXPORT parsimony-targets)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/parsimony)
# Only the headers that are meant to be used, and compat/'s kept.h in place of the empty one.
install(DIRECTORY kernels engine models datasets DESTINATION ${headers} FILES_MATCHING
  PATTERN *.h PATTERN launch.cuh PATTERN ptx*.cuh PATTERN reduce.cuh
  REGEX "/(sample|absent|decode|cpu/conv|cuda/(cluster|conv|layers|runtime))$" EXCLUDE
  REGEX "/((folder_|small_|packed_|wgmma_)[a-z_]*|fusion|pool_fusion|readers|framing|image_index|label_table|csv|published|subsets|kept)\\.h$" EXCLUDE)
install(DIRECTORY compat/datasets compat/engine compat/kernels DESTINATION ${headers} FILES_MATCHING PATTERN *.h)
install(FILES compat/names.h compat/operation.h DESTINATION ${headers}/compat)
if(PARSIMONY_APPS)
  install(TARGETS parsimony_apps EXPORT parsimony-targets)
  install(FILES apps/app.h DESTINATION ${headers}/apps)
  install(FILES cmake/app_dependencies.cmake DESTINATION ${package_folder})
endif()
install(EXPORT parsimony-targets NAMESPACE parsimony:: DESTINATION ${package_folder})
configure_file(cmake/parsimony-config.cmake.in parsimony-config.cmake @ONLY)
write_basic_package_version_file(parsimony-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/dependencies.cmake
  ${PROJECT_BINARY_DIR}/parsimony-config.cmake ${PROJECT_BINARY_DIR}/parsimony-config-version.cmake
  DESTINATION ${package_folder})
install(FILES README.md LICENSE TYPE DOC)
install(FILES datasets/sample/README.md TYPE DOC RENAME sample-data.md)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Parsimony authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CUDAToolkit_LIBRARY_DIR})
set(CPACK_STRIP_FILES ON)
include(CPack)
