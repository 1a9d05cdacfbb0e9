# Each tests/unit/**/NAME_test.c is a cmocka program, and each tests/scenario/NAME_test.rb a minitest one.
if(NOT CHIRI_TESTS)
  return()
endif()
enable_testing()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

chiri_sources(support_sources tests/unit/support)
add_library(unit_support STATIC ${support_sources})
target_include_directories(unit_support PUBLIC tests/unit)
target_link_libraries(unit_support PUBLIC chiri_flags PkgConfig::CMOCKA)
target_compile_options(unit_support PRIVATE $<TARGET_PROPERTY:chiri_tool,INTERFACE_COMPILE_OPTIONS>)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
  target_link_libraries(${name} PRIVATE chiri_tool unit_support)
  add_test(NAME unit/${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

# These are about the command itself, and so run against the sanitized one too.
set(tool_scenarios "^(annotate|bracketed|compare|export|folders|foreign|import|record|report|shell|view_command).*_test$")

file(GLOB scenarios CONFIGURE_DEPENDS tests/scenario/*_test.rb)
foreach(script IN LISTS scenarios)
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME scenario/${name} COMMAND ruby ${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(scenario/${name} PROPERTIES
    LABELS scenario TIMEOUT 1200 ENVIRONMENT CHIRI_BUILD=${PROJECT_BINARY_DIR})
  if(name MATCHES ${tool_scenarios})
    set_property(TEST scenario/${name} APPEND PROPERTY LABELS tool)
  endif()
endforeach()
set_tests_properties(scenario/gauntlet_ticks_test PROPERTIES RUN_SERIAL ON)
