# Builds the native programs that tests and benchmarks profile, once for each source and set of flags.
require "digest"
require "fileutils"
require "open3"

module Programs
  # No frame pointers, as in most distributions. Eager binding keeps the lazy resolver, which needs
  # kilobytes of stack, out of the programs with small stacks.
  FLAGS = %w[-O2 -g -D_GNU_SOURCE -pthread -fomit-frame-pointer -fno-optimize-sibling-calls -Wl,-z,now].freeze
  PLUGIN_FRAME_BYTES = { "alpha" => 512, "beta" => 2048 }.freeze

  # For C and for C++. A test of another machine has others.
  def compilers = %w[cc c++]
  def target_flags = []

  # `source` is a path from tests/, or an absolute one. Returns the program's path.
  def program(source, *flags, compiler: nil)
    source = File.expand_path(source, File.join(ROOT, "tests"))
    compiler ||= compilers[source.end_with?(".c") ? 0 : 1]
    flags += target_flags
    inputs = [source, *Dir[File.join(File.dirname(source), "*.h")], *Dir["#{ROOT}/{include/chiri,tests/gauntlet}/*.h"]]
    digest = Digest::SHA256.hexdigest([compiler, *flags, *inputs.map { File.binread(_1) }].inspect)[0, 12]
    output = File.join(BUILD, "programs", digest, File.basename(source, ".*"))
    compile(output, compiler, *FLAGS, "-I#{ROOT}/include", "-I#{ROOT}/tests/gauntlet", source, *flags)
  end

  # One of tests/gauntlet's native programs, with its plugins beside it.
  def gauntlet(name)
    source = Dir[File.join(ROOT, "tests/gauntlet/#{name}.{c,cc}")].first
    return program(source) unless name.start_with?("dlopen")

    program(source, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins").tap do |built|
      PLUGIN_FRAME_BYTES.each do |plugin, bytes|
        compile(File.join(File.dirname(built), "plugins/lib#{plugin}.so"), compilers[0], *FLAGS, *target_flags,
                "-shared", "-fPIC", "-DWORK_FUNCTION=#{plugin}_work", "-DFRAME_BYTES=#{bytes}",
                "#{ROOT}/tests/gauntlet/plugin.c")
      end
    end
  end

  # The Ruby extension in tests/programs/NAME.c, as a path for `require`.
  def ruby_extension(name)
    built = program("programs/#{name}.c", "-shared", "-fPIC")
    "#{built}.so".tap { FileUtils.ln_sf(built, _1) unless File.exist?(_1) }
  end

  private

  def compile(output, *command)
    return output if File.exist?(output)

    FileUtils.mkdir_p(File.dirname(output))
    partial = "#{output}.#{Process.pid}"
    messages, status = Open3.capture2e(*command, "-o", partial)
    raise "#{command.join(" ")} failed:\n#{messages}" unless status.success?

    File.rename(partial, output)
    output
  end
end
