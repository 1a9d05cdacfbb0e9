# libchiri-gperftools in the place of gperftools. The comments of gperftools_user.c give the answers.
require_relative "support/scenario"

class GperftoolsTest < Scenario
  LINKED = ["-L#{BUILD}", "-Wl,--as-needed,-rpath,#{BUILD}", "-lchiri-gperftools"].freeze
  PRELOADING = ["env", "LD_PRELOAD=#{BUILD}/libchiri-gperftools.so"].freeze

  def setup = FileUtils.mkdir(path("tmp"))

  def test_both_pprofs_read_a_cpu_profile
    run_user("plain", "CPUPROFILE" => "cpu.prof")
    [google_pprof("cpu.prof"), go_pprof("cpu.prof", "-sample_index=samples")].each do |samples|
      { "work_first" => 30, "work_second" => 10, "plain" => 40 }.each do |name, count|
        sampled { assert_in_delta count, samples[name], 5, name }
      end
    end
  end

  def test_both_pprofs_read_a_heap_profile
    run_user("plain", "HEAPPROFILE" => "app")
    assert_equal ["app.0001.heap"], written
    { "inuse_space" => [1_000_000, 0], "alloc_space" => [1_000_000] * 2, "alloc_objects" => [1000, 2000] }
      .each do |metric, expected|
      [google_pprof("app.0001.heap", "--#{metric}", "--show_bytes"),
       go_pprof("app.0001.heap", "-#{metric}", *("-unit=B" if metric.end_with?("space")))].each do |found|
        assert_equal expected, found.values_at("keep_blocks", "drop_blocks"), metric
      end
    end
  end

  def test_the_cpu_calls_alone_and_under_record
    [[], [CHIRI, "record", "--"]].each do |prefix|
      assert_equal "ok\n", execute!(*prefix, user, "cpu_calls").out
      assert_equal %w[first.prof second.prof], written.grep(/prof\z/)
      assert_work "first.prof", first: 300, second: 0, outside: 0
      assert_work "second.prof", first: 0, second: 200, outside: 0
    end
  end

  def test_a_profile_has_its_mappings_after_the_main_thread_has_ended
    run_user("leaves_first", "CPUPROFILE" => "cpu.prof")
    assert_work "cpu.prof", first: 100
  end

  def test_a_filter_drops_samples
    run_user("filter")
    assert_work "filtered.prof", first: 200, outside: 0
  end

  def test_the_heap_calls_with_a_cpu_profile_between_them
    run_user("heap_calls")
    assert_equal %w[between.prof calls.0001.heap calls.0002.heap text.heap], written
    assert_equal([100, 300, 300], written.drop(1).map { kept_blocks(_1) })
    assert_work "between.prof", first: 200, outside: 0
  end

  def test_preloading_serves_a_program_that_links_gperftools_or_nothing
    real = program("programs/gperftools_user.c", "-lprofiler", "-ltcmalloc")
    with_variables = [*PRELOADING, "CPUPROFILE=cpu.prof", "HEAPPROFILE=app"]
    execute!(*with_variables, gauntlet("malloc_counts"))
    assert_equal 123, rows("--metric", "inuse_objects", "app.0001.heap")["leak_known_blocks"]["self"]
    assert_ms 500, stacks("cpu.prof"), "main", "burn_ms"
    assert_equal "ok\n", execute!(*PRELOADING, real, "heap_calls").out
    assert_equal 300, kept_blocks("calls.0002.heap")
    File.delete(*written.map { path(_1) })
    run = execute!(*with_variables, real, "plain")
    assert_equal %w[app.0001.heap cpu.prof], written
    assert_operator run.err[%r{interrupts/evictions/bytes = (\d+)}, 1].to_i, :<, 5, "gperftools' own samples"
    assert_equal 1000, kept_blocks("app.0001.heap")
    assert_work "cpu.prof", first: 300, second: 100
  end

  def test_the_frequency_is_chosen_and_capped
    { "500" => 2000, "100000" => 250, "nonsense" => 10_000 }.each do |hertz, period_us|
      run_user("signals", "CPUPROFILE" => "cpu.prof", "CPUPROFILE_FREQUENCY" => hertz, "HEAPPROFILE" => "app",
                          "HEAPPROFILESIGNAL" => "12")
      assert_equal [0, 3, 0, period_us, 0], File.binread(path("cpu.prof")).unpack("Q5")
      assert_work "cpu.prof", first: 200
    end
  end

  def test_realtime_counts_waiting
    run_user("waits", "CPUPROFILE" => "cpu.prof", "CPUPROFILE_REALTIME" => "1")
    sampled { assert_operator value_under(stacks("cpu.prof"), "wait_a_while"), :>, 200 * MS }
  end

  def test_a_signal_switches_the_cpu_profiler
    run_user("signals", "CPUPROFILE" => "cpu", "CPUPROFILESIGNAL" => "12")
    assert_equal %w[cpu.0 cpu.1], written
    assert_work "cpu.0", first: 200, second: 0, outside: 0
    assert_work "cpu.1", first: 0, second: 100, outside: 0
  end

  def test_a_signal_dumps_the_heap
    run_user("signals", "HEAPPROFILE" => "app", "HEAPPROFILESIGNAL" => "12")
    assert_equal([100, 100, 200, 200], written.map { kept_blocks(_1) })
  end

  def test_intervals_make_dumps
    { "ALLOCATION" => [400, 800, 1000, 1000, 1000, 1000], "INUSE" => [401, 802, 1000],
      "DEALLOCATION" => [1000] * 3 }.each do |gauge, counts|
      run_user("plain", "HEAPPROFILE" => gauge, "HEAP_PROFILE_#{gauge}_INTERVAL" => "400000")
      assert_equal(counts, written.grep(/\A#{gauge}/).map { kept_blocks(_1) })
    end
  end

  def test_time_makes_dumps
    run_user("slow", "HEAPPROFILE" => "app", "HEAP_PROFILE_TIME_INTERVAL" => "1")
    assert_includes(written.map { kept_blocks(_1) }, 101)
  end

  def test_a_stack_trace_needs_no_profile
    run_user("trace")
  end

  def test_tcmalloc_stays_the_allocator_when_it_is_linked_after
    both = program("programs/gperftools_user.c", *LINKED, "-Wl,--no-as-needed", "-ltcmalloc")
    execute!(both, "plain", env: { "HEAPPROFILE" => "app" })
    assert_equal([1000], written.map { kept_blocks(_1) })
    assert_match(/libtcmalloc/, File.read(path("app.0001.heap")))
  end

  def test_a_child_adds_its_id_to_the_names
    child = execute!(user, "parent", env: { "CPUPROFILE" => "cpu", "HEAPPROFILE" => "app" }).out.split[1]
    assert_equal ["app.0001.heap", "app_#{child}.0001.heap", "cpu", "cpu_#{child}"], written
    assert_work "cpu", first: 0, second: 100
    assert_work "cpu_#{child}", first: 300, second: 100
  end

  def test_a_variable_that_cannot_be_followed_is_named
    %w[CPUPROFILE HEAPPROFILE].each do |variable|
      run = execute!(user, "waits", env: { variable => "no/such/folder" })
      assert_match(%r{\Achiri: #{variable} is ignored: cannot write .*no/such/folder}, run.err)
    end
  end

  private

  def user = program("programs/gperftools_user.c", *LINKED)
  def written = Dir.children(folder).sort - ["tmp"]
  def kept_blocks(file) = rows("--metric", "inuse_objects", file).dig("keep_blocks", "self")

  def run_user(way, env = {})
    run = execute!(user, way, env: env.merge("TMPDIR" => path("tmp")))
    assert_equal ["ok\n", "", []], [run.out, run.err, Dir.children(path("tmp"))]
  end

  # A sample stands for 10 ms.
  def assert_work(file, **milliseconds)
    found = stacks(file)
    milliseconds.each do |name, expected|
      sampled { assert_in_delta expected, value_under(found, "work_#{name}").fdiv(MS), 20 + (expected * 0.15), name }
    end
  end

  def google_pprof(file, *flags) = cumulative("google-pprof", "--text", *flags, user, file)

  def go_pprof(file,
               *flags) = cumulative("go", "tool", "pprof", "-top", "-nodefraction=0", *flags, user, file)

  def cumulative(*command)
    table = execute!(*command, env: { "HOME" => path("tmp") }).out
    Hash.new(0).merge(table.scan(/% +(\d+)B? +\S+% +(\w+)/).to_h { |value, name| [name, Integer(value)] })
  end
end
