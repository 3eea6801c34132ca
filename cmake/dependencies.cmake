# What the library links to. An installed package includes this file too.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(parsimony_hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(parsimony_images REQUIRED IMPORTED_TARGET stb libjpeg libexif libwebpdemux libwebp libtiff-4 libheif lcms2 glib-2.0 libxxhash)
find_library(parsimony_csv csv REQUIRED)

if(PARSIMONY_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
