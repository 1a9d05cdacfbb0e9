# Installs the command with its manual and completions, and describes the .deb. The libraries and
# headers have their rules beside their targets.
install(TARGETS chiri)
install(FILES README.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# Installs what `chiri ARGUMENTS...` prints as `name` in `folder`.
function(chiri_install_printed folder name)
  set(file ${PROJECT_BINARY_DIR}/generated/printed/${name})
  add_custom_command(OUTPUT ${file} DEPENDS chiri VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/generated/printed
    COMMAND chiri ${ARGN} > ${file})
  add_custom_target(print_${name} ALL DEPENDS ${file})
  add_dependencies(products print_${name})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

if(NOT CHIRI_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  chiri_install_printed(${CMAKE_INSTALL_MANDIR}/man1 chiri.1 manual)
  chiri_install_printed(${CMAKE_INSTALL_DATADIR}/bash-completion/completions chiri completions bash)
  chiri_install_printed(${CMAKE_INSTALL_DATADIR}/zsh/site-functions _chiri completions zsh)
  chiri_install_printed(${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d chiri.fish completions fish)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The chiri authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# These are loaded when they are needed: the C++ demangler, the debuginfod client, and libcurl.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libstdc++6)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1 | libdebuginfod1t64, libcurl4 | libcurl4t64")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "valgrind, libc6-dbg")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "One command gives whole stacks for CPU time, waits, memory and exact call\ncounts, down to the line and the instruction: for a program that it launches,\nfor one that is running, or always on.")
include(CPack)
