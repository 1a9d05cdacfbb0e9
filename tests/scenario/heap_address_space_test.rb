# Address space that is only reserved is no heap. The program's comments give the answers.
require_relative "support/scenario"
require_relative "support/heap"

class HeapAddressSpaceTest < Scenario
  include Heap

  BYTES = %w[alloc_bytes peak_bytes live_bytes].freeze

  def test_stacks_are_left_out_and_do_not_move_the_peak
    assert_equal "45\n", record(address_space, "stacks", flags: EXACT).out
    assert_charged BYTES, "map_stacks" => [0, 0, 0], "allocate_briefly" => [3 * MIB, 3 * MIB, 0],
                          "map_guarded_buffers" => [2 * MIB, 0, 2 * MIB]
    assert_charged %w[alloc_count live_count], "map_stacks" => [0, 0]
    assert_equal 3 * MIB, chiri!("info", "--json").json["points"].map { _1["value"] }.max
  end

  def test_a_mapping_without_a_reserve_counts_by_its_resident_pages
    record(address_space, "sparse", flags: SAMPLED)
    assert_charged BYTES, "map_sparse_table" => [6 * MIB, 6 * MIB, 4 * MIB], "map_sparse_and_exit" => [MIB, 0, MIB]
  end

  def test_crystals_fiber_stacks_are_not_its_peak
    execute!("crystal", "build", File.join(ROOT, "tests/programs/heap_fibers.cr"),
             env: { "CRYSTAL_CACHE_DIR" => path("cache") })
    assert_equal "50\n", record("./heap_fibers", flags: EXACT).out
    assert_in_delta 4_000_000, totals["peak_bytes"], 300_000
  end

  private

  def address_space = program("programs/heap_address_space.c")
end
