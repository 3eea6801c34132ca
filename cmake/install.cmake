include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/parsimony)

install(TARGETS parsimony EXPORT parsimony-targets)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/parsimony)
# Only the headers that are meant to be used.
install(DIRECTORY kernels engine models datasets DESTINATION ${headers} FILES_MATCHING
  PATTERN *.h PATTERN launch.cuh PATTERN ptx*.cuh PATTERN reduce.cuh
  REGEX "/(sample|absent|recipes|cpu/conv|cuda/(cluster|conv|layers|runtime))$" EXCLUDE
  REGEX "/((small_|packed_|wgmma_)[a-z_]*|fusion|pool_fusion|framing|tiff_file)\\.h$" EXCLUDE)
if(PARSIMONY_APPS)
  install(TARGETS parsimony_workflows parsimony_apps EXPORT parsimony-targets)
  install(DIRECTORY workflows DESTINATION ${headers} FILES_MATCHING PATTERN *.h REGEX "/(presets|templates)$" EXCLUDE)
  install(FILES apps/app.h DESTINATION ${headers}/apps)
  install(FILES cmake/workflow_dependencies.cmake DESTINATION ${package_folder})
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
