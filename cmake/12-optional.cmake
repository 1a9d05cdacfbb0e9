# Libraries without which chiri lacks one feature, and says so when that is used. Each is tried as
# chiri uses it, so that a version that is too old or too new counts as missing.
include(CheckCSourceCompiles)
option(CHIRI_COMPLETE "Fail when an optional library is missing" OFF)

function(chiri_leave_out feature needs)
  if(CHIRI_COMPLETE)
    message(FATAL_ERROR "${feature} needs ${needs}")
  endif()
  message(STATUS "${feature} is left out: it needs ${needs}")
endfunction()

# If `code` builds with `libraries`, links them, and defines `name` for the file `user`.
function(chiri_use_if_suitable name user libraries code feature needs)
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_REQUIRED_FLAGS -Werror=implicit-function-declaration)
  set(CMAKE_REQUIRED_LIBRARIES ${libraries})
  # The library may have been installed or upgraded since the last time.
  unset(${name} CACHE)
  if(NOT libraries MATCHES "NOTFOUND$")
    check_c_source_compiles("${code}" ${name})
  endif()
  if(${name})
    set_property(SOURCE ${user} APPEND PROPERTY COMPILE_DEFINITIONS ${name})
    target_link_libraries(chiri_tool PUBLIC ${libraries})
  else()
    chiri_leave_out("${feature}" "${needs}")
  endif()
endfunction()

find_library(ZYDIS_LIBRARY Zydis)
chiri_use_if_suitable(CHIRI_HAS_ZYDIS src/tool/disasm/decode_x86_64.c ${ZYDIS_LIBRARY} [[
  #include <Zydis/Zydis.h>
  _Static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) >= 4, "");
  int main(void)
  {
      return ZydisDecoderDecodeFull(0, 0, 0, 0, 0) + ZydisFormatterFormatInstruction(0, 0, 0, 0, 0, 0, 0, 0);
  }]] "annotate --asm for x86-64" "Zydis 4 or newer")

pkg_check_modules(CAPSTONE QUIET IMPORTED_TARGET capstone)
set(capstone capstone-NOTFOUND)
if(CAPSTONE_FOUND)
  set(capstone PkgConfig::CAPSTONE)
endif()
chiri_use_if_suitable(CHIRI_HAS_CAPSTONE src/tool/disasm/text_aarch64.c ${capstone} [[
  #include <capstone/capstone.h>
  _Static_assert(CS_API_MAJOR >= 4, "");
  int main(void)
  {
      return cs_disasm_iter(0, 0, 0, 0, cs_malloc(0));
  }]] "annotate --asm for AArch64" "Capstone 4 or newer")

# libcurl is loaded on demand, so the build needs only its headers.
chiri_use_if_suitable(CHIRI_HAS_CURL src/tool/push/client.c "" [[
  #include <curl/curl.h>
  int main(void)
  {
      return CURLINFO_RETRY_AFTER;
  }]] "record --push" "the headers of libcurl 7.66 or newer")
