# For the tarballs and the precompiled gems, to which scripts/portable adds the command's libraries.
# DT_RPATH, unlike DT_RUNPATH, also finds what those need in turn, so they stay as Debian built them,
# and no variable has to be set that the profiled program would inherit.
option(CHIRI_PORTABLE "Look for the command's libraries in the folder `bundled` of a tarball or gem" OFF)
if(CHIRI_PORTABLE)
  target_link_options(chiri PRIVATE "LINKER:--disable-new-dtags")
  set_target_properties(chiri PROPERTIES INSTALL_RPATH "$ORIGIN/bundled;$ORIGIN/${libraries_from_command}/chiri/bundled")
endif()
