# The native programs of the gauntlet, and the allocations that their first comments give.
require_relative "heap"
require_relative "scenario"

module HeapGauntlet
  NAMES = Dir.glob("*.{c,cc}", base: File.join(ROOT, "tests/gauntlet")).map { File.basename(_1, ".*") } -
          ["plugin", *("generated_code" unless X86_64)]

  # Under each chain of frames.
  COUNTS = {
    "close_all_fds" => { %w[main work_after_closing] => 20_000 },
    "deep_recursion" => { ["main", "descend", "[frames omitted]", "descend", "work_at_bottom"] => 100 },
    "dlopen_reuse" => { %w[main alpha_work] => 600, %w[main beta_work] => 200 },
    "fork_threads" => { %w[main child_work] => 4000 },
    "sudden_death" => { %w[main work_before_death] => 3000 }
  }.freeze

  def assert_unharmed_and_counted(name, flags, within:)
    assert_equal "ok\n", record(gauntlet(name), flags:).out
    found = stacks("--metric", "alloc_count")
    COUNTS[name]&.each do |frames, count|
      assert_in_epsilon count, value_under(found, *frames), within, frames.last
    end
    assert_equal 0, value_under(found, "[truncated]")
  end
end
