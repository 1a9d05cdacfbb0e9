# The BPF copier, compiled by clang and embedded in the command. Without clang or libbpf the kernel
# source has only perf's own copies of the stack.
option(CHIRI_BPF "Build the BPF copier, if clang and libbpf are there" ON)
find_program(CHIRI_CLANG NAMES clang clang-21 clang-20 clang-19 clang-18 clang-17 clang-16 clang-15 clang-14)
pkg_check_modules(BPF QUIET IMPORTED_TARGET libbpf>=1.0)
execute_process(COMMAND ${CHIRI_CLANG} -target bpf -fsyntax-only -xc /dev/null
  RESULT_VARIABLE clang_status OUTPUT_QUIET ERROR_QUIET)
if(NOT CHIRI_BPF OR NOT BPF_FOUND OR NOT clang_status EQUAL 0)
  chiri_leave_out("The BPF copier" "CHIRI_BPF, clang, and libbpf 1.0 or newer")
  return()
endif()

string(REPLACE "x86_64" x86 bpf_architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE "aarch64" arm64 bpf_architecture ${bpf_architecture})
set(bpf_includes ${BPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM bpf_includes PREPEND -idirafter)
set(bpf_flags -target bpf -mcpu=v3 -O2 -g -ffreestanding -D__TARGET_ARCH_${bpf_architecture}
  -I${PROJECT_SOURCE_DIR}/src ${bpf_includes} -Wall -Wextra)
# For clang-tidy.
list(JOIN bpf_flags "\n" lines)
file(WRITE ${PROJECT_BINARY_DIR}/generated/bpf/compile_flags.txt "${lines}\n")

set(bpf_object ${PROJECT_BINARY_DIR}/generated/bpf/copier.o)
add_custom_command(OUTPUT ${bpf_object}
  COMMAND ${CHIRI_CLANG} ${bpf_flags} $<$<BOOL:${CHIRI_WERROR}>:-Werror> -MD -MF ${bpf_object}.d
          -c ${PROJECT_SOURCE_DIR}/src/bpf/copier.c -o ${bpf_object}
  DEPENDS ${PROJECT_SOURCE_DIR}/src/bpf/copier.c
  DEPFILE ${bpf_object}.d
  COMMENT "Compiling the BPF copier"
  COMMAND_EXPAND_LISTS VERBATIM)
set_source_files_properties(src/tool/sources/kernel/copier.c PROPERTIES
  OBJECT_DEPENDS ${bpf_object} COMPILE_DEFINITIONS CHIRI_BPF_OBJECT="${bpf_object}")
target_link_libraries(chiri_tool PUBLIC PkgConfig::BPF)
