# Makes the large profiles of bench/report_bench.rb, which builds it when it needs it.
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/bench) # as in the gem
  return()
endif()
add_executable(report_profile EXCLUDE_FROM_ALL bench/report_profile.c)
target_link_libraries(report_profile PRIVATE chiri_tool)
