# Installs the libraries and headers, and describes them to find_package() and pkg-config: once for
# the build tree, and once for an installation, which may be moved.
include(CMakePackageConfigHelpers)

install(TARGETS chiri_agent chiri_gperftools)
install(TARGETS chiri_lean_agent DESTINATION ${CMAKE_INSTALL_LIBDIR}/chiri)
install(DIRECTORY include/chiri TYPE INCLUDE)

# Writes the descriptions into `folder`. `from_cmake` and `from_pkgconfig` lead from where each will
# lie to the libraries, and `headers` from there to the headers.
function(chiri_describe_package folder from_cmake from_pkgconfig headers)
  configure_file(cmake/package/chiri-config.cmake.in ${folder}/chiri-config.cmake @ONLY)
  write_basic_package_version_file(${folder}/chiri-config-version.cmake COMPATIBILITY SameMajorVersion)
  set(name chiri)
  set(description "Profiles and labels regions of a program")
  configure_file(cmake/package/library.pc.in ${folder}/chiri.pc @ONLY)
  set(name chiri-gperftools)
  set(description "chiri in place of gperftools' profilers")
  set(headers ${headers}/chiri/compat)
  configure_file(cmake/package/library.pc.in ${folder}/chiri-gperftools.pc @ONLY)
endfunction()

file(RELATIVE_PATH headers ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
chiri_describe_package(${PROJECT_BINARY_DIR} . . ${headers})

set(installed ${PROJECT_BINARY_DIR}/generated/package)
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
chiri_describe_package(${installed} ../.. .. ${headers})
install(FILES ${installed}/chiri-config.cmake ${installed}/chiri-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/chiri)
install(FILES ${installed}/chiri.pc ${installed}/chiri-gperftools.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
