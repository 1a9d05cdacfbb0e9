# Ruby's interrupts reach the program, wherever in chiri's own work they arrive.
require_relative "support/gem_scenario"

class GemInterruptsTest < GemScenario
  # A TracePoint sends the interrupt, so that it is pending at the next check inside chiri's code.
  INTERRUPTS = <<~RUBY.freeze
    trap(:USR1) { throw :out, "thrown" }
    def outcome(&block) = catch(:out) { block.call && nil }
    def signal_at(name, signal)
      trace = TracePoint.new(:c_call, :call) do |event|
        next unless event.method_id == name

        trace.disable
        Process.kill(signal, Process.pid)
      end
      trace.enable
    end
  RUBY

  test_on(Rubies.interpreters, "a_thread_that_is_killed_as_it_starts_a_profile_dies") do |ruby|
    survived, calls = ask(<<~RUBY, ruby)
      survived = false
      thread = Thread.new do
        Chiri.start("killed.chiri", mode: :calls)
        sleep 5
        survived = true
      end
      Thread.pass
      thread.kill.join
      Chiri.stop if Chiri.running?
      answer survived, Chiri.profile(mode: :calls) { fib(10) }["Object#fib"].calls
    RUBY
    refute survived
    assert_equal 177, calls
  end

  test_on(Rubies.interpreters, "a_signal_during_the_start_is_delivered_and_no_profile_is_left_running") do |ruby|
    assert_equal ["thrown", false, "thrown", false, 177], ask(<<~RUBY, ruby)
      #{INTERRUPTS}
      signal_at(:each_index, :USR1) # the layout check calls this
      first = outcome { Chiri.start(mode: :calls) || sleep(5) }
      was_running = Chiri.running?
      signal_at(:fib, :USR1) # and the calibration this
      second = outcome { Chiri.profile(mode: :calls) { sleep 5 } }
      answer first, was_running, second, Chiri.running?, Chiri.profile(mode: :calls) { fib(10) }["Object#fib"].calls
    RUBY
  end

  test_on(Rubies.interpreters, "a_signal_during_the_collection_that_ends_a_profile_is_delivered") do |ruby|
    assert_equal ["Interrupt", false], ask(<<~RUBY, ruby)
      def finalizer = proc { Process.kill(:INT, Process.pid) unless $is_sent; $is_sent = true }
      begin
        Chiri.profile(mode: :objects) do
          GC.disable
          100.times { ObjectSpace.define_finalizer(Object.new, finalizer) }
        end
        sleep 5
      rescue Interrupt => e
        answer e.class.name, Chiri.running?
      end
    RUBY
  end

  def test_an_exception_at_any_step_of_a_profiled_block_leaves_no_profile_running
    FileUtils.mkdir(path("tmp"))
    assert_equal [[]], ask(<<~RUBY, feature: "chiri/ruby_prof", env: { "TMPDIR" => path("tmp") })
      steps = [%i[c_return start], %i[return start], %i[call stop], %i[c_return finish], %i[c_return mkdir]]
      fronts = [-> { Chiri.profile { Chiri.snapshot } }, -> { RubyProf.profile { 1 } }]
      answer(steps.product(fronts).reject do |(kind, name), front|
        trace = TracePoint.new(kind) do |event|
          next unless event.method_id.start_with?(name.name) && !event.self.is_a?(RubyProf::Profile)

          trace.disable
          raise IOError
        end
        trace.enable
        failure(&front)&.start_with?("IOError") && !Chiri.running? && !RubyProf.running?
      end.map(&:first))
    RUBY
    assert_empty Dir.children(path("tmp"))
  end

  # The agent checks the VM when that asks for RUBYLIB, and first reads a variable of its own. Some Rubies drop
  # a signal that comes this early by themselves.
  test_on(Rubies.interpreters, "ctrl_c_during_the_agents_own_start_does_what_it_does_bare") do |ruby|
    source = write("early.c", <<~C)
      #define _GNU_SOURCE
      #include <dlfcn.h>
      #include <signal.h>
      #include <string.h>
      char *getenv(const char *name)
      {
          static int count;
          if ((!strcmp(name, "CHIRI_RUBY_FRAMES") || !strcmp(name, "RUBYLIB")) && count++ == 0)
              raise(SIGINT);
          return ((char *(*)(const char *))dlsym(RTLD_NEXT, "getenv"))(name);
      }
    C
    execute!("cc", "-shared", "-fPIC", "-o", "early.so", source)
    command = [*ruby.command, "--disable-gems", "-e", "puts :survived"]
    env = { "LD_PRELOAD" => path("early.so") }
    assert_equal execute(*command, env:).out, chiri("record", "-m", "calls", "--", *command, env:).out
  end
end
