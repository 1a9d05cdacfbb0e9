# The gauntlet under -m cpu,heap, where samples of time fall into the heap's hooks.
require_relative "support/heap_gauntlet"

class HeapGauntletSampledTest < Scenario
  include Heap
  include HeapGauntlet

  NAMES.each do |name|
    define_method("test_#{name}") do
      assert_unharmed_and_counted name, WITH_CPU, within: 0.5
      sampled { assert_operator totals["cpu"], :>, 400 * MS }
    end
  end
end
