# Heap profiles of Ruby programs.
require_relative "support/ruby_scenario"
require_relative "support/heap"

class HeapRubyTest < RubyScenario
  include Heap

  STRINGS = <<~RUBY.freeze
    class Cache
      def fill = @strings = Array.new(200) { "x" * 100_000 }
      def churn = 300.times { "y" * 50_000 }
    end
    cache = Cache.new
    cache.fill
    cache.churn
    GC.start
    exit!(0)
  RUBY

  test_on Rubies.fastest, "malloc_is_charged_to_ruby_frames" do |ruby|
    record_source(ruby, STRINGS, flags: EXACT)
    filling = value_under(stacks, "<main>", "Cache#fill", "block in Cache#fill", "String#*")
    assert_in_epsilon 20_000_000, filling, 0.01
    assert_in_epsilon 15_000_000, value_under(stacks("--lines"), "block in Cache#churn:3"), 0.1
    assert_in_epsilon 35_000_000, charged("alloc_bytes")["String#*"], 0.05
    live = stacks("--metric", "live_bytes")
    assert_in_epsilon 20_000_000, value_under(live, "Cache#fill"), 0.02
    assert_operator value_under(live, "Cache#churn"), :<, 1e6
    assert_operator totals["peak_bytes"], :<, 90_000_000, "the VM's reserves are no heap"
    assert_empty warnings
  end

  # Before 3.2 YJIT is written in C, and distributions strip its names.
  test_on Rubies.jits.select { _1.at_least?("3.2") }.last(1), "the_jit_compiler_keeps_its_own_memory" do |ruby|
    record_source(ruby, "20.times { eval('200.times { |i| i + 1 }') }", flags: EXACT)
    by_category = charged("alloc_bytes", "--by", "category")
    assert_operator by_category["JIT compiling"], :>, 10 * by_category["JIT code"]
  end

  # The Rubies take turns, which keeps this to two runs of each program.
  names = Dir.glob("*.rb", base: File.join(ROOT, "tests/gauntlet")) - ["gauntlet.rb"]
  names.product([EXACT, WITH_CPU]).zip(Rubies.fastest.cycle) do |(name, flags), variant|
    test_on [variant], "#{File.basename(name, ".rb")}_#{flags == EXACT ? "exactly" : "with_cpu"}" do |ruby|
      assert_equal "ok\n", record_ruby(ruby, File.join(ROOT, "tests/gauntlet", name), flags:).out
      found = stacks("--metric", "alloc_bytes")
      assert_whole found
      assert_operator value_under(found, "<main>"), :>, 0
    end
  end
end
