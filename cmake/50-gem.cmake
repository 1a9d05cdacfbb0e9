# The gem's extension. `ruby -Igem/lib -Ibuild/gem` uses it where it is built, and the gem installs
# the component `gem`, which is one flat folder.
chiri_sources(extension_sources gem/ext)
add_library(chiri_extension MODULE ${extension_sources})
target_link_libraries(chiri_extension PRIVATE chiri_flags chiri_agent)
target_compile_options(chiri_extension PRIVATE -O2 -fvisibility=hidden)
set(native ${PROJECT_BINARY_DIR}/gem/chiri/native)
set_target_properties(chiri_extension PROPERTIES PREFIX "" OUTPUT_NAME extension
  LIBRARY_OUTPUT_DIRECTORY ${native} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lean")
add_dependencies(chiri_extension chiri)

# Unless `chiri record` has preloaded an agent, the extension gets the lean one. Loaded this late,
# the allocator's hooks would see nothing, yet stand in the way of C++ extensions.
file(MAKE_DIRECTORY ${native}/lean)
file(CREATE_LINK ../libchiri-lean.so ${native}/lean/libchiri.so.0 SYMBOLIC)
foreach(name chiri libchiri-lean.so)
  file(CREATE_LINK ../../../${name} ${native}/${name} SYMBOLIC)
endforeach()

install(TARGETS chiri chiri_agent chiri_lean_agent chiri_vtune chiri_extension
  DESTINATION . COMPONENT gem EXCLUDE_FROM_ALL)
install(DIRECTORY ${native}/lean DESTINATION . COMPONENT gem EXCLUDE_FROM_ALL)
