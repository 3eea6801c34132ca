# What parsimony::workflows links to beyond the library. An installed package includes this file too.
find_package(tomlplusplus REQUIRED)
pkg_check_modules(parsimony_cairo REQUIRED IMPORTED_TARGET pangocairo)
pkg_check_modules(parsimony_hub REQUIRED IMPORTED_TARGET libcurl sentencepiece)
