# -m wall on Ruby, beside what the programs measure of themselves.
require_relative "support/ruby_scenario"

class RubyWallTest < RubyScenario
  WALL = %w[-m wall].freeze
  WAITS = { "spend_sleeping" => "[sleep]", "spend_on_lock" => "[waiting for lock]",
            "spend_on_pipe" => "[waiting for I/O]" }.freeze

  # Three threads wait in their own ways. Then they, and a new one, are all kept from the GVL: by
  # Ruby code, and then by the collector. The priority makes the turn last 800 ms. The large heap makes
  # collections long, because a busy machine ends the collector's turn between two of them.
  KEPT_WAITING = <<~RUBY.freeze
    def now_ms = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
    def repeat_for(milliseconds, start = now_ms)
      yield while now_ms < start + milliseconds
      (@times ||= []) << now_ms - start
    end
    def on_queue(queue) = queue.pop
    def on_pipe(reader) = reader.read(1)
    def asleep = sleep

    KEPT = Array.new(1_000_000) { [] }
    queue = Queue.new
    reader, writer = IO.pipe
    threads = [Thread.new { on_queue(queue) }, Thread.new { on_pipe(reader) }, Thread.new { asleep }]
    sleep 0.001 until threads.all?(&:stop?)
    repeat_for(200) { sleep 0.2 }
    Thread.current.priority = 3
    queue << 1
    writer.write_nonblock(".")
    threads.last.wakeup
    threads << Thread.new {}
    repeat_for(200) { count_to(1_000) }
    repeat_for(200) { GC.start }
    threads.each(&:join)
    p @times
  RUBY

  test_on Rubies.fastest, "known_times" do |ruby|
    measured = record_ruby(ruby, File.join(ROOT, "tests/programs/known_waits.rb"), flags: WALL).json
    profile = stacks
    measured.each do |method, milliseconds|
      assert_ms milliseconds, profile, "<main>", "Object##{method}", within: 0.1
    end
    WAITS.each do |method, wait|
      sampled do
        assert_operator value_under(profile, "Object##{method}", wait), :>, 0.7 * measured[method] * MS, method
      end
    end
    assert_ms 300, stacks("--metric", "cpu"), "Object#spend_running", within: 0.1
  end

  test_on Rubies.interpreters, "a_wait_turns_into_one_for_the_gvl_and_for_the_collector" do |ruby|
    own, running, collecting = record_source(ruby, KEPT_WAITING, flags: WALL).json
    profile = stacks
    waits = { "on_queue" => "[parked]", "on_pipe" => "[waiting for I/O]", "asleep" => "[sleep]" }
    waits.each do |method, wait|
      assert_ms own, profile, "Object##{method}", wait, within: 0.25
      assert_ms running, profile, "Object##{method}", "[waiting for GVL]", within: 0.25
      assert_ms collecting, profile, "Object##{method}", "[waiting for GC]", within: 0.25
    end
    before_first_turn = profile.reject { |frames, _| frames.any?(/<main>/) }
    sampled { assert_operator value_under(before_first_turn, "[waiting for GVL]"), :>, 0.75 * running * MS }
    assert_includes chiri!("report", "--focus", "on_queue").out, "in Thread::Queue#pop, from Object#on_queue"
  end

  test_on Rubies.fastest, "threads_of_the_vm_are_idle_and_not_waiting_for_anything" do |ruby|
    record_source(ruby, "sleep 0.2; Thread.new {}.join; sleep 0.2", flags: WALL)
    states = rows("--by", "label:state").transform_values { _1["self"] }
    sampled { assert_operator states.fetch("idle"), :>, 150 * MS }
    sampled { assert_operator states.values_at("io", "lock").compact.sum, :<, 100 * MS }
    assert_equal 0, value_under(stacks, "<main>", "[idle]")
  end

  test_on Rubies.fastest, "a_ractor_waits_for_the_collection_of_another" do |ruby|
    record_source(ruby, <<~RUBY, flags: WALL)
      def spin = loop { count_to(100) }
      KEPT = Array.new(300_000) { [] }
      Ractor.new { spin }
      sleep 0.02
      10.times { GC.start }
      exit!(true)
    RUBY
    collecting = value_under(stacks("--metric", "cpu"), "GC.start", "[gc]")
    sampled { assert_operator value_under(stacks, "Object#spin", "[waiting for GC]"), :>, collecting * 0.4 }
  end
end
