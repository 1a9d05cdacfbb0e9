require "etc"
require "shellwords"

# What building the gem needs of the system, and how to get what is missing.
module Requirements
  Package = Struct.new(:debian, :fedora, :header, :pkg_config)

  COMPILER = Package.new("gcc libc6-dev", "gcc glibc-devel", "stdio.h")
  COMMANDS = {
    "make" => Package.new("make", "make"),
    "cmake" => Package.new("cmake", "cmake"),
    "pkg-config" => Package.new("pkg-config", "pkgconf-pkg-config")
  }.freeze
  # Not those of cmake/12-optional.cmake, which checks their versions and does without them.
  LIBRARIES = [
    Package.new("libdw-dev", "elfutils-devel", "elfutils/libdw.h", "libdw"),
    Package.new("libedit-dev", "libedit-devel", "editline/readline.h", "libedit"),
    Package.new("libelf-dev", "elfutils-libelf-devel", "gelf.h", "libelf"),
    Package.new("libjansson-dev", "jansson-devel", "jansson.h", "jansson"),
    Package.new("libncurses-dev", "ncurses-devel", "curses.h", "ncursesw"),
    Package.new("libzstd-dev", "libzstd-devel", "zstd.h", "libzstd"),
    Package.new("zlib1g-dev", "zlib-devel", "zlib.h", "zlib")
  ].freeze
  OLDEST_GLIBC = [2, 35].freeze

  class << self
    # Why the gem cannot be built here, or nil.
    def complaint
      return unsupported_system unless supported_system?

      packages = missing_packages
      return if packages.empty?

      <<~TEXT
        chiri cannot be built, because system packages are missing. Install them, then the gem again:

          Debian, Ubuntu:  sudo apt-get install #{packages.map(&:debian).join(" ")}
          Fedora:          sudo dnf install #{packages.map(&:fedora).join(" ")}
      TEXT
    end

    def command?(name)
      ENV.fetch("PATH", "").split(":").any? { File.executable?(File.join(_1, name)) }
    end

    private

    def glibc
      Etc.confstr(Etc::CS_GNU_LIBC_VERSION) if defined?(Etc::CS_GNU_LIBC_VERSION)
    rescue SystemCallError
      nil
    end

    def supported_system?
      RUBY_ENGINE == "ruby" && RUBY_PLATFORM.match?(/\A(x86_64|aarch64)-linux/) &&
        (glibc.to_s.scan(/\d+/).map(&:to_i) <=> OLDEST_GLIBC) >= 0
    end

    def unsupported_system
      "chiri needs CRuby on x86-64 or AArch64 Linux with glibc #{OLDEST_GLIBC.join(".")} or later, and " \
        "this is #{RUBY_ENGINE} on #{[RUBY_PLATFORM, *glibc].join(" with ")}. " \
        "In a Gemfile, keep it from other systems with install_if."
    end

    def missing_packages
      compiler = header?(COMPILER.header) ? [] : [COMPILER]
      compiler + COMMANDS.reject { |name, _| command?(name) }.values + LIBRARIES.reject { library?(_1) }
    end

    def library?(package)
      return header?(package.header) unless command?("pkg-config")

      system("pkg-config", "--exists", package.pkg_config)
    end

    def header?(name)
      compiler = [ENV.fetch("CC", "cc"), ENV.fetch("CFLAGS", "")].flat_map(&:shellsplit)
      found = system(*compiler, "-E", "-include", name, "-xc", File::NULL, %i[out err] => File::NULL)
      has_no_compiler = found.nil?
      has_no_compiler ? name != COMPILER.header && File.exist?("/usr/include/#{name}") : found
    end
  end
end
