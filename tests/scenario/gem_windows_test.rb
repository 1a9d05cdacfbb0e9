# Chiri.start(folder, every:), with and without `push:`.
require_relative "support/gem_scenario"
require_relative "support/pushing"
require_relative "support/rails_app"

class GemWindowsTest < GemScenario
  include Pushing

  def run_script(source, *prefix) = execute(*prefix, *script(SYSTEM_RUBY, source), env: Pyroscope::ENVIRONMENT)
  def start(options = "") = %(Chiri.start("profiles", every: 0.1, push: "#{server.url}", #{options}))
  def recorders = windows.map { Integer(_1[/-(\d+)\.chiri\z/, 1]) }.uniq

  def alive?(pid)
    File.read("/proc/#{pid}/stat").rpartition(")").last.split.first != "Z"
  rescue Errno::ENOENT, Errno::ESRCH
    false
  end

  def await_recorders = await("the command's end") { recorders.none? { alive?(_1) } }

  def test_forks_are_recorded_and_all_has_arrived_at_exit
    run = run_script(<<~RUBY)
      def master = burn_ms(300)
      def worker = burn_ms(300)
      #{start("service: :shop, tags: { region: 'eu' }, keep: '10MB', frequency: 500")}
      Process.wait(fork { worker })
      Process.wait(fork { worker; exit! })
      master
    RUBY
    assert_equal [0, ""], [run.status, run.err]
    assert_all_arrived
    assert_ms 600, pushed_stacks, "Object#worker"
    assert_ms 300, pushed_stacks, "Object#master"
    assert_equal [%w[shop eu]], server.profiles.map { _1.labels.values_at("service_name", "region") }.uniq
    facts = chiri!("info", "--json", "profiles").json["facts"]
    assert_equal [500, true], [facts["asked_hz"], facts["command"].end_with?("app.rb")]
    await_recorders
  end

  def test_an_end_by_a_signal_waits_for_the_last_window
    # Or the command would hold a pipe, and the test would wait for it.
    write("quiet.sh", %(exec "$@" 2>/dev/null\n))
    run = run_script(<<~RUBY, "sh", "quiet.sh")
      def late = burn_ms(100)
      at_exit { late }
      #{start.sub("0.1", "1000")}
      Process.kill("TERM", Process.pid)
      sleep
    RUBY
    assert_equal 128 + 15, run.status
    assert_ms 100, pushed_stacks, "Object#late", within: 0.4
  end

  WAITS = <<~RUBY.freeze
    signals = 0
    trap("CHLD") { signals += 1 }
    Chiri.start("profiles", every: 0.1)
    during = [Process.waitall, failure { Process.wait }]
    answer(during, Chiri.stop, signals, Process.waitall)
  RUBY

  def test_the_program_sees_no_child
    assert_equal [[[], "Errno::ECHILD: No child processes"], nil, 0, []], run_script(WAITS).json
  end

  def test_nor_does_one_that_adopts_orphans
    reaper = program(write("reaper.c", <<~C))
      #include <sys/prctl.h>
      #include <unistd.h>
      int main(int count, char **words) { return prctl(PR_SET_CHILD_SUBREAPER, 1) || execvp(words[1], words + 1); }
    C
    assert_equal [[[], "Errno::ECHILD: No child processes"], nil, 0, []], run_script(WAITS, reaper).json
  end

  def test_an_exec_ends_one_recording_and_a_kill_the_next
    run = run_script(<<~RUBY)
      def before = burn_ms(200)
      def after = burn_ms(200)
      #{start}
      if ARGV.empty?
        before
        exec(*File.read("/proc/self/cmdline").split("\\0"), "again")
      end
      after
      Process.kill("KILL", Process.pid)
    RUBY
    assert_equal [137, 2], [run.status, recorders.size]
    await_recorders
    assert_equal folder_total, server.total(CPU)
    %w[Object#before Object#after].each { assert_ms 200, pushed_stacks, _1, within: 0.3 }
  end

  def test_it_can_be_stopped_and_started_again
    assert_equal [true, false, true], ask(<<~RUBY)
      Chiri.start("profiles", every: 1000, mode: :wall)
      Process.wait(fork { Chiri.stop })
      burn_ms(50)
      has_open_window = Chiri.snapshot.total > 0
      Chiri.stop
      is_running = Chiri.running?
      answer(has_open_window, is_running, Chiri.profile("one.chiri") { burn_ms(50) }.total > 0)
    RUBY
    assert_equal 1, windows.size
  end

  def test_wrong_options_raise
    write("file", "")
    answers = ask(<<~RUBY, env: Pyroscope::ENVIRONMENT)
      answer(failure { Chiri.start("profiles", push: "#{server.url}") }, failure { Chiri.start(every: 0) },
             failure { Chiri.start(every: 1, push: "nowhere") }, failure { Chiri.start("file", every: 1) },
             Chiri.running?.to_s)
    RUBY
    [/ArgumentError.*every:/, /ArgumentError.*every/, /ArgumentError.*URL/, /Chiri::Error.*not a folder/, /false/]
      .zip(answers) { |pattern, text| assert_match pattern, text }
  end

  def test_a_puma_cluster_whose_worker_is_killed
    skip RailsApp::MISSING unless RailsApp.installed?
    write("start.rb", %(require "chiri"\n#{start("service: 'shop'").sub("0.1", "1")}\n))
    env = Pyroscope::ENVIRONMENT.merge("RUBYOPT" => [*LOAD_PATH, "-r#{path("start.rb")}"].join(" "))
    RailsApp.serve(chdir: folder, workers: 1, env:) do |puma|
      Process.kill("KILL", puma.workers.first)
      await("a new worker") { puma.workers.size > 1 }
      await("its samples") { puma.get("/posts") && value_under(pushed_stacks, /PostsController/).positive? }
    end
    assert_all_arrived
    assert_equal 1, recorders.size
  end
end
