# -m wall has every thread, whichever started the profile and whenever they blocked.
require_relative "support/gem_scenario"

class WallThreadsTest < GemScenario
  LINKED = ["-L#{BUILD}", "-Wl,-rpath,#{BUILD}", "-lchiri"].freeze

  def test_the_watcher_outlives_the_thread_that_started_it
    assert_ms naps("starter_ends").values.sum, stacks, "main", "nap", "[sleep]"
  end

  def test_threads_that_are_blocked_at_the_start_have_their_stacks_states_and_labels
    first, second = naps("blocked_before").values
    assert_ms first, stacks, "wait_for_input", "[waiting for I/O]"
    assert_ms first, stacks("--label", "role=locker"), "wait_for_mutex", "[waiting for lock]"
    assert_ms second, stacks, "sleep_for_good", "[sleep]"
    assert_equal 3, rows("--by", "thread").size
  end

  def test_a_first_thread_that_has_ended_gathers_no_time
    assert_ms naps("first_thread_ends").values.sum, stacks
  end

  def test_a_thread_that_libc_starts_for_itself_has_its_waits
    assert_ms naps("libc_worker").values.sum - 40, stacks, "[waiting for I/O]"
  end

  test_on(Rubies.interpreters, "ruby_threads_that_are_stuck_at_the_start_have_their_methods") do |ruby|
    elapsed, = ask(<<~RUBY, ruby)
      LOCK = Mutex.new
      READER, WRITER = IO.pipe
      def holder = LOCK.synchronize { READER.read(1) }
      def victim = Chiri.label(job: :late) { LOCK.synchronize { nil } }
      %i[holder victim].each { |name| Thread.new { send(name) }.then { Thread.pass until _1.stop? } }
      answer(Chiri.profile(mode: :wall) do
        start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :millisecond)
        sleep 0.4
        Process.clock_gettime(Process::CLOCK_MONOTONIC, :millisecond) - start
      end.value)
    RUBY
    assert_ms elapsed, stacks("--label", "state=io"), "Object#holder"
    assert_ms elapsed, stacks("--label", "state=lock", "--label", "job=late"), "Object#victim"
  end

  private

  # The milliseconds of the program's naps, by name.
  def naps(name)
    execute!(program("programs/wall_threads.c", *LINKED), name).out.lines.to_h { [_1.split[0], Float(_1.split[1])] }
  end
end
