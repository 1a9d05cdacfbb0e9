# Executables and libraries that are gone or replaced at the end keep their names and lines.
require_relative "support/scenario"
require_relative "support/perf_events"

class SymbolsHeldFilesTest < Scenario
  include PerfEvents

  HOST = "programs/vanishing_library.c".freeze
  NO_BUILD_ID = %w[-Wl,--build-id=none].freeze

  def assert_lines(*functions)
    found = stacks("--lines")
    functions.each { assert_operator value_under(found, /\A#{Regexp.escape(_1)}:[1-9]/), :>, 0, _1 }
    refute_match(/is gone|has changed/, chiri!("report").err)
  end

  def run_plugin(way, *build_flags, flags: [])
    FileUtils.cp(program(HOST, "-DPLUGIN", "-shared", "-fPIC", *build_flags), path("once.so"))
    chiri "record", *flags, "--", program(HOST), way, "./once.so"
    assert_lines "plugin_work"
  end

  %w[deleted threaded killed memfd threaded_memfd dev_memfd].each do |way|
    define_method("test_a_library_that_does_not_last_#{way}") do
      run_plugin way
      run_plugin way, *NO_BUILD_ID
    end
  end

  def test_a_library_in_a_memfd_from_outside
    need_perf_events
    run_plugin "open_memfd", flags: %w[--source kernel]
  end

  def build(name, *flags)
    write("#{name}.c", "void #{name}(void) { for (volatile long i = 0; i < 150000000; i++); }\n" \
                       "int main(void) { #{name}(); }")
    execute! "cc", "-g", *flags, "#{name}.c", "-o", name
  end

  { "with" => [], "without" => NO_BUILD_ID }.to_a.product(%w[auto kernel]).each do |(id, flags), source|
    define_method("test_programs_#{id}_build_ids_take_turns_at_one_path_#{source}") do
      need_perf_events if source == "kernel"
      %w[first second third].each { build(_1, *flags) }
      record "sh", "-c", "cp first app; ./app; cp second app; ./app; mv third app; ./app; rm app",
             flags: ["--source", source]
      assert_lines "first", "second", "third"
      assert_match(/\bcmp\b/, chiri!("annotate", "--asm", "--all", "second").out) if id == "with"
    end
  end

  def test_a_program_that_is_stripped_afterwards
    build "first"
    record "sh", "-c", "./first; strip first"
    assert_lines "first"
  end

  def test_go_run
    need_perf_events
    write("main.go", "package main\nvar sink int\nfunc main() { for i := 0; i < 300000000; i++ { sink &= i } }\n")
    record "go", "run", "main.go"
    assert_operator value_under(stacks, "runtime.main", "main.main"), :>, 0
  end

  def test_crystal_run
    write("work.cr", "@[NoInline]\ndef work\n  (1..20_000_000).sum { |i| i & 1 }\nend\nwork\n")
    record "crystal", "run", "work.cr", flags: %w[-F 100], env: { "CRYSTAL_CACHE_DIR" => path("cache") }
    assert_lines "work"
  end
end
