cmake_minimum_required(VERSION 3.20)
project(simulator LANGUAGES C)

option(USE_PROFILER "Profile the guest program's run, by opcode" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

add_executable(simulator simulator.c)
# Without the option, the simulator builds where chiri is not installed.
if(USE_PROFILER)
  find_package(chiri REQUIRED)
  target_link_libraries(simulator PRIVATE chiri::chiri)
  target_compile_definitions(simulator PRIVATE USE_PROFILER)
endif()
