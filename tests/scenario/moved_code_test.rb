# Code that was moved onto huge pages keeps its file's names and unwind tables.
require_relative "support/scenario"
require_relative "support/perf_events"

class MovedCodeTest < Scenario
  include PerfEvents

  SOURCE = "programs/moved_code.c".freeze
  BUILDS = { "program" => -> { program(SOURCE) },
             "program_with_its_header" => -> { program(SOURCE, "-Wl,-z,noseparate-code") },
             "library" => -> { program(SOURCE, "-DHOST", program(SOURCE, "-DPLUGIN", "-shared", "-fPIC")) } }.freeze

  def assert_named
    found = stacks("--lines")
    assert_operator value_under(found, /\A_start/, /\Amain:\d/, /\Aspin:\d/), :>, value_under(found) / 2
  end

  BUILDS.to_a.product(%w[anonymous memfd]).each do |(name, build), memory|
    define_method("test_a_#{name}_in_#{memory}_memory") do
      app = instance_exec(&build)
      record app, memory, 100_000_000
      assert_named
      need_perf_events
      record app, memory, 100_000_000, flags: %w[--source kernel]
      assert_named
      IO.popen([app, memory, (10**11).to_s]) do |running|
        running.gets
        chiri! "record", "-p", running.pid, "-d", "0.2"
      ensure
        Process.kill("KILL", running.pid)
      end
      assert_named
    end
  end
end
