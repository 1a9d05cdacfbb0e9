# What is reused from one stack to the next is what the program itself says that it runs.
require_relative "support/ruby_scenario"

class RubyReuseTest < RubyScenario
  test_on(Rubies.fastest, "every_stack_is_right_as_frames_and_methods_come_and_go") do |ruby|
    run = record_ruby(ruby, "-r#{ruby_extension("allocate_once")}", workload("changing_stacks"),
                      flags: %w[-m heap --exact])
    expected = run.out.lines.to_h { _1.split.then { |stack, count| [stack, Integer(count)] } }
    found = Hash.new(0)
    stacks("--lines", "--metric", "alloc_count", "--focus", "call_malloc_once").each do |frames, count|
      found[frames.filter_map { _1[/step\d+:\d+\z/] }.join(";")] += count
    end
    assert_operator expected.size, :>, 150
    assert_empty (found.to_a - expected.to_a) + (expected.to_a - found.to_a)
  end
end
