# Crystal allocates from the Boehm collector, through wrappers that lose their types when inlined.
require_relative "support/scenario"
require_relative "support/heap"

class HeapCrystalTest < Scenario
  include Heap

  def test_memory_is_charged_to_the_arrays_growth
    execute!("crystal", "build", "--release", File.join(ROOT, "tests/workloads/array_push.cr"),
             env: { "CRYSTAL_CACHE_DIR" => path("cache") })
    assert_equal "50000000\n", record("./array_push", flags: SAMPLED).out
    %w[alloc_bytes peak_bytes].each do |metric|
      name, bytes = charged(metric).max_by(&:last)
      assert_match(/array.*capacity/i, name)
      assert_operator bytes, :>=, 50_000_000 * 4
      assert_operator bytes, :>, totals[metric] * 0.9
    end
    assert_operator totals["peak_bytes"], :<, totals["alloc_bytes"] / 2
  end
end
