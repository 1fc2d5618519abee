# For `find_package(Troupe)`. Link with `Troupe::troupe`.
get_filename_component(_troupe_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET Troupe::troupe)
  add_library(Troupe::troupe SHARED IMPORTED)
  set_target_properties(Troupe::troupe PROPERTIES
    IMPORTED_LOCATION "${_troupe_prefix}/lib/libtroupe.so"
    IMPORTED_SONAME libtroupe.so
    INTERFACE_INCLUDE_DIRECTORIES "${_troupe_prefix}/include")
  add_executable(Troupe::command IMPORTED)
  set_target_properties(Troupe::command PROPERTIES IMPORTED_LOCATION "${_troupe_prefix}/bin/troupe")
endif()
unset(_troupe_prefix)
