# parsimony_unite(TARGET FILE...) compiles the files of each folder as one, since most of a build's
# time goes into the system's headers. So two files of a folder cannot share a private name.
option(PARSIMONY_UNITE "Compile several sources as one: a faster first build, and slower later ones" ON)

function(parsimony_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PARSIMONY_UNITE} UNITY_BUILD_MODE GROUP)
  foreach(file ${ARGN})
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    # The engine's folders are small, so they share a unit.
    if(folder MATCHES "/(compat|engine/(training|kmeans|distributed|tuning))$")
      set(group engine)
    endif()
    # Highway includes each CPU kernel file in itself, once per instruction set.
    if(NOT group STREQUAL cpu)
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# parsimony_add_cuda(TARGET FILE...) unites CUDA sources by the dozen, which CMake does only from 3.31.
function(parsimony_add_cuda target)
  if(NOT PARSIMONY_UNITE)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  list(LENGTH ARGN count)
  math(EXPR last "${count} - 1")
  foreach(first RANGE 0 ${last} 12)
    list(SUBLIST ARGN ${first} 12 files)
    list(TRANSFORM files REPLACE "(.+)" "#include \"\\1\"\n")
    string(JOIN "" includes ${files})
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/${target}_${first}.cu)
    file(GENERATE OUTPUT ${unit} CONTENT "${includes}")
    target_sources(${target} PRIVATE ${unit})
  endforeach()
endfunction()
