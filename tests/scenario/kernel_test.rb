# The kernel source: static programs, events, and stacks that are deeper than their copy.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class KernelTest < Scenario
  include PerfEvents
  include Users

  KERNEL = %w[--source kernel].freeze

  def setup = need_perf_events

  def test_a_static_program_has_whole_named_stacks_without_a_flag
    record(program("workloads/harmonic.c", "-static"))
    found = stacks
    sampled { assert_operator share_under(found, "_start", "main", /divisions?$/), :>, 0.95 }
    sampled { assert_in_delta 2, value_under(found, "two_divisions").fdiv(value_under(found, "one_division")), 0.6 }
    sampled { assert_operator share_under(found, "[truncated]"), :<, 0.005 }
  end

  def test_a_go_program_has_whole_named_stacks_even_when_stripped
    [[], ["-ldflags=-s -w"]].each do |flags|
      execute!("go", "build", *flags, "-o", "goroutines", "#{ROOT}/tests/programs/kernel_goroutines.go",
               env: { "CGO_ENABLED" => "0", "GOCACHE" => File.join(BUILD, "programs/go") })
      record("./goroutines")
      found = stacks
      sampled { assert_operator share_under(found, /^runtime.goexit/, "main.worker", "main.hash"), :>, 0.5 }
      assert_equal value_under(found, /^main\./, "main.hash"), value_under(found, "main.worker", "main.hash")
      sampled { assert_operator share_under(found, "[truncated]"), :<, 0.03 }
    end
  end

  def test_threads_and_children_add_up_to_the_time_that_the_kernel_counted
    run = chiri("record", *KERNEL, "--", "sh", "-c", "#{gauntlet("thread_churn")} && #{work} huge; exit 3")
    assert_equal [3, "ok\n"], [run.status, run.out]
    used = facts["user_ns"] + facts["system_ns"]
    sampled { assert_in_delta used, value_under(stacks), used * 0.1 }
    assert_includes rows("--by", "process").keys.join, "kernel_work"
  end

  def test_kernel_frames_are_named_beneath_the_user_stack
    need_kernel_view
    record(work, "calls", flags: KERNEL)
    sampled { assert_operator share_under(stacks, "_start", "call_kernel", "[kernel]", /fault|unmap/), :>, 0.5 }
  end

  def test_kernel_frames_fold_unless_they_are_asked_for
    need_kernel_view
    record(work("-static"), "calls")
    found = stacks
    sampled { assert_operator share_under(found, "_start", "call_kernel", "[kernel]"), :>, 0.5 }
    assert_equal 0, value_under(found, "[kernel]", //)
  end

  def test_an_ordinary_user_still_gets_the_kernels_time
    execute!(*chiri_as_user, "record", *KERNEL, "--", copy_for_user(work, [File.basename(work)]), "calls")
    assert_ms 300, stacks
    sampled { assert_operator share_under(stacks, "[kernel]"), :>, 0.5 }
  end

  def test_a_stack_beyond_the_copy_is_marked_and_not_guessed
    record(work, "huge", flags: KERNEL)
    found = stacks
    cut = value_under(found, "[truncated]", /_leaf/)
    assert_equal value_under(found, /^(left|right)_leaf/), cut if X86_64
    assert_equal 0, value_under(found, "left", "right_leaf") + value_under(found, "right", "left_leaf")
    assert_ms 150, found, "_start", "main", "direct_leaf", within: 0.4
  end

  def test_frame_pointers_prove_what_lies_beyond_the_copy
    skip "GCC's tables for AArch64 do not use the frame pointer" unless X86_64
    record(work("-fno-omit-frame-pointer"), "huge", flags: KERNEL)
    found = stacks
    %w[left right].each do |side|
      assert_ms 150, found, "_start", "main", side, "huge_frame", "#{side}_leaf", within: 0.4
      assert_equal value_under(found, "#{side}_leaf"), value_under(found, side, "#{side}_leaf")
    end
  end

  def test_a_program_that_is_deleted_when_it_ends_keeps_its_names
    FileUtils.cp(work, path("fleeting"))
    record("sh", "-c", "./fleeting huge; rm fleeting", flags: KERNEL)
    assert_ms 150, stacks, "main", "direct_leaf", within: 0.4
  end

  def test_page_faults_are_charged_to_the_code_that_made_them
    record(work, "faults", flags: %w[-e page-faults])
    report = chiri!("report", "--json").json
    assert_equal "page-faults", report["metric"]
    assert_in_delta facts["minor_faults"], report["total"], 100
    assert_in_delta 6000, value_under(stacks, "main", "touch_many"), 120
    assert_in_delta 2000, value_under(stacks, "main", "touch_few"), 120
  end

  def test_context_switches_are_charged_to_the_code_that_waited
    need_kernel_view
    record(work, "naps", flags: %w[-e context-switches])
    sampled { assert_in_delta 30, value_under(stacks, "main", "nap_often"), 5 }
    sampled { assert_in_delta 10, value_under(stacks, "main", "nap_seldom"), 4 }
  end

  def test_samples_that_overflow_the_buffer_are_counted_and_shown
    behind_its_back = "kill -STOP $PPID; #{work} faults; kill -CONT $PPID"
    run = execute!(*without_bpf, CHIRI, "record", *%w[-e page-faults --interval 1 -- sh -c], behind_its_back)
    assert_match(/samples were lost.*--interval/m, run.err)
    assert_operator facts["lost_samples"], :>, 5000
    assert_in_delta facts["minor_faults"], value_under(stacks), 200
  end

  def test_a_duration_ends_the_program
    run = chiri("record", *KERNEL, "-d", "0.3", "--", "sh", "-c", "while :; do :; done")
    assert_equal 128 + 15, run.status
    assert_includes (10 * MS)..(400 * MS), value_under(stacks)
  end

  def test_an_unknown_event_is_refused_with_the_known_ones
    run = chiri("record", "-e", "cache-hits", "--", "touch", "ran")
    assert_equal 2, run.status
    assert_match(/no event "cache-hits".*page-faults.*cache-misses/, run.err)
    refute_path_exists path("ran")
  end

  def test_a_hardware_event_is_sampled_or_its_lack_explained
    run = chiri("record", "-e", "cycles", "--", work, "huge")
    return assert_operator(share_under(stacks, "direct_leaf"), :>, 0.2) if run.success?

    assert_match(/no hardware counter for cycles.*virtual/, run.err)
    refute_path_exists path("profile.chiri")
  end

  def test_forbidden_perf_events_are_explained_before_the_program_starts
    run = execute(work, "no-perf", CHIRI, "record", "--", program("workloads/harmonic.c", "-static"))
    assert_equal [1, ""], [run.status, run.out]
    assert_match(/statically linked.*seccomp.*PERFMON/, run.err)
  end

  def test_other_modes_are_refused
    run = chiri("record", *KERNEL, "-m", "heap", "--", "true")
    assert_equal 2, run.status
    assert_match(/cannot have a mode other than cpu/, run.err)
  end
end
