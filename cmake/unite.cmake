# parsimony_unite(TARGET FILE...) compiles the files of each folder as one, since most of a build's
# time goes into the system's headers. So two files of a folder cannot share a private name.
function(parsimony_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(file ${ARGN})
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    # The engine's folders are small, so they share a unit.
    if(folder MATCHES "/(compat|engine/(training|kmeans|distributed))$")
      set(group engine)
    endif()
    # Highway includes each CPU kernel file in itself, once per instruction set.
    if(NOT group STREQUAL cpu)
      set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
