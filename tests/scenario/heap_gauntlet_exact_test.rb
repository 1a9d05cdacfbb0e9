# The gauntlet under -m heap --exact. heap_test.rb has malloc_counts, on each allocator.
require_relative "support/heap_gauntlet"

class HeapGauntletExactTest < Scenario
  include Heap
  include HeapGauntlet

  (NAMES - ["malloc_counts"]).each do |name|
    define_method("test_#{name}") do
      assert_unharmed_and_counted name, EXACT, within: 0
      assert_equal 3_000_000, charged("live_bytes")["work_before_death"] if name == "sudden_death"
    end
  end
end
