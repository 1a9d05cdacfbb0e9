# Large jobs keep their totals: many threads, many processes, and more than a spool can hold.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class ScaleTest < Scenario
  include PerfEvents
  include Users

  CROWD = 1000
  BLOCK_BYTES = 1000

  def crowds = program("programs/crowds.c")
  def hard_lives = program("programs/hard_lives.c")
  def used_ms = (facts["user_ns"] + facts["system_ns"]).fdiv(MS)

  # A spool is as long as the program's limit or chiri's allows. The profile needs more.
  def record_in(kib, command, flags: [])
    limit = "prlimit --pid $PPID --fsize"
    record("bash", "-c", "#{limit}=#{kib * 1024}:; (ulimit -f #{kib}; exec #{command}); #{limit}=unlimited:", flags:)
  end

  def test_a_thousand_threads_of_an_ordinary_user
    run = execute!(*chiri_as_user, "record", "--", copy_for_user(crowds), "threads", CROWD)
    assert_equal "ok\n", run.out
    assert_ms CROWD, stacks, "work_in_thread", "work"
    assert_operator facts["peak_resident_bytes"], :<, CROWD * 100 * 1024
  end

  def test_a_thousand_threads_in_wall_and_heap_mode
    record(crowds, "threads", CROWD, flags: %w[-m wall,heap --exact])
    assert_ms CROWD, stacks("--metric", "cpu"), "work_in_thread", "work"
    assert_equal CROWD * BLOCK_BYTES, value_under(stacks("--metric", "alloc_bytes"), "work")
    assert_operator rows("--by", "thread").size, :>, CROWD
  end

  def test_a_thousand_short_processes
    record(crowds, "processes", CROWD, flags: %w[-m cpu,heap --exact])
    assert_ms CROWD, stacks, "main", "work"
    assert_equal CROWD * BLOCK_BYTES, value_under(stacks("--metric", "alloc_bytes"), "work")
    assert_equal CROWD + 1, rows("--by", "process").size
  end

  def test_crowds_on_the_kernel_source
    need_perf_events
    %w[threads processes].each do |kind|
      record(crowds, kind, CROWD, flags: %w[--source kernel])
      assert_ms used_ms, stacks, within: 0.1
      assert_operator value_under(stacks, "work"), :>, 0
      assert_ms CROWD, stacks, "work", within: 0.3 if facts["lost_samples"].zero?
    end
  end

  def test_past_the_timelines_cap_only_the_timeline_coarsens
    need_perf_events
    run = record_in(128, "#{program("programs/spin.c")} 1000", flags: %w[-F 5000])
    assert_match(/timeline\s+grows\s+coarser/, run.err)
    assert_equal 0, facts["lost_samples"]
    assert_ms 1000, stacks, "_start", "main", "spin", within: 0.1
    moments = chiri!("export", "-f", "firefox").json["threads"].sum { _1["samples"]["length"] }
    assert_includes 500..2500, moments
  end

  def test_near_the_spools_cap_stacks_keep_their_ends
    run = record_in(256, "#{hard_lives} many_stacks")
    assert_match(/stacks\s+lost\s+their\s+middle.*size\s+limit/m, run.err)
    found = stacks
    sampled { assert_operator share_under(found, "_start", "[frames omitted]"), :>, 0.1 }
    assert_ms 400, found, "_start", within: 0.15
  end

  def test_past_the_spools_cap_the_total_stays_right
    run = record_in(16, "#{crowds} threads 300")
    assert_equal "ok\n", run.out
    assert_match(/[1-9]\d* samples .*lost.*size\s+limit/m, run.err)
    sampled { assert_operator share_under(stacks, "[no room]"), :>, 0.3 }
    assert_equal facts["lost_samples"], value_under(stacks("--metric", "samples"), "[no room]")
    assert_includes 270..(used_ms * 1.1), value_under(stacks) / MS
  end
end
