# Processes go by their titles, and children by their command lines.
require_relative "support/scenario"
require_relative "support/perf_events"

class TitlesTest < Scenario
  include PerfEvents

  SERVER = <<~'RUBY'.freeze
    def work(seconds)
      stop = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
      3000.times { _1 * 2 } until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > stop
    end

    # From outside, a title is read a little after a sample, and only while its process runs.
    def work_until_seen(name)
      report = [ARGV[0], "report", "--by", "process", Dir["tmp/chiri-*"].first, { err: File::NULL }]
      work(0.05) until IO.popen(report, &:read).include?(name)
      exit!(0)
    end

    work_until_seen("child.c") if ARGV[1] == "--password"
    Process.wait(fork do
      work(0.02)
      Process.setproctitle("puma: cluster worker 1: postgres://app:hunter2@db/ #{"[app]" * 20}")
      work_until_seen("cluster worker 1")
    end)
    system("ruby", "--disable-gems", __FILE__, ARGV[0], "--password", "hunter2", "src/child.c")
  RUBY

  def names(*file) = rows("--by", "process", *file).keys.map { _1.sub(/ \(\d+\)\z/, "") }

  def assert_titles(*flags)
    FileUtils.mkdir(path("tmp"))
    record("ruby", "--disable-gems", File.basename(write("app.rb", SERVER)), CHIRI,
           flags:, env: { "TMPDIR" => path("tmp") })
    assert_includes names, "ruby"
    assert_includes names, "puma: cluster worker 1: postgres://app:***@db/ #{"[app]" * 20}"
    refute_empty names.grep(%r{\Aruby\S* --disable-gems app.rb \S+ --password \*\*\* src/child.c\z})
    refute_match(/hunter2/, chiri!("info", "--json").out)
  end

  def test_with_the_agent = assert_titles

  def test_from_outside
    need_perf_events
    assert_titles "--source", "kernel"
  end

  def test_a_title_lasts_from_window_to_window
    write("app.rb", '$0 = "server: idle"; 5.times { 200_000.times { _1 * 2 }; sleep 0.04 }; exit!(0)')
    record("ruby", "--disable-gems", "app.rb", flags: %w[--every 0.05 -F 1000])
    all = Dir[path("profiles/*")].flat_map { names(_1) }
    assert_equal ["server: idle"], all.drop_while { _1 == "ruby" }.uniq
  end

  def test_a_build_shows_its_files_however_long_the_command_lines
    write("slow.c", "int slow(void) { return 1; }")
    settings = Array.new(200) { "-DA_LONG_SETTING_#{_1}=1" }
    record("cc", "-O2", *settings, "-c", "slow.c", "-o", "slow.o")
    table = chiri!("report", "--by", "process", env: { "COLUMNS" => "70" }).out
    assert_match(/(cc1|clang\S*) .*slow\.c .*\(\d+\)$/, table)
    assert_equal 1, rows("--by", "process", "--process", "^as$").size
  end
end
