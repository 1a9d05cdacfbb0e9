# Saving gives up the GVL. The command that saves is held back until another thread lets it go.
require_relative "support/gem_scenario"

class GemSavingTest < GemScenario
  GATE = <<~RUBY.freeze
    def while_saving
      Thread.new do
        File.read("began")
        yield
      ensure
        File.write("go", "\\n")
      end
    end
  RUBY

  def ask_gated(source, ruby)
    %w[began go].each { File.mkfifo(path(_1)) }
    File.chmod(0o755, write("gated", <<~SH))
      #!/bin/sh
      if mkdir #{path("once")} 2>/dev/null; then echo >#{path("began")}; read -r _ <#{path("go")}; fi
      exec #{CHIRI} "$@"
    SH
    ask(GATE + source, ruby, env: { "CHIRI_COMMAND" => path("gated") })
  end

  { "stop" => "Chiri.start; Chiri.stop", "snapshot" => "Chiri.start; Chiri.snapshot",
    "profile" => "Chiri.profile { }" }.each do |name, code|
    test_on(Rubies.interpreters.values_at(0, -1).uniq, "other_threads_run_during_#{name}") do |ruby|
      assert_equal ["ran", "Chiri::Result"], ask_gated(<<~RUBY, ruby)
        other = while_saving { "ran" }
        result = (#{code})
        answer other.value, result.class.name
      RUBY
    end
  end

  test_on(Rubies.interpreters, "an_interrupt_comes_once_the_file_is_whole") do |ruby|
    assert_equal ["RuntimeError: enough", false], ask_gated(<<~RUBY, ruby)
      while_saving { Thread.main.raise "enough" }
      answer failure { Chiri.profile { fib(27) } }, Chiri.running?
    RUBY
    assert_includes rows, "Object#fib"
  end

  test_on(Rubies.interpreters, "the_next_profile_and_a_fork_may_begin_meanwhile") do |ruby|
    assert_equal ["first.chiri", "second.chiri", true], ask_gated(<<~RUBY, ruby)
      other = while_saving do
        has_exited = Process.wait2(fork { exit !Chiri.running? }).last.success?
        second = Thread.new { Chiri.profile("second.chiri") { fib(27) } }
        Thread.pass until second.stop?
        [second, has_exited]
      end
      first = Chiri.profile("first.chiri") { fib(27) }
      second, has_exited = other.value
      answer File.basename(first.path), File.basename(second.value.path), has_exited
    RUBY
    %w[first.chiri second.chiri].each { assert_includes rows(_1), "Object#fib" }
  end
end
