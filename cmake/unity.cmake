# Headers and their templates take most of a build, so the sources of a folder are compiled as one text.
# A source with flags of its own is compiled alone.

function(weft_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEFT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
