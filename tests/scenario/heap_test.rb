# Heap profiles of native programs, whose comments give the right answers.
require_relative "support/scenario"
require_relative "support/heap"

class HeapTest < Scenario
  include Heap

  ALLOCATORS = { "glibc" => nil, "jemalloc" => "libjemalloc.so.2", "tcmalloc" => "libtcmalloc.so.4" }.freeze
  BLOCK_BYTES = { "malloc" => 100, "calloc" => 100, "posix_memalign" => 200, "aligned_alloc" => 512,
                  "memalign" => 96, "reallocarray" => 300, "strdup" => 16, "new" => 72, "new_array" => 700,
                  "aligned_new" => 384 }.freeze
  # Blocks, bytes, live blocks, live bytes and temporary blocks.
  MALLOC_COUNTS = BLOCK_BYTES.to_h do |name, bytes|
    ["via_#{name}", [10_000, bytes * 10_000, 0, 0, 10_000]]
  end.merge(
    "via_realloc" => [20_000, 50_500_000, 0, 0, 20_000], "via_other_thread" => [10_000, 480_000, 0, 0, 0],
    "failing_requests" => [0, 0, 0, 0, 0], "leak_known_blocks" => [123, 123_000, 123, 123_000, 0]
  ).freeze

  ALLOCATORS.each do |name, library|
    linked = library ? ["-Wl,--no-as-needed", "-l:#{library}"] : []
    env = { "LD_PRELOAD" => library }

    define_method("test_every_block_and_byte_is_counted_on_#{name}") do
      assert_equal "ok\n", record(program("gauntlet/malloc_counts.cc", *linked), flags: EXACT).out
      assert_charged %w[alloc_count alloc_bytes live_count live_bytes temporary_count], MALLOC_COUNTS
      assert_empty warnings
    end

    define_method("test_only_the_programs_own_mappings_are_counted_on_#{name}") do
      record(habits, "mappings", flags: EXACT, env:)
      assert_charged %w[alloc_bytes live_bytes],
                     "map" => [41 * MIB, 38 * MIB], "map_and_grow" => [4 * MIB] * 2,
                     "allocate_what_malloc_maps" => [16 * MIB] * 2
      assert_equal 45 * MIB, charged("alloc_bytes", "--by", "label:allocator")["mmap"]
      assert_in_delta 58 * MIB, totals["live_bytes"], MIB / 4
    end
  end

  ALLOCATORS.transform_values { { "LD_PRELOAD" => _1 } }.each do |name, env|
    define_method("test_odd_requests_behave_as_without_chiri_on_#{name}") do
      bare = execute!(habits, "odd_requests", env:).out
      [SAMPLED, EXACT].each { assert_equal bare, record(habits, "odd_requests", flags: _1, env:).out }
      assert_charged %w[alloc_count live_count live_bytes],
                     "failing_requests" => [0, 0, 0], "empty_requests" => [3, 3, 0],
                     "outlives_a_failed_realloc" => [1, 1, 777], "is_resized_to_nothing" => [1, 0, 0]
    end

    define_method("test_new_fails_and_recovers_as_without_chiri_on_#{name}") do
      assert_equal "ok\n", record(operators, flags: EXACT, env:).out
      assert_operators_counted
    end

    define_method("test_threads_free_each_others_blocks_on_#{name}") do
      record(habits, "trading", flags: EXACT, env:)
      assert_charged %w[alloc_count alloc_bytes live_count live_bytes], "trade" => [200_000, 8_000_000, 0, 0]
    end
  end

  def test_a_cxx_plugin_of_a_c_program
    assert_equal "ok\n", record(plugin_host, operators("-shared", "-fPIC"), "run_operators", flags: EXACT).out
    assert_operators_counted
  end

  def test_reserved_address_space_counts_while_it_can_be_used
    record(habits, "arena", flags: EXACT)
    assert_charged %w[alloc_count alloc_bytes live_bytes],
                   "map" => [0, 0, 0], "arena" => [0, 0, 0],
                   "grow_the_arena" => [10, 10 * MIB, 6 * MIB], "fill_the_gap" => [1, 3 * MIB, 3 * MIB]
  end

  def test_rusts_wrappers_are_not_charged
    write("app.rs",
          "fn main() { std::hint::black_box((Vec::<u8>::with_capacity(70_000), Box::new([1u8; 30_000]))); }")
    execute!("rustc", "-O", "-g", "app.rs")
    record("./app", flags: EXACT)
    assert_equal 100_000, value_under(stacks, "app::main")
    assert_empty charged_functions.grep(/alloc::alloc|raw_vec|__r/)
  end

  def test_valloc_pvalloc_and_sized_frees
    record(habits, "rare_functions", flags: EXACT)
    assert_charged %w[alloc_bytes live_bytes], "rare_functions" => [13_420, 8192]
  end

  def test_wrappers_are_charged_only_when_asked
    record(gauntlet("malloc_counts"), flags: EXACT)
    assert_equal 0, charged("alloc_count")["strdup"]
    counts = charged("alloc_count", "--allocators")
    assert_equal [10_000, 0], [counts["strdup"], counts["via_strdup"]]
  end

  def test_the_peak_has_what_was_live_at_that_moment
    summary = record(habits, "peak", flags: EXACT).err
    assert_charged %w[peak_bytes live_bytes], "fill" => [35_000_000, 30_000_000]
    at_peak = stacks("--metric", "peak_bytes")
    assert_equal([5_000_000, 30_000_000, 0], %w[before at after].map do
                                               value_under(at_peak, "#{_1}_the_peak")
                                             end)
    assert_match(/^peak +33\.4 MiB tracked, \S+ MiB resident: the other \S+ MiB is code/, summary)
    refute_match(/estimate/, summary)
  end

  def test_memory_over_time_has_each_level
    record(habits, "peak", flags: EXACT)
    points = chiri!("info", "--json").json["points"].map { _1.values_at("time_ns", "value") }
    lasting = points.each_cons(2).filter_map { |(from, level), (to, _)| level if to - from > 45 * MS }
    assert_empty([20, 35, 5] - lasting.map { (_1 / 1e6).round })
    assert_in_delta 30_000_000, points.last.last, 1e4
    assert_match(/^live +\S*█\S*▇ over \S+ m?s, highest at/,
                 chiri!("info", env: { "LC_ALL" => "C.UTF-8" }).out)
  end

  def test_a_sampled_peak_is_near_and_called_an_estimate
    assert_match(/estimates from samples/, record(habits, "peak", flags: SAMPLED).err)
    assert_in_epsilon 35_000_000, totals["peak_bytes"], 0.15
    assert_match(/an estimate/, chiri!("report").out)
  end

  # Each function gets at least 10,000 samples, so 5% is five deviations.
  def test_samples_are_unbiased_for_every_size
    record(habits, "rhythm", flags: SAMPLED)
    bytes = charged("alloc_bytes")
    counts = charged("alloc_count")
    { "tiny" => [400, 16], "middling" => [2, 4096], "interval" => [1, 32_768] }.each do |name, (count, size)|
      assert_in_epsilon 50_000 * count, counts["#{name}_blocks"], 0.05, name
      assert_in_epsilon 50_000 * count * size, bytes["#{name}_blocks"], 0.05, name
    end
  end

  def test_sampled_totals_come_within_five_percent_of_exact_ones
    exact, sampled = [EXACT, SAMPLED].map { record(churn, 1_000_000, 2, flags: _1) && totals }
    assert_in_delta 2_000_000, exact["alloc_count"], 10
    %w[alloc_bytes alloc_count].each { assert_in_epsilon exact[_1], sampled[_1], 0.05, _1 }
  end

  def test_each_stack_gets_its_own_blocks
    record(churn, 100_000, flags: EXACT)
    random = 1
    expected = Array.new(100_000) do
      (random = ((random * 1_664_525) + 1_013_904_223) & 0xffffffff) >> 9 & 63
    end.tally
    found = stacks("--metric", "alloc_count", "--focus", "replace_block").to_h.transform_keys do |frames|
      frames.grep(/turn_/).map { _1 == "turn_left" ? 1 : 0 }.join.to_i(2)
    end
    assert_equal expected, found
  end

  def test_stacks_that_look_alike_are_told_apart
    [habits, program("programs/heap_habits.c", "-O0", "-fno-omit-frame-pointer")].each do |built|
      record(built, "look_alikes", flags: EXACT)
      found = stacks("--metric", "alloc_count")
      assert_equal([30_000, 10_000], %w[high low].map { value_under(found, "main", "by_#{_1}_road") })
    end
  end

  def test_memory_and_file_do_not_grow_with_the_allocations
    (short_file, short_memory), (long_file, long_memory) = [100_000, 2_000_000].map do |allocations|
      record(churn, allocations, flags: EXACT)
      [File.size(path("profile.chiri")), chiri!("info", "--json").json["facts"]["peak_resident_bytes"]]
    end
    assert_operator long_file, :<, short_file * 2
    assert_operator long_memory, :<, short_memory + MIB
  end

  def test_the_boehm_collector_linked_or_loaded
    source = "programs/heap_collected.c"
    [[program(source, "-lgc")],
     [plugin_host, program(source, "-shared", "-fPIC", "-lgc"), "run_collector"]].each do |command|
      assert_equal "ok\n", record(*command, flags: EXACT).out
      assert_charged %w[alloc_count alloc_bytes live_bytes],
                     "keep_reachable" => [1000, 1_000_000, 1_000_000], "resize_and_free" => [3, 5300, 0]
      assert_equal 100_000_000, charged("alloc_bytes")["make_garbage"]
      assert_operator charged("live_bytes")["make_garbage"], :<, 100_000
      assert_operator totals["peak_bytes"], :<, 20_000_000
      assert_equal 0, charged("alloc_bytes", "--by", "label:allocator")["mmap"]
    end
  end

  def test_an_allocator_inside_the_program_gets_a_warning
    record(program("programs/heap_collected.c", "-l:libgc.a"), flags: SAMPLED)
    assert_match(/linked into it statically \(GC_malloc\)/, warnings.join)
  end

  def test_a_static_program_is_refused_with_the_fix
    run = chiri("record", *SAMPLED, "--", program("programs/heap_habits.c", "-static"), "peak")
    assert_equal [1, ""], [run.status, run.out]
    assert_match(/statically linked/, run.err)
  end

  private

  def habits = program("programs/heap_habits.c")
  def churn = program("workloads/alloc_churn.c")
  def charged_functions = charged("alloc_bytes").select { |_, bytes| bytes.positive? }.keys
  def plugin_host = program("programs/heap_plugin_host.c")
  def operators(*flags) = program("programs/heap_operators.cc", "-std=c++17", "-fsized-deallocation", *flags)

  def assert_operators_counted
    assert_charged %w[alloc_count alloc_bytes live_count], "every_form" => [3, 600, 0],
                                                           "after_failures" => [1, 64, 0]
    assert_equal 8000, value_under(stacks, "fill_a_vector")
    assert_empty charged_functions.grep(/::(_M_)?(allocate|create_storage)|operator new/)
  end
end
