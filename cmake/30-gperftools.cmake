# The stand-in for gperftools' profilers: a drop-in that uses the agent, which it finds beside itself.
file(GLOB gperftools_sources CONFIGURE_DEPENDS src/agent/compat/gperftools*.c)
add_library(chiri_gperftools SHARED ${gperftools_sources})
target_link_libraries(chiri_gperftools PRIVATE chiri_agent_flags chiri_agent)
# A library that is only needed would come after libc, where its hooks see nothing. The loader puts
# an auxiliary one ahead of the library that names it.
target_link_options(chiri_gperftools PRIVATE "LINKER:--auxiliary,$<TARGET_SONAME_FILE_NAME:chiri_agent>")
set_target_properties(chiri_gperftools PROPERTIES OUTPUT_NAME chiri-gperftools SOVERSION 0
  BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH "$ORIGIN")
add_dependencies(chiri chiri_gperftools)
