# Makes the large profiles of bench/report_bench.rb, which builds it when it needs it.
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/bench) # as in the gem
  return()
endif()
add_executable(report_profile EXCLUDE_FROM_ALL bench/report_profile.c)
target_link_libraries(report_profile PRIVATE chiri_tool)

# Leaves the long recordings that bench/scale_bench.rb saves.
add_executable(scale_spool EXCLUDE_FROM_ALL bench/scale_spool.c)
target_link_libraries(scale_spool PRIVATE chiri_tool)
