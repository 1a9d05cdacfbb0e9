# The collector that programs built for VTune load. It finds the agent beside itself.
add_library(chiri_vtune MODULE src/agent/compat/vtune.c)
target_link_libraries(chiri_vtune PRIVATE chiri_agent chiri_flags)
set_target_properties(chiri_vtune PROPERTIES OUTPUT_NAME chiri-vtune
  BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH "$ORIGIN")
target_link_options(chiri_vtune PRIVATE "LINKER:-soname,libchiri-vtune.so.0")
add_dependencies(chiri chiri_vtune)
install(TARGETS chiri_vtune LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
