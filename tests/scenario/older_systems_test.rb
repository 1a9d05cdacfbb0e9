# chiri where the kernel or glibc is older than this machine's. Preloaded libraries stand in for them.
require_relative "support/scenario"
require_relative "support/perf_events"

class OlderSystemsTest < Scenario
  include PerfEvents

  def preload(name) = { "LD_PRELOAD" => program("programs/#{name}.c", "-shared", "-fPIC") }

  def two_kinds_of_core
    need_perf_events
    { "big" => 8, "little" => 9 }.each do |unit, type|
      write("units/#{unit}/type", "#{type}\n")
      write("units/#{unit}/cpus", "\n")
    end
    { "CORE_UNITS" => path("units/*/cpus"), **preload("two_kinds_of_core") }
  end

  def on_the_last_processor
    ["taskset", "--cpu-list", File.read("/proc/self/status")[/^Cpus_allowed_list:.*\b(\d+)$/, 1]]
  end

  def test_stat_counts_on_every_kind_of_core_without_the_extended_event_type
    run = chiri!("stat", "--json", "--", *on_the_last_processor, program("programs/spin.c"), 100,
                 env: two_kinds_of_core)
    cycles = run.json["metrics"].find { _1["name"] == "cycles" }
    assert_operator cycles["median"], :>, 90 * MS
    refute cycles["estimated"]
  end

  def test_cycles_are_sampled_without_the_extended_event_type
    record(*on_the_last_processor, program("programs/spin.c"), 200, flags: %w[-e cycles], env: two_kinds_of_core)
    assert_operator value_under(stacks, "main", "spin"), :>, 0
  end

  def test_an_old_glibc_is_named_before_the_program_starts
    run = chiri("record", "--", "touch", "started", env: preload("old_glibc"))
    assert_includes run.err, "needs glibc 2.35, and this system has 2.34"
    refute_path_exists path("started")
  end
end
