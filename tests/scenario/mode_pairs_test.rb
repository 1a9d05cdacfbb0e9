# Each pair of modes that can be combined gives what each gives alone. The programs' comments give
# the answers.
require_relative "support/scenario"
require_relative "support/heap"

class ModePairsTest < Scenario
  include Heap

  ALL = %w[cpu wall heap objects calls instructions].freeze
  PAIRS = [%w[cpu wall], %w[cpu heap], %w[cpu objects], %w[wall heap], %w[wall objects], %w[heap objects]].freeze
  COUNTED = { "heap" => %w[alloc_count], "objects" => %w[objects retained_objects retained_bytes] }.freeze

  def test_all_other_pairs_are_refused
    (ALL.combination(2).to_a - PAIRS).each do |pair|
      assert_match(/cannot be recorded together/, chiri("record", "-m", pair.join(","), "--", "true").err)
    end
  end

  PAIRS.each do |pair|
    define_method("test_#{pair.join("_with_")}_in_ruby") { assert_pair(pair, ruby, "Object#") }
    next if pair.include?("objects")

    define_method("test_#{pair.join("_with_")}_on_one_processor") { assert_pair(pair, native, "") }
  end

  # The hooks take most of the time here. It is theirs, and not that of the code sampled before.
  def test_the_time_of_the_heaps_hooks_stays_where_they_were_called
    record(program("workloads/alloc_churn.c"), 1_000_000, flags: %w[-m cpu,heap --exact])
    hooks = stacks.select { |frames, _| frames.last == "[profiler]" }
    at_their_caller = hooks.sum { |frames, ns| frames[-2] == "replace_block" ? ns : 0 }
    sampled { assert_operator at_their_caller, :>, hooks.sum(&:last) * 0.9 }
  end

  private

  def ruby = [RbConfig.ruby, "--disable-gems", File.join(ROOT, "tests/programs/mode_pairs.rb")]

  def native
    processor = File.read("/proc/self/status")[/^Cpus_allowed_list:\s*(\d+)/, 1]
    ["taskset", "-c", processor, program("programs/mode_pairs.c")]
  end

  def measure(modes, command)
    record(*command, flags: ["-m", modes.join(","), *("--exact" if modes.intersect?(COUNTED.keys))])
  end

  # What the collector allocates for itself depends on when it has run. Ruby 3.1 does some of that in a job.
  def counts(mode)
    rows = COUNTED[mode].flat_map do |metric|
      charged(metric, "--ignore", "rb_postponed_job_flush").except("[gc]").map { [metric, *_1] }
    end
    rows.reject { _1.last.zero? }
  end

  def assert_same_rows(alone, paired) = assert_equal(alone - paired, paired - alone)

  def assert_pair(pair, command, prefix)
    alone = (pair & COUNTED.keys).to_h { [_1, measure([_1], command) && [counts(_1), totals]] }
    measure(pair, command)
    alone.each do |mode, (rows, sums)|
      assert_same_rows rows, counts(mode)
      %w[alloc_bytes peak_bytes].each { assert_in_epsilon sums[_1], totals[_1], 0.01, _1 } if mode == "heap"
    end
    (pair - COUNTED.keys).each { assert_time(_1, prefix) }
  end

  def assert_time(metric, prefix)
    found = stacks("--metric", metric)
    share = value_under(found, "#{prefix}compute").fdiv(value_under(found, "#{prefix}work"))
    sampled { assert_operator share, :>, 0.85, "compute's share of #{metric}" }
    assert_ms 100, found, "#{prefix}nap", "[sleep]" if metric == "wall"
  end
end
