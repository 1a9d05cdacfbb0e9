# Profiles that are limited to the calling thread.
require_relative "support/gem_scenario"

class GemThreadsTest < GemScenario
  OVERLAPPING = <<~RUBY.freeze
    def spin(ms)
      clock = -> { Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :millisecond) }
      from = clock.call
      fib(12) while clock.call - from < ms
    end
    def left = spin(150)
    def right = spin(100)
    def outside = spin(50)
    started, ended = Queue.new, Queue.new
    other = Thread.new do
      started.pop && outside
      Chiri.profile("right.chiri", thread: true, mode: :wall) { Chiri.span("r") { right || sleep(0.1) } }
      ended << outside
    end
    result = Chiri.profile("left.chiri", thread: true) do
      started << Chiri.mark("mine")
      Chiri.span("l") { left }
      ended.pop
      Thread.new { outside }.join
      Process.wait(fork { outside })
      left
      Chiri.running?
    end
    other.join
    answer result.value, Chiri.running?, Dir.children(ENV.fetch("TMPDIR"))
  RUBY

  def setup = FileUtils.mkdir(path("tmp"))

  test_on(Rubies.fastest, "an_abandoned_fiber_leaves_no_profile_open") do |ruby|
    answers = ask(<<~RUBY, ruby, env: { "TMPDIR" => path("tmp") })
      def suspended = Fiber.new { Chiri.profile(thread: true, mode: :wall) { Fiber.yield || 7 } }.tap(&:resume)
      def abandon = Fiber.new { suspended && nil }.resume
      abandon
      later = Chiri.profile(thread: true) { 1 }.value
      kept = suspended
      refusal = (Chiri.profile(thread: true) {} rescue $!.message)
      resumed = kept.resume.value
      Thread.new { abandon }.join
      GC.start
      whole = Chiri.profile("whole.chiri") { 2 }.value
      kept = suspended
      answer later, refusal, resumed, whole
    RUBY
    assert_equal [1, "this thread is being profiled already; end that profile first", 7, 2], answers
    assert_empty Dir.children(path("tmp"))
  end

  test_on(Rubies.fastest.last(1), "a_snapshot_outlives_the_collection_of_its_abandoned_fiber") do |ruby|
    answers = ask(<<~RUBY, ruby, env: { "TMPDIR" => path("tmp") })
      Fiber.new { Fiber.new { Chiri.profile(thread: true) { Fiber.yield } }.resume }.resume
      GC.disable
      collector = Thread.new { Thread.pass until $is_saving; GC.enable; GC.start }
      TracePoint.new(:c_call) { $is_saving ||= _1.method_id == :snapshot }.enable { Chiri.snapshot("part.chiri") }
      collector.join
      answer Chiri.running?
    RUBY
    assert_equal [false], answers
    assert_empty Dir.children(path("tmp"))
    chiri!("info", "part.chiri")
  end

  test_on(Rubies.fastest.last(2), "overlapping_profiles_each_have_their_own_thread_and_mode") do |ruby|
    answers = ask(OVERLAPPING, ruby, env: { "TMPDIR" => path("tmp") })
    assert_equal [true, false, []], answers
    { "left" => 300, "right" => 100 }.each do |name, ms|
      found = stacks("--metric", "cpu", "#{name}.chiri")
      assert_ms ms, found, "Object##{name}"
      assert_empty found.flat_map(&:first).grep(/#(left|right|outside)\z/) - ["Object##{name}"]
      assert_equal 1, rows("--by", "thread", "#{name}.chiri").size
    end
    assert_ms 100, stacks("right.chiri"), "[sleep]", within: 0.5
    assert_equal ["r"], rows("--spans", "right.chiri").keys
    infos = %w[left right].map { chiri!("info", "--json", "#{_1}.chiri").json }
    assert_equal(%w[cpu wall], infos.map { _1["facts"]["modes"] })
    assert_equal([1, 0], infos.map { _1["markers"].size })
    assert_empty(infos.flat_map { _1["notes"] }.select { _1["text"].match?(/damaged|no sample/) })
  end

  # The first profile checks the VM, and lets go of the GVL in the middle of that.
  def test_others_may_start_or_fork_while_the_first_checks_the_vm
    assert_equal [1, 2, 3], ask(<<~RUBY)
      others = nil
      trace = TracePoint.new(:c_call) do |event|
        next if others || event.method_id != :compile

        others = [Thread.new { Chiri.profile(thread: true) { 2 }.value },
                  Thread.new { Process.wait2(fork { exit!(Chiri.profile { 3 }.value) }).last.exitstatus }]
        others.last.join
        Thread.pass until others.first.stop?
      end
      answer trace.enable { Chiri.profile(thread: true) { 1 }.value }, *others.map(&:value)
    RUBY
  end

  def test_many_at_once_count_exactly_and_need_no_file
    counts = ask(<<~RUBY)
      Point = Class.new
      all_started = Queue.new
      threads = (1..4).map do |number|
        Thread.new do
          Chiri.profile(thread: true, mode: :objects, exact: true) do
            all_started << 1
            Thread.pass until all_started.size == 4
            (number * 100).times { Point.new && Thread.pass }
            Chiri.pause
            Point.new
            Chiri.resume
            Chiri.snapshot["Point"].self
          end
        end
      end
      answer threads.map(&:value).map { [_1["Point"].self, _1.value, _1.path] }
    RUBY
    assert_equal [(1..4).map { [_1 * 100, _1 * 100, nil] }], counts
    refute_path_exists path("profile.chiri")
  end

  def test_calls_are_counted_for_the_thread_alone_also_under_a_recording
    source = <<~RUBY
      answer Chiri.profile(thread: true, mode: :calls) { Thread.new { fib(5) }.join && fib(10) }["Object#fib"].calls
    RUBY
    assert_equal [177], ask(source)
    assert_equal [177], record(*script(SYSTEM_RUBY, source)).json
  end

  def test_what_cannot_run_at_once_is_refused_and_every_ending_saves
    answers = ask(<<~RUBY)
      aside = ->(&block) { Thread.new { failure(&block) }.value }
      refusals = Chiri.profile(thread: true) do
        [failure { Chiri.profile(thread: true) {} }, failure { Chiri.stop }, aside.call { Chiri.profile {} },
         aside.call { Chiri.profile(thread: true, mode: :calls) {} }, aside.call { Chiri.pause }]
      end.value
      refusals << Chiri.profile { failure { Chiri.profile(thread: true) {} } }.value << failure { Chiri.start(thread: true) }
      failure { Chiri.profile("raised.chiri", thread: true) { raise } }
      entered = Queue.new
      Thread.new { Chiri.profile("killed.chiri", thread: true) { (entered << 1) && sleep } }.tap { entered.pop }.kill.join
      Chiri.profile(thread: true) { Process.wait(fork { Chiri.profile("child.chiri", thread: true) {} }) }
      answer(*refusals, Chiri.profile {}.class)
    RUBY
    [/this thread is being profiled/, /ends with its block/, /single threads are being/, /cannot join/, /no profile/,
     /recorded already/, /needs a block/, /\AChiri::Result/].zip(answers) { assert_match _1, _2 }
    %w[raised killed child].each { chiri!("info", "#{_1}.chiri") }
  end
end
