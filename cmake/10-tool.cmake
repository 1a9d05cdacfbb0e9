# The chiri command. chiri_tool holds all of it but main(), for the unit tests to link.
find_package(PkgConfig REQUIRED)
pkg_check_modules(TOOL REQUIRED IMPORTED_TARGET libdw libelf libzstd zlib jansson libedit)
pkg_check_modules(SCREEN REQUIRED IMPORTED_TARGET ncursesw)
find_package(Threads REQUIRED)

chiri_sources(tool_sources src/common src/tool)
list(FILTER tool_sources EXCLUDE REGEX "/src/tool/cli/")
add_library(chiri_tool OBJECT ${tool_sources})
target_link_libraries(chiri_tool PUBLIC chiri_flags PkgConfig::TOOL Threads::Threads ${CMAKE_DL_LIBS} m)
if(CHIRI_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(chiri_tool PUBLIC ${sanitizers})
  target_link_options(chiri_tool PUBLIC ${sanitizers})
endif()

chiri_sources(cli_sources src/tool/cli)
add_executable(chiri ${cli_sources})
target_link_libraries(chiri PRIVATE chiri_tool PkgConfig::SCREEN)
# Binding a symbol between fork and exec would add the libraries' tables to the program's peak memory.
target_link_options(chiri PRIVATE "LINKER:-z,now")
