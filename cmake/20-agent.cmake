# The agent, libchiri.so. It is always optimised and never sanitized: it runs inside other programs.
add_library(chiri_agent_flags INTERFACE)
target_link_libraries(chiri_agent_flags INTERFACE chiri_flags)
target_compile_options(chiri_agent_flags INTERFACE
  -O2 -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-plt -U_FORTIFY_SOURCE
  -ffunction-sections -fdata-sections)
# Bound at once, because the lazy resolver takes locks and kilobytes of stack; and never unloaded,
# because its handler stays.
set(agent_exports ${PROJECT_SOURCE_DIR}/cmake/agent-exports.map)
target_link_options(chiri_agent_flags INTERFACE
  "LINKER:-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions,--as-needed,--version-script=${agent_exports}")

chiri_sources(agent_sources src/common src/agent)
# These two folders hold stand-ins for other libraries' functions, which have their own rules.
list(FILTER agent_sources EXCLUDE REGEX "/src/agent/(compat|heap/hooks)/")
add_library(chiri_agent_objects OBJECT ${agent_sources})
target_link_libraries(chiri_agent_objects PUBLIC chiri_agent_flags)
# Started first, so that other constructors are profiled.
target_link_options(chiri_agent_objects INTERFACE "LINKER:-z,initfirst")

# What a sample touches lies on few pages: its functions together, and small variables apart from tables.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/agent-order.txt)
file(STRINGS cmake/agent-order.txt order REGEX "^[^#]")
string(REGEX REPLACE "([a-z0-9_]+)[ ;]?" "  *(.text.\\1 .text.\\1.*)\n" order "${order}")
file(CONFIGURE OUTPUT agent-order.ld CONTENT "SECTIONS { .text.sample : {\n${order}} } INSERT BEFORE .text;\n")
set(order_options "LINKER:-T,${PROJECT_BINARY_DIR}/agent-order.ld,--sort-section=alignment")
include(CheckLinkerFlag)
check_linker_flag(C "${order_options}" CHIRI_LINKER_ORDERS)
if(CHIRI_LINKER_ORDERS)
  target_link_options(chiri_agent_objects INTERFACE "${order_options}")
  set_property(TARGET chiri_agent_objects PROPERTY INTERFACE_LINK_DEPENDS ${PROJECT_BINARY_DIR}/agent-order.ld)
endif()

chiri_sources(hook_sources src/agent/heap/hooks)
add_library(chiri_agent SHARED ${hook_sources})
target_link_libraries(chiri_agent PRIVATE chiri_agent_objects)
set_target_properties(chiri_agent PROPERTIES OUTPUT_NAME chiri SOVERSION 0)

# The same without the allocator's hooks, for recordings that have no use for them. With the same
# soname, it also stands in for a libchiri that the program asks for.
add_library(chiri_lean_agent MODULE)
target_link_libraries(chiri_lean_agent PRIVATE chiri_agent_objects)
target_link_options(chiri_lean_agent PRIVATE "LINKER:-soname,libchiri.so.0")
set_target_properties(chiri_lean_agent PROPERTIES OUTPUT_NAME chiri-lean)
add_dependencies(chiri chiri_agent chiri_lean_agent)

# The command and the agent find each other side by side, or by these paths when installed.
file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH command_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(chiri_tool PRIVATE CHIRI_LIBRARIES_FROM_COMMAND="${libraries_from_command}")
target_compile_definitions(chiri_agent_objects PRIVATE CHIRI_COMMAND_FROM_LIBRARIES="${command_from_libraries}")
