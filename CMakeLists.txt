cmake_minimum_required(VERSION 3.20)
project(chiri VERSION 0.1.0 DESCRIPTION "A profiler for Ruby, Python, native and JIT code" LANGUAGES C)

option(CHIRI_TESTS "Build the tests" OFF)
option(CHIRI_WERROR "Treat warnings as errors" OFF)
option(CHIRI_SANITIZE "Build the command and the unit tests with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

# What every target of ours is compiled with.
add_library(chiri_flags INTERFACE)
target_include_directories(chiri_flags INTERFACE src include)
target_compile_definitions(chiri_flags INTERFACE _GNU_SOURCE CHIRI_VERSION="${PROJECT_VERSION}")
target_compile_options(chiri_flags INTERFACE
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef
  -Wno-format-nonliteral -Wno-missing-field-initializers
  $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation> $<$<BOOL:${CHIRI_WERROR}>:-Werror>)

# Sets `variable` to the C files beneath the given folders, so that a new file needs no build rule.
function(chiri_sources variable)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# The parts of the build, in the order of their numbers.
file(GLOB parts CONFIGURE_DEPENDS cmake/[0-9]*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
