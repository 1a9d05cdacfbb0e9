# Writes a Makefile that builds the command, the agent and the extension with the project's own CMake
# rules. mkmf is not used, because it insists on Ruby's headers.
require "etc"
require "rbconfig"
require_relative "requirements"

complaint = Requirements.complaint
abort "\n#{complaint}\n" if complaint

generator = Requirements.command?("ninja") ? "Ninja" : "Unix Makefiles"
File.write("Makefile", <<~MAKE)
  sitearchdir = #{RbConfig::CONFIG["sitearchdir"]}
  CFLAGS ?= -O2

  all:
  \tcmake -S ../../.. -B build -G "#{generator}" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$(CFLAGS)"
  \tcmake --build build --target chiri_extension --parallel #{Etc.nprocessors}

  install:
  \tcmake --install build --component gem --prefix "$(sitearchdir)/chiri/native"
  \trm -rf build

  clean:
  \trm -rf build
MAKE
