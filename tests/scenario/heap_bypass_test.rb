# Allocations that do not come through the exported hooks. The programs' comments give the answers.
require_relative "support/scenario"
require_relative "support/heap"

class HeapBypassTest < Scenario
  include Heap

  COUNTS = %w[alloc_count alloc_bytes live_bytes].freeze
  HOST = { "leak" => [100, 100_000, 100_000], "lend" => [50, 50_000, 0] }.freeze
  PLUGIN = { "leak_at_load" => [1, 1000, 1000], "leak_copy" => [1, 6, 6], "leak_mapping" => [1, 2 * MIB, MIB] }.freeze
  LIBRARIES = { "jemalloc" => "libjemalloc.so.2", "tcmalloc" => "libtcmalloc_minimal.so.4",
                "mimalloc" => "libmimalloc.so.2", "tbb" => "libtbbmalloc_proxy.so.2" }.freeze
  ENTRY_POINTS = { "jemalloc" => [5, 2440, 1030], "tcmalloc" => [6, 2100, 1000], "mimalloc" => [9, 7606, 1006],
                   "tbb" => [3, 1300, 1000] }.freeze

  { "deep" => HOST.merge(PLUGIN), "namespace" => HOST.merge(PLUGIN), "handle" => HOST, "alias" => HOST }
    .each do |way, expected|
    define_method("test_blocks_are_counted_once_by_way_of_#{way}") do
      [{}, { "LD_PRELOAD" => wrapper }, { "LD_PRELOAD" => "libjemalloc.so.2", "OTHER_ALLOCATOR" => "1" }].each do |env|
        command = [program("programs/heap_bypass.c"), way, plugin]
        assert_equal execute!(*command, env:).out, record(*command, flags: EXACT, env:).out
        assert_charged COUNTS, expected
        assert_empty warnings
      end
    end
  end

  ENTRY_POINTS.each do |name, expected|
    define_method("test_the_entry_points_of_#{name}") do
      record(entry_points, name, flags: EXACT, env: { "LD_PRELOAD" => LIBRARIES[name] })
      assert_charged COUNTS, "use_#{name}" => expected
      assert_empty warnings
    end

    # 6,000 samples, so 10% is seven deviations.
    define_method("test_what_#{name}_builds_on_its_other_functions_is_sampled_once") do
      record(entry_points, "often", flags: [*SAMPLED, "--interval", "32768"],
                                    env: { "LD_PRELOAD" => "#{LIBRARIES[name]}:libstdc++.so.6" })
      assert_in_epsilon 200_000 * 1024, value_under(stacks, "use_often"), 0.1
    end
  end

  def test_the_entry_points_of_the_boehm_collector
    record(entry_points, "boehm", "libgc.so.1", flags: EXACT, env: { "LD_PRELOAD" => "libgc.so.1" })
    assert_charged COUNTS, "use_boehm" => [3, 600, 300]
  end

  def test_an_allocator_that_is_loaded_later
    { "mimalloc" => "libmimalloc.so.2", "tbb" => "libtbbmalloc.so.2" }.each do |name, library|
      record(entry_points, name, library, flags: EXACT)
      assert_charged COUNTS, "use_#{name}" => ENTRY_POINTS[name]
      assert_operator totals["alloc_bytes"], :<, MIB / 4, "its own mappings"
    end
  end

  def test_a_program_that_links_jemalloc
    [%w[-Wl,-z,now], %w[-Wl,-z,lazy -no-pie], %w[-fno-plt]].each do |flags|
      record(entry_points("-DLINKED_TO_JEMALLOC", "-l:libjemalloc.so.2", *flags), flags: EXACT)
      assert_charged COUNTS, "keep" => [1000, 100_000_000, 100_000_000], "borrow" => [1000, 50_000_000, 0]
    end
  end

  def test_a_wrappers_blocks_are_sampled_once
    record(program("workloads/alloc_churn.c"), 300_000, flags: [*SAMPLED, "--interval", "4096"],
                                                        env: { "LD_PRELOAD" => wrapper })
    assert_in_epsilon 300_000, totals["alloc_count"], 0.1
  end

  def test_sbrk_and_syscall
    record(program("programs/heap_address_space.c"), "break", flags: EXACT)
    assert_charged %w[alloc_bytes live_bytes], "move_the_break" => [3 * MIB, 2 * MIB],
                                               "map_by_number" => [3 * MIB, 2 * MIB]
  end

  private

  def plugin = program("programs/heap_bypass.c", "-DPLUGIN", "-shared", "-fPIC", "-fno-builtin")
  def wrapper = program("programs/heap_wrapper.c", "-shared", "-fPIC", "-foptimize-sibling-calls")
  def entry_points(*flags) = program("programs/heap_entry_points.c", *flags)
end
