# A rescued overflow of the machine stack ends neither the counting nor the program's own tracing.
require_relative "support/ruby_scenario"

class RubyOverflowTest < RubyScenario
  PROGRAM = File.join(ROOT, "tests/programs/ruby_overflows.rb")
  OUTPUT = "SystemStackError 100\n" * 5

  %w[calls objects safe_points blocks].each do |kind|
    rubies = kind == "safe_points" ? Rubies.interpreters : Rubies.interpreters.values_at(0, -1).uniq

    test_on rubies, "calls_are_counted_after_a_recursion_with_#{kind}" do |ruby|
      assert_equal OUTPUT, record_ruby(ruby, PROGRAM, kind, flags: %w[-m calls], rlimit_stack: 2 << 20).out
      assert_equal 500, rows.dig("Object#after", "calls")
    end

    test_on rubies, "objects_are_counted_after_a_recursion_with_#{kind}" do |ruby|
      run = record_ruby(ruby, PROGRAM, kind, flags: %w[-m objects --exact], rlimit_stack: 2 << 20)
      assert_equal OUTPUT, run.out
      assert_equal 500, rows("--by", "label:class").dig("After", "self")
      refute_match(/^warning/, run.err)
    end
  end

  # No exception and no collection follows. Clock -4 is the thread's CPU time as the kernel's ticks count it:
  # on a busy machine, a thread that keeps reading the exact one may run only between ticks.
  TURN_BACK = <<~RUBY.freeze
    class After; end
    def cpu_seconds = Process.clock_gettime(-4)
    def go_on(start = cpu_seconds) = (nil while cpu_seconds < start + 0.05; 500.times { After.new })
    GC.disable
    done = Queue.new
    Thread.new { turn_back; ARGV.first == "itself" && go_on; done << true; sleep }
    done.pop
    go_on unless ARGV.first == "itself"
  RUBY

  %w[itself another_thread].product(%w[objects cpu,objects]).each do |who, modes|
    test_on Rubies.interpreters.values_at(0, -1).uniq, "#{modes}_of_#{who}_after_a_recursion_turns_back" do |ruby|
      record_ruby(ruby, "-r#{ruby_extension("nearly_full_stack")}", "-e", TURN_BACK, who,
                  flags: ["-m", modes, "--exact"])
      assert_includes rows("--metric", "objects", "--by", "function").keys, "[stack nearly full]"
      assert_equal 500, rows("--metric", "objects", "--by", "label:class").dig("After", "self")
    end
  end
end
