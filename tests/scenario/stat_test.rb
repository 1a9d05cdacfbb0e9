# chiri stat and chiri doctor.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class StatTest < Scenario
  include PerfEvents
  include Users

  def figures(run) = run.json["metrics"].to_h { [_1["name"], _1] }

  def gnu_time(*command) = execute!("/usr/bin/time", "-f", "%M %R", *command).err.split.map(&:to_i)

  def test_memory_and_faults_agree_with_the_program_and_with_gnu_time
    run = chiri!("stat", "--json", "--", work, "faults")
    found = figures(run).transform_values { _1["median"] }
    kibibytes, faults = gnu_time(work, "faults")
    assert_in_delta 8000, found["minor_faults"], 200
    assert_in_delta faults, found["minor_faults"], 50
    assert_in_delta 6000 * run.json["page_bytes"], found["peak_resident"], 3 << 20
    assert_in_delta kibibytes * 1024, found["peak_resident"], 1 << 20
  end

  def test_a_small_program_is_not_charged_with_chiris_memory
    skip "a sanitized chiri is large" if File.binread(CHIRI).include?("__asan_init")
    peak = figures(chiri!("stat", "-r", "5", "--json", "--", "true"))["peak_resident"]["median"]
    assert_in_delta gnu_time("true").first * 1024, peak, 600 * 1024
  end

  def test_times_and_waits_are_those_of_the_program
    busy = figures(chiri!("stat", "--json", "--", work, "huge"))
    assert_in_delta 450, busy["cpu"]["median"] / MS, 30
    naps = figures(chiri!("stat", "--json", "--", work, "naps"))
    assert_in_delta 41, naps["voluntary_switches"]["median"], 5
    assert_operator naps["wall"]["median"], :>, 80 * MS
  end

  def test_repeats_give_the_median_and_the_spread
    script = "echo >> runs; sleep 0.$(wc -l < runs)"
    wall = figures(chiri!("stat", "-r", "3", "--json", "--", "sh", "-c", script))["wall"]
    assert_equal wall["values"].sort, wall.values_at("min", "median", "max")
    wall["values"].zip([100, 200, 300]) { |taken, slept| assert_operator taken, :>, slept * MS }
    mean = wall["values"].sum / 3.0
    assert_in_epsilon Math.sqrt(wall["values"].sum { (_1 - mean)**2 } / 2), wall["deviation"]
    assert_match(/median +deviation/, chiri!("stat", "-r", "2", "--", "true").err)
  end

  def test_each_run_reads_an_input_file_from_the_start
    write("input", "word\n")
    assert_equal "word\n" * 3, execute!("sh", "-c", "#{CHIRI} stat -r 3 -- cat < input").out
  end

  def test_two_commands_take_turns_and_are_compared
    write "step", "echo $1 >> order; exec dd if=/dev/zero of=/dev/null count=1 status=none bs=$1"
    result = chiri!("stat", "--json", "-r", "5", "--vs", "sh step '1M'", "--", "sh", "step", "20M").json
    assert_equal %w[1M 20M] * 5, File.readlines(path("order"), chomp: true)
    before, after = [result["before"], result].map { |runs| runs["metrics"].to_h { [_1["name"], _1] } }
    assert_operator after["peak_resident"]["median"] - before["peak_resident"]["median"], :>, 15 << 20
    assert_equal [true, false], after.values_at("peak_resident", "disk_read").map { _1["significant"] }
    assert_match(/MiB +\+\d+\.\d% +peak resident/, chiri!("stat", "--vs", "sh step 1M", "--", "sh", "step", "20M").err)
    assert_equal [2, 127], ["a | b", "./missing"].map { chiri("stat", "--vs", _1, "--", "true").status }
  end

  def test_a_counter_that_is_lacking_is_unavailable_and_not_zero
    found = figures(execute!(work, "no-perf", CHIRI, "stat", "--json", "--", "true"))
    %w[cycles instructions cpu_migrations].each do |name|
      assert_equal [false, nil], found[name].values_at("available", "median")
      assert_match(/seccomp/, found[name]["reason"])
    end
    assert_operator found["page_faults"]["median"], :>, 10
    assert_match(/^unavailable: .*cycles, instructions, /, execute!(work, "no-perf", CHIRI, "stat", "--", "true").err)
  end

  def test_an_ordinary_user_is_not_shown_a_zero_for_what_only_the_kernel_sees
    skip "users may watch the kernel here" if File.read("/proc/sys/kernel/perf_event_paranoid").to_i < 2
    found = figures(execute!(*chiri_as_user, "stat", "--json", "--", "sleep", "0.01"))
    refute found["cpu_migrations"]["available"]
    assert_operator found["context_switches"]["median"], :>, 0
  end

  def test_the_programs_output_and_status_pass_through
    run = chiri("stat", "--", "sh", "-c", "echo hello; exit 3")
    assert_equal ["hello\n", 3], [run.out, run.status]
    assert_match(/exit status 3/, run.err)
    assert_equal "hello\n", chiri!("stat", "--json", "--", "echo", "hello").err
    assert_equal "hello\n", chiri!("stat", "--json", "-o", "cost.json", "--", "echo", "hello").out
    assert_equal 1, JSON.parse(File.read(path("cost.json")))["runs"]
  end

  def test_a_signal_ends_the_repeats
    run = chiri("stat", "-r", "50", "--json", "--", "sh", "-c", "kill -TERM $$")
    assert_equal [128 + 15, 1], [run.status, run.json["runs"]]
  end

  def test_wrong_calls_are_refused
    assert_equal 2, chiri("stat").status
    assert_equal 2, chiri("stat", "-r", "0", "--", "true").status
    assert_equal 127, chiri("stat", "--", "no-such-program").status
    assert_equal 1, chiri("stat", "-o", "missing/out", "--", "touch", "ran").status
    refute_path_exists path("ran")
  end

  def checks(run) = run.json["checks"].to_h { [_1["name"], _1] }

  def test_doctor_measures_the_rate_and_finds_ruby
    need_perf_events
    found = checks(chiri!("doctor", "--json", env: { "PATH" => File.dirname(RbConfig.ruby) }))
    assert_in_delta 1000, found["kernel source"]["text"].delete(",").to_i, 200
    assert_equal %w[ok ok], [found["CPU timers"]["status"], found["Ruby"]["status"]]
    assert_includes found["Ruby"]["text"], RUBY_VERSION
    assert_empty Dir.children(folder)
  end

  def test_doctor_gives_the_fix_for_forbidden_perf_events
    found = checks(execute!(work, "no-perf", CHIRI, "doctor", "--json"))
    assert_equal %w[ok limited], [found["CPU timers"]["status"], found["perf events"]["status"]]
    assert_match(/seccomp.*PERFMON/, found["perf events"]["text"])
  end

  def test_doctor_fails_when_the_agent_is_missing
    FileUtils.cp(CHIRI, path("chiri"))
    run = execute("./chiri", "doctor")
    assert_equal 1, run.status
    assert_match(/broken +cannot find libchiri/, run.out)
  end
end
