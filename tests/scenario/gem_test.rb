# The gem's own interface, with the agent loaded late and under `chiri record`.
require_relative "support/gem_scenario"

class GemTest < GemScenario
  FIB_COUNTS = { "Object#fib" => 21_891, "Integer#<" => 21_891, "Integer#-" => 21_890,
                 "Integer#+" => 10_945 }.freeze

  test_on(Rubies.fastest, "a_block_is_sampled_in_old_and_new_threads") do |ruby|
    value = ask(<<~RUBY, ruby)
      def outside = burn_ms(30)
      def inside = burn_ms(100)
      def in_old = burn_ms(100)
      def in_new = burn_ms(100)
      signal = Queue.new
      old = Thread.new { signal.pop && in_old }
      outside
      result = Chiri.profile("block.chiri") do
        inside
        signal << true
        old.join
        Thread.new { in_new }.join
        :returned
      end
      outside
      answer result.value
    RUBY
    assert_equal ["returned"], value
    found = stacks("block.chiri")
    %w[inside in_old in_new].each { assert_ms 100, found, "Object##{_1}", "Object#burn_ms", within: 0.25 }
    assert_equal 0, value_under(found, "Object#outside")
    assert_whole found
  end

  test_on(Rubies.fastest, "counts_are_exact_in_one_profile_after_another") do |ruby|
    first, paused, objects = ask(<<~RUBY, ruby)
      Point = Class.new
      first = Chiri.profile(mode: :calls) { fib(20) }
      Chiri.start(mode: :calls, paused: true)
      fib(5)
      Chiri.resume
      fib(10)
      Chiri.pause
      fib(5)
      paused = Chiri.stop
      objects = Chiri.profile(mode: :objects, exact: true) { 1000.times { Point.new } }
      answer first.rows.to_h { [_1.name, _1.calls] }, paused["Object#fib"].calls, objects["Point"].self
    RUBY
    assert_equal(FIB_COUNTS, first.reject { |name, calls| calls.zero? || name.start_with?("Chiri") })
    assert_equal [177, 1000], [paused, objects]
  end

  # Each place allocates a number of objects that is its own power of two.
  test_on(Rubies.fastest, "labels_follow_blocks_exceptions_fibers_and_threads") do |ruby|
    counts, = ask(<<~RUBY, ruby)
      Point = Class.new
      def points(count) = count.times { Point.new }
      result = Chiri.profile(mode: :objects, exact: true) do
        older = Fiber.new { Chiri.label(op: :older) { Fiber.yield; points(1) }; points(2) }
        older.resume
        points(4)
        Chiri.label(op: "outer", other: 1) do
          older.resume
          points(8)
          failure { Chiri.label(:op, :raising) { points(16); raise } }
          catch(:out) { Chiri.label(op: 7) { points(32); throw :out } }
          Fiber.new { points(64); Chiri.label(:op, :left_on); Fiber.yield }.resume
          points(128)
          Thread.new { points(256); Chiri.label(op: :thread); points(512) }.join
          Thread.new { Fiber.new { Chiri.label(:op, :left_on); Fiber.yield }.resume; points(1024) }.join
          GC.start
          Chiri.label(op: nil) { points(2048) }
        end
        points(4096)
      end
      answer result.rows(by: "label:op", label: { class: "Point" }).to_h { [_1.name, _1.self] }
    RUBY
    assert_equal({ "older" => 1, "outer" => 8 + 64 + 128, "raising" => 16, "7" => 32, "thread" => 512,
                   "[no label]" => 2 + 4 + 256 + 1024 + 2048 + 4096 }, counts)
  end

  test_on(Rubies.fastest, "auto_prints_the_flat_table_at_exit") do |ruby|
    run = execute!(*gem_command(ruby, "-rchiri/auto", workload("fib")))
    assert_equal "6765\n", run.out
    assert_includes run.err, "% time"
    FIB_COUNTS.each { |name, calls| assert_match(/ #{calls} .* #{Regexp.escape(name)}/, run.err) }
  end

  test_on(Rubies.interpreters, "a_new_ractor_is_sampled_or_said_to_be_missing") do |ruby|
    report, = ask(<<~RUBY, ruby)
      ending = Ractor.method_defined?(:take) ? :take : :value
      result = Chiri.profile { Ractor.new { burn_ms(100) }.public_send(ending) }
      answer result.to_s
    RUBY
    if ruby.at_least?("3.2")
      assert_ms 100, stacks, "Object#burn_ms"
      refute_includes report, "warning"
    else
      assert_ms 100, stacks, "[unsampled]"
      assert_match(/^warning: \[unsampled\] .* Ractors .* chiri record/, report)
    end
  end

  def test_a_program_that_ignores_its_children_gets_answers
    calls, message = ask(<<~RUBY)
      result = Chiri.profile(mode: :calls) { fib(10) }
      trap("CHLD", "IGNORE")
      answer result["Object#fib"].calls, failure { result.rows(by: :colour) }
    RUBY
    assert_equal 177, calls
    assert_includes message, "colour"
  end

  def test_auto_honours_the_variables_of_ruby_prof_and_keeps_the_exit_status
    source = "Process.wait(fork {}); 70.times { Object.new }; exit 3"
    command = gem_command(SYSTEM_RUBY, "-rchiri/auto", "-e", source)
    { { "RUBY_PROF_CLOCK_MODE" => "cpu" } => "cycles", { "RUBY_PROF_CLOCK_MODE" => "bogus" } => "wall",
      { "RUBY_PROF_MEASURE_MODE" => "process_time" } => "process" }.each do |env, clock|
      run = execute(*command, env:)
      assert_equal [3, 1], [run.status, run.err.scan("% time").size]
      assert_equal clock, chiri!("info", "--json").json["facts"]["clock"]
    end
    execute(*command, env: { "RUBY_PROF_MEASURE_MODE" => "allocations", "CHIRI_OUTPUT" => "objects.chiri" })
    assert_equal 70, rows("objects.chiri")["Object"]["self"]
  end

  def test_the_profile_is_saved_however_the_block_ends
    run = execute(*script(SYSTEM_RUBY, <<~RUBY))
      message = failure { Chiri.profile("raise.chiri", mode: :calls) { fib(10) && raise(IOError, "mine") } }
      catch(:out) { Chiri.profile("throw.chiri", mode: :calls) { fib(10) && throw(:out) } }
      answer message, Chiri.running?
      at_exit { Chiri.start("forgotten.chiri", mode: :calls) || fib(10) }
      Chiri.profile("exit.chiri", mode: :calls) { fib(10) && exit(5) }
    RUBY
    assert_equal [5, ["IOError: mine", false]], [run.status, run.json]
    %w[raise throw exit forgotten].each { assert_equal 177, rows("#{_1}.chiri")["Object#fib"]["calls"], _1 }
  end

  def test_a_failure_to_save_does_not_hide_the_exception_of_the_block
    env = { "CHIRI_COMMAND" => "/bin/false", "TMPDIR" => folder }
    run = execute!(*script(SYSTEM_RUBY, <<~RUBY), env:)
      answer failure { Chiri.profile { raise "mine" } }, failure { Chiri.profile { 1 } }
    RUBY
    assert_equal "RuntimeError: mine", run.json[0]
    [run.json[1], run.err].each { assert_includes _1, "The samples are kept" }
  end

  # As where minitest/autorun is required first.
  def test_an_exit_block_older_than_the_agent_can_profile
    assert_equal [177], ask(<<~RUBY, feature: "gauntlet")
      at_exit { answer Chiri.profile(mode: :calls) { fib(10) }["Object#fib"].calls }
      require "chiri"
      Chiri.profile { 1 }
    RUBY
  end

  def test_forks_take_part_and_a_signal_handler_may_stop
    assert_equal [2 * 177], ask(<<~RUBY)
      trap("USR1") { $result = Chiri.stop }
      Chiri.start(mode: :calls)
      Process.wait(fork { fib(10) && exit!(Chiri.stop.nil?) })
      check $?.success?, "the child got a result"
      fib(10)
      Process.kill("USR1", Process.pid)
      sleep 0.01 until $result
      answer $result["Object#fib"].calls
    RUBY
  end

  def test_a_result_answers_as_the_command_does
    report, folded, snapshot, metrics, callers, total = ask(<<~RUBY)
      Chiri.start("a.chiri", mode: "calls")
      fib(10)
      Chiri.mark(:half)
      snapshot = Chiri.snapshot
      fib(10)
      result = Chiri.stop
      result.save("copy.chiri")
      Chiri.profile("a.chiri") { 1 }
      answer result.to_s, result.export(:folded), snapshot["Object#fib"].calls, result.metrics.keys,
             result.rows(peek: "Integer#+").first.callers.map(&:name),
             Chiri::Result.load("copy.chiri").total(metric: :calls, focus: /\\Aobject#FIB\\z/i)
    RUBY
    assert_equal chiri!("report", "copy.chiri").out, report
    assert_equal chiri!("export", "-f", "folded", "copy.chiri").out, folded
    assert_equal [177, %w[time calls], ["Object#fib"]], [snapshot, metrics, callers]
    assert_equal 2 * (177 + 177 + 176 + 88), total
    assert_equal ["half"], chiri!("info", "--json", "copy.chiri").json["markers"].map { _1["name"] }
  end

  def test_wrong_calls_name_their_cause
    expected = {
      "Chiri.stop" => /Chiri::Error: .*call Chiri.start first/,
      "Chiri.pause" => /Chiri::Error: .*call Chiri.start first/,
      "Chiri.profile" => /ArgumentError: .*needs a block/,
      "Chiri.profile { Chiri.start }" => /Chiri::Error: .*call Chiri.stop first/,
      "Chiri.start(mode: :cup)" => /ArgumentError: .*not "cup"/,
      "Chiri.start(mood: :cpu)" => /ArgumentError: unknown keyword: :mood/,
      "Chiri.start(frequency: -1)" => /ArgumentError: frequency/,
      "Chiri.start(mode: :heap)" => /Chiri::Error: .*chiri record -m heap/,
      "Chiri.start('no/such.chiri')" => /Chiri::Error: cannot write no.such.chiri/,
      "Chiri.profile { 1 }.rows(by: :colour)" => /ArgumentError: .*colour/,
      "Chiri.label(:op)" => /ArgumentError: .*a key and a value/,
      "Chiri.label('' => 1)" => /ArgumentError: .*empty/,
      "17.times { Chiri.label(\"key\#{_1}\", 1) }" => /ArgumentError: all 16 keys/
    }
    messages = ask("answer #{expected.keys.map { "failure { #{_1} }" }.join(", ")}")
    expected.values.zip(messages) { |pattern, message| assert_match pattern, message }
  end

  def test_under_record_a_block_is_the_profile_or_has_its_own_file
    source = "fib(5); answer Chiri.profile(*ARGV, mode: :calls) { fib(10) }['Object#fib'].calls; fib(5)"
    assert_equal [177], record(*script(SYSTEM_RUBY, source), flags: %w[-m calls]).json
    assert_equal 177, rows["Object#fib"]["calls"]
    assert_equal [177], record(*script(SYSTEM_RUBY, source), "own.chiri", flags: %w[-m calls]).json
    assert_equal [177, 15 + 177 + 15], [rows("own.chiri"), rows].map { _1["Object#fib"]["calls"] }
  end

  test_on(Rubies.fastest, "the_example_gives_time_and_objects_by_opcode") do |ruby|
    record(*gem_command(ruby, "#{ROOT}/examples/boxed_vm.rb", 20_000), flags: %w[-m cpu,objects --exact])
    objects = rows("--by", "label:op", "--metric", "objects", "--label", "class=[IF]32")
    assert_equal({ "push" => 40_000, "add" => 20_000, "mul" => 20_000, "scramble" => 20_000,
                   "float" => 20_000, "[no label]" => 1 }, objects.transform_values { _1["self"] })
    assert_includes rows("--by", "label:op", "--metric", "cpu"), "push"
  end

  def test_the_middleware_labels_requests_and_their_bodies
    execute!("ruby", *LOAD_PATH, write("app.rb", <<~RUBY))
      require "chiri"
      require "rack"
      Point = Class.new
      body = Enumerator.new { |out| 10.times { Point.new }; out << "done" }
      app = Rack::Builder.app do
        use Rack::Lint
        use Chiri::Rack
        run ->(env) { Point.new && env["PATH_INFO"] == "/fail" ? raise : [200, {}, body] }
      end
      client = Rack::MockRequest.new(app)
      Chiri.profile(mode: :objects, exact: true) do
        %w[/users/1 /users/22 /v2/123e4567-e89b-12d3-a456-426614174000.json].each do |path|
          abort "the body is lost" unless client.get(path).body == "done"
        end
        client.post("/fail") rescue Point.new
      end
    RUBY
    assert_equal({ "GET /users/:id" => 22, "GET /v2/:id.json" => 11, "POST /fail" => 1, "[no label]" => 1 },
                 rows("--by", "label:request", "--label", "class=Point").transform_values { _1["self"] })
  end

  def test_the_middleware_bounds_its_labels_and_takes_others
    ask(<<~RUBY)
      Point = Class.new
      app = ->(_) { [200, {}, [Point.new]] }
      both = Chiri::Rack.new(Chiri::Rack.new(app)) { |env| { verb: env["REQUEST_METHOD"] } }
      Chiri.profile(mode: :objects, exact: true) do
        1050.times { both.call("REQUEST_METHOD" => "GET", "PATH_INFO" => "/\\xffpage\#{_1}") }
      end
      answer
    RUBY
    requests = rows("--by", "label:request", "--label", "class=Point", "--label", "verb=GET")
    assert_equal 50, requests["[other]"]["self"]
  end
end
