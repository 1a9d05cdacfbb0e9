# Each native program of the gauntlet runs unharmed under the heap's hooks, with the allocations that
# its first comment gives. heap_test.rb has those of malloc_counts.
require_relative "support/scenario"
require_relative "support/heap"

class HeapGauntletTest < Scenario
  include Heap

  # Allocations under each chain of frames.
  COUNTS = {
    "close_all_fds" => { %w[main work_after_closing] => 20_000 },
    "deep_recursion" => { ["main", "descend", "[frames omitted]", "descend", "work_at_bottom"] => 100 },
    "dlopen_reuse" => { %w[main alpha_work] => 600, %w[main beta_work] => 200 },
    "fork_threads" => { %w[main child_work] => 4000 },
    "sudden_death" => { %w[main work_before_death] => 3000 }
  }.freeze
  NAMES = Dir.glob("*.{c,cc}", base: File.join(ROOT, "tests/gauntlet")).map { File.basename(_1, ".*") } -
          ["plugin", *("generated_code" unless X86_64)]

  (NAMES - ["malloc_counts"]).each do |name|
    define_method("test_#{name}_exactly") do
      assert_equal "ok\n", record(gauntlet(name), flags: EXACT).out
      found = stacks("--metric", "alloc_count")
      COUNTS[name]&.each { |frames, count| assert_equal count, value_under(found, *frames), frames.last }
      assert_equal 0, value_under(found, "[truncated]")
      assert_equal 3_000_000, charged("live_bytes")["work_before_death"] if name == "sudden_death"
    end
  end

  NAMES.each do |name|
    define_method("test_#{name}_with_cpu") do
      assert_equal "ok\n", record(gauntlet(name), flags: WITH_CPU).out
      assert_operator totals["cpu"], :>, 400 * MS
      found = stacks("--metric", "alloc_count")
      COUNTS[name]&.each { |frames, count| assert_in_epsilon count, value_under(found, *frames), 0.5, frames.last }
    end
  end
end
