# What users need: every program and library so far, but not the tests that follow.
get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
add_custom_target(products)
foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
    add_dependencies(products ${target})
  endif()
endforeach()
