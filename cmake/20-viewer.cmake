# The HTML report's viewer, bundled into one C file by CMake alone, so that building needs no Node.
file(GLOB viewer_files CONFIGURE_DEPENDS viewer/*.js viewer/*.css)
set(viewer_bundle ${PROJECT_BINARY_DIR}/generated/html_assets.c)
add_custom_command(OUTPUT ${viewer_bundle}
  COMMAND ${CMAKE_COMMAND} -D VIEWER=${PROJECT_SOURCE_DIR}/viewer -D OUTPUT=${viewer_bundle}
          -P ${PROJECT_SOURCE_DIR}/cmake/bundle-viewer.cmake
  DEPENDS ${viewer_files} ${PROJECT_SOURCE_DIR}/cmake/bundle-viewer.cmake
  COMMENT "Bundling the viewer"
  VERBATIM)
target_sources(chiri_tool PRIVATE ${viewer_bundle})

# The viewer's tests and its benchmark both use this. The gem has neither.
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/viewer)
  add_executable(make_profile tests/viewer/make_profile.c)
  target_link_libraries(make_profile PRIVATE chiri_tool)
  set_target_properties(make_profile PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${CHIRI_TESTS}>>)
endif()
