# -m calls, beside counts that are known from the programs or from an independent counter.
require_relative "support/scenario"
require_relative "support/rubies"

class CallsTest < Scenario
  extend Rubies::Tests

  CALLS = %w[-m calls].freeze

  test_on(Rubies.fastest, "fib_is_counted_exactly") do |ruby|
    record(*ruby.command, File.join(ROOT, "tests/workloads/fib.rb"), flags: CALLS)
    expected = { "Object#fib" => 21_891, "Integer#<" => 21_891, "Integer#-" => 21_890, "Integer#+" => 10_945 }
    assert_equal expected, counts("--focus", "Object#fib").slice(*expected.keys)
  end

  test_on(Rubies.interpreters, "counts_equal_a_tracepoints") do |ruby|
    expected = record(*ruby.command, File.join(ROOT, "tests/programs/ruby_counted.rb"), flags: CALLS).json
    expected.delete("TracePoint#disable")
    assert_operator expected.size, :>, 200
    assert_equal expected.sort, counts("--focus", "Object#counted_work").slice(*expected.keys).sort
  end

  test_on(Rubies.fastest, "the_tree_is_right_however_methods_are_left") do |ruby|
    record(*ruby.command, File.join(ROOT, "tests/programs/ruby_exits.rb"), flags: CALLS)
    expected = %w[raise error_in_c throw break fiber thread fork defined_method].to_h { ["Object#by_#{_1}", 10] }
    expected.merge!("block in Object#by_fiber" => 10, "block in Object#by_thread" => 10, "Kernel#fork" => 10)
    assert_equal expected, callers_of("Object#landed")
    assert_equal({ "Array#each" => 10 }, callers_of("Object#by_raise"))
  end

  test_on(Rubies.fastest.last(1) | Rubies.fastest.first(1), "the_gauntlet_is_undisturbed") do |ruby|
    (Dir[File.join(ROOT, "tests/gauntlet/*.rb")] - [File.join(ROOT, "tests/gauntlet/gauntlet.rb")]).each do |script|
      run = record(*ruby.command, script, flags: CALLS)
      assert_equal "ok\n", run.out, script
      assert_match(/main\s+Ractor/, run.err) if script.end_with?("ractors.rb")
    end
  end

  # A literal makes no call, so the time of copying its million bytes is the method's own.
  def test_the_summary_is_the_flat_table_with_its_caveats
    script = write("copy.rb", <<~'RUBY')
      TEXT = "x" * 1_000_000
      def copy(left) = ["#{TEXT}#{left}", left.positive? && copy(left - 1)]
      50.times { copy(9) }
    RUBY
    summary = record("ruby", "--disable-gems", script, flags: CALLS).err
    [/% time +seconds +seconds +calls/, / 500 .* Object#copy \(recursive\)/, /tracing cost/, /YJIT/]
      .each { assert_match _1, summary }
    refute_match(/^warning/, summary)
  end

  def test_functions_too_short_to_time_are_named
    run = record("ruby", "--disable-gems", File.join(ROOT, "tests/workloads/fib.rb"), 24,
                 flags: [*CALLS, "--clock", "thread"])
    [run, chiri!("report")].each { assert_match(/tracing took most of the time in Object#fib /, _1.err) }
  end

  # The program makes each event several times dearer after its cost has been measured.
  def test_the_cost_that_is_taken_out_follows_the_machine
    record(program("programs/slowing_down.c", "-finstrument-functions"), flags: [*CALLS, "--clock", "thread"])
    cost = chiri!("info", "--json").json["facts"]["tracing_cost_ns"]
    assert_operator value_under(stacks, "make_calls"), :<, cost / 2
  end

  def test_each_clock_measures_what_it_says
    helpers = File.join(ROOT, "tests/gauntlet/gauntlet")
    script = "require #{helpers.dump}; def nap = sleep(0.3); nap; Thread.new { burn_ms(200) }.join"
    %w[wall cycles].each do |clock|
      record("ruby", "-e", script, flags: [*CALLS, "--clock", clock])
      assert_ms 300, stacks, "Object#nap"
    end
    %w[process thread].each do |clock|
      record("ruby", "-e", script, flags: [*CALLS, "--clock", clock])
      cost = chiri!("info", "--json").json["facts"]["tracing_cost_ns"]
      assert_operator value_under(stacks, "Object#nap") + value_under(stacks, "Thread#join"), :<, 20 * MS
      assert_includes 0..(220 * MS), value_under(stacks, "Object#burn_ms")
      assert_operator cost, :>, 100 * MS, "nearly all of that loop is the tracing's own time"
    end
  end

  %w[c++ clang++].each do |compiler|
    define_method("test_native_calls_from_#{compiler}") do
      traced = program("programs/traced_calls.cc", "-finstrument-functions", "-foptimize-sibling-calls", compiler:)
      alarms = Integer(record(traced, flags: CALLS).out)
      expected = { "fib" => 2 * 21_891, "jump_from" => 400, "throw_from" => 400, "descend" => 20_000,
                   "on_alarm" => alarms, "main" => 1 }
      assert_equal expected, counts.slice(*expected.keys)
      assert_equal({ "jumps" => 50 }, callers_of("after_jump"))
      assert_equal({ "jumps" => 100, "jump_from" => 300 }, callers_of("jump_from"))
      assert_equal({ "inlined" => 50, "exceptions" => 100, "in_child" => 1 }, callers_of("leaf"))
      assert_equal({ "main" => 1 }, callers_of("in_child"))
      assert_ms 200, stacks, "main", "idle"
      assert_operator value_under(stacks, "main", "busy"), :>, 170 * MS
    end
  end

  def test_a_program_without_instrumentation_gets_the_fix
    assert_match(/-finstrument-functions.*-m\s+instructions/m, record("true", flags: CALLS).err)
  end

  private

  def counts(*flags) = rows("--metric", "calls", *flags).transform_values { _1["self"] }

  def callers_of(function)
    calls = stacks("--metric", "calls").select { |frames, _| frames.last == function }
    calls.group_by { |frames, _| frames[-2] }.transform_values { |group| group.sum(&:last) }
  end
end
