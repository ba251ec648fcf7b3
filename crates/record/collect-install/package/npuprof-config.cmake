# npuprof::mstx         markers through npuprof/mstx.h
# npuprof::msprofiler   ge/ge_prof.h and acl/acl_prof.h
# npuprof::profapi      the reporting interface, for a runtime
get_filename_component(_npuprof_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET npuprof::mstx)
  add_library(npuprof::mstx INTERFACE IMPORTED)
  set_target_properties(npuprof::mstx PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_npuprof_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  # Without a soname a program asks for the library by CANN's name, so either implementation can answer.
  foreach(_npuprof_name msprofiler profapi)
    add_library(npuprof::${_npuprof_name} SHARED IMPORTED)
    set_target_properties(npuprof::${_npuprof_name} PROPERTIES
      IMPORTED_LOCATION "${_npuprof_prefix}/lib/npuprof/lib${_npuprof_name}.so"
      IMPORTED_NO_SONAME TRUE
      INTERFACE_INCLUDE_DIRECTORIES "${_npuprof_prefix}/include")
  endforeach()
endif()

unset(_npuprof_prefix)
