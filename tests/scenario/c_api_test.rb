# Programs that profile themselves through libchiri. The comments of api_regions.c give the answers.
require_relative "support/scenario"
require_relative "support/heap"

class CApiTest < Scenario
  include Heap

  LINKED = ["-L#{BUILD}", "-Wl,-rpath,#{BUILD}", "-lchiri"].freeze
  RUNNERS = { "alone" => :run_alone, "under_record" => :run_recorded }.freeze
  STRICT = %w[-Wall -Wextra -Wpedantic -Werror].freeze

  def setup = FileUtils.mkdir(path("tmp"))

  def test_regions_go_to_their_own_files
    run_alone("own_files")
    assert_work({ first: 200, second: 0, outside: 0 }, "first.chiri")
    assert_work({ first: 0, second: 100, outside: 0 }, "second.chiri")
    facts = chiri!("info", "--json", "second.chiri").json["facts"]
    assert_in_delta 100 * MS, facts["user_ns"] + facts["system_ns"], 25 * MS
    assert_empty Dir.children(path("tmp"))
  end

  def test_regions_with_files_are_also_in_the_recording_around_them
    assert_equal "ok\n", record(regions, "own_files").out
    assert_work({ first: 200, second: 0, outside: 0 }, "first.chiri")
    assert_work({ first: 0, second: 100, outside: 0 }, "second.chiri")
    assert_work({ first: 200, second: 100, outside: 150 })
  end

  def test_regions_without_files_narrow_the_recording_around_them
    assert_equal "ok\n", record(regions, "no_files", flags: %w[-o outer.chiri]).out
    assert_work({ first: 200, second: 100, outside: 0 }, "outer.chiri")
    refute_path_exists path("profile.chiri")
  end

  def test_a_second_region_keeps_the_first_as_old
    run_alone("no_files")
    assert_work({ first: 200, second: 0 }, "profile.chiri.old")
    assert_work({ first: 0, second: 100 })
  end

  RUNNERS.each do |how, runner|
    define_method("test_pauses_a_snapshot_and_saving_at_exit_#{how}") do
      send(runner, "pauses")
      assert_work({ first: 200, second: 0, outside: 0 }, "early.chiri")
      assert_work({ first: 200, second: 100, outside: 0 })
    end

    define_method("test_older_threads_and_forks_take_part_#{how}") do
      send(runner, "others")
      assert_work({ first: 200, second: 100, outside: 0 })
    end

    define_method("test_an_older_thread_that_joins_late_loses_no_time_#{how}") do
      send(runner, "latecomer")
      assert_work({ first: 200, outside: 0 })
      assert_ms 100, stacks, "work_with_signals_blocked", "[signal blocked]"
    end

    define_method("test_labels_and_markers_#{how}") do
      send(runner, "labels", "-m", "cpu,heap", "--exact")
      assert_labels_and_markers
    end

    define_method("test_start_and_stop_repeat_beside_busy_threads_#{how}") do
      send(runner, "repeats")
      assert_equal 3500, charged("live_bytes", "round.chiri")["allocate_inside"]
    end
  end

  def test_a_stack_that_is_used_again_keeps_its_labels
    record(program("programs/deep_labels.c", *LINKED))
    with_label = stacks("--label", "work=labelled")
    assert_operator value_under(with_label, "labelled"), :>, 0
    assert_equal value_under(stacks, "labelled"), value_under(with_label, "labelled")
    assert_equal 0, value_under(with_label, "plain")
  end

  def test_labels_resolve_work_far_shorter_than_a_period
    run_alone("quick_labels")
    times = charged("cpu", "--by", "label:op")
    sampled { assert_in_delta 0.75, times["long"].fdiv(times["long"] + times["short"]), 0.1 }
  end

  def test_labels_split_the_blocks_of_one_stack
    run_alone("heap_labels")
    assert_equal({ "even" => 5000, "odd" => 5000 }, charged("alloc_count", "--by", "label:request"))
  end

  def test_wrong_use_gives_errors_and_harms_nothing
    run_alone("misuse")
    assert_work({ first: 100 })
  end

  def test_a_stop_after_the_exit_has_saved_the_region_does_no_harm
    late = program("programs/api_late_stop.c", "-shared", "-fPIC")
    linked = program("programs/api_regions.c", *LINKED, "-Wl,--no-as-needed", late)
    run = execute!(linked, "pauses", env: { "PROFILE" => path("profile.chiri") })
    assert_equal "ok\nsaved, and then stopped with 0\n", run.out
    assert_work({ first: 200, second: 100, outside: 0 })
  end

  def test_the_region_of_a_killed_program_is_recovered
    assert_equal 137, execute(regions, "death").status
    assert_work({ first: 200 })
  end

  def test_a_missing_command_is_named_and_the_samples_are_kept
    run = execute(regions, "own_files", env: { "CHIRI_COMMAND" => path("none"), "TMPDIR" => path("tmp") })
    assert_match(/cannot find the chiri command/, run.out)
    assert_work({ first: 200 }, run.out[/chiri report (\S+)/, 1])
  end

  def test_heap_mode_behind_another_allocator_is_refused
    run = execute(regions, "labels", env: { "LD_PRELOAD" => "libjemalloc.so.2" })
    assert_match(/heap mode needs libchiri ahead of the allocator/, run.out)
  end

  def test_the_header_is_strict_c_and_cxx_enabled_or_not
    { "cc" => %w[-xc -std=c99], "clang++" => %w[-xc++ -std=c++11] }.each do |compiler, language|
      build = ->(*flags) { execute!(compiler, *language, *STRICT, "-I#{ROOT}/include", every_call, *flags) }
      build.call("-DCHIRI_DISABLE")
      refute_match(/chiri_/, execute!("nm", "a.out").out)
      assert_equal "0 evaluated, started 0, same 1\n", execute!("./a.out").out
      refute_path_exists path("profile.chiri")
      build.call(*LINKED)
      assert_equal "6 evaluated, started 1, same 1\n", execute!("./a.out").out
      File.delete(path("profile.chiri"))
    end
  end

  private

  def regions = program("programs/api_regions.c", *LINKED)
  def every_call = File.join(ROOT, "tests/programs/api_every_call.c")

  def run_alone(way, *)
    run = execute!(regions, way, env: { "TMPDIR" => path("tmp") })
    assert_equal ["ok\n", ""], [run.out, run.err]
  end

  def run_recorded(way, *flags) = assert_equal("ok\n", record(regions, way, flags:).out)

  def assert_labels_and_markers
    times = charged("cpu", "--by", "label:request")
    { "slow" => 200, "inherited" => 100 }.each do |name, ms|
      sampled { assert_in_epsilon ms * MS, times[name], 0.2, name }
    end
    sampled { assert_in_epsilon 400 * MS, times.values.sum, 0.2 }
    assert_equal 3500, charged("alloc_bytes", "--by", "label:request")["slow"]
    one, two, *rest = chiri!("info", "--json").json["markers"]
    assert_equal ["one", "two", []], [one["name"], two["name"], rest]
    assert_operator two["time_ns"] - one["time_ns"], :>=, 200 * MS
    # The blocks from before the start are freed, and take nothing away.
    assert_charged %w[alloc_count live_bytes], "allocate_inside" => [2, 3500]
  end

  # A few milliseconds may fall on the wrong side of a boundary.
  def assert_work(milliseconds, *file)
    found = stacks(*file)
    milliseconds.each do |name, expected|
      sampled { assert_in_delta expected, value_under(found, "work_#{name}").fdiv(MS), 5 + (expected * 0.2), name }
    end
  end
end
