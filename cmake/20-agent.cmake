# The agent, libchiri.so. It is always optimised and never sanitized: it runs inside other programs.
add_library(chiri_agent_flags INTERFACE)
target_link_libraries(chiri_agent_flags INTERFACE chiri_flags)
target_compile_options(chiri_agent_flags INTERFACE
  -O2 -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-plt -U_FORTIFY_SOURCE)
# Bound at once, because the lazy resolver takes locks and kilobytes of stack; never unloaded,
# because its handler stays; and started first, so that other constructors are profiled.
target_link_options(chiri_agent_flags INTERFACE
  "LINKER:-z,now,-z,nodelete,-z,initfirst,-z,defs,-Bsymbolic-functions,--as-needed")

chiri_sources(agent_sources src/common src/agent)
# These two folders hold the fronts of other libraries, which have their own rules.
list(FILTER agent_sources EXCLUDE REGEX "/src/agent/(compat|heap/hooks)/")
add_library(chiri_agent_objects OBJECT ${agent_sources})
target_link_libraries(chiri_agent_objects PUBLIC chiri_agent_flags)

add_library(chiri_agent SHARED)
target_link_libraries(chiri_agent PRIVATE chiri_agent_objects)
set_target_properties(chiri_agent PROPERTIES OUTPUT_NAME chiri SOVERSION 0)
add_dependencies(chiri chiri_agent)

# The command finds the agent beside itself, or by this path when it is installed.
file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(chiri_tool PRIVATE CHIRI_LIBRARIES_FROM_COMMAND="${libraries_from_command}")
