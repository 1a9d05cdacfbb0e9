# The contract of chiri record: streams, statuses, refusals, and every way in which a run ends.
require_relative "support/scenario"
require_relative "support/background"

class RecordTest < Scenario
  include Background

  def spin = program("programs/spin.c")

  def test_the_program_keeps_its_streams_and_status
    run = chiri("record", "-q", "--", "sh", "-c", "cat; echo complaint >&2; exit 3", stdin: "given\n")
    assert_equal ["given\n", "complaint\n", 3], run.to_a
  end

  def test_the_program_gets_no_descriptor_and_no_other_signal_state
    script = "ls /proc/self/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status"
    assert_equal execute!("sh", "-c", script).out, record("sh", "-c", script).out
  end

  def test_the_summary_fits_one_screen
    summary = record(spin, 300).err
    [/wall/, /user/, /peak/, /faults/, /samples at [\d,]+ Hz/, /0 lost/, /spin/, /chiri report/]
      .each { assert_match _1, summary }
    assert_operator summary.lines.size, :<=, 30
  end

  def test_threads_that_are_idle_at_exit_keep_their_kernel_time
    record(program("programs/idle_pool.c"))
    sampled { assert_operator value_under(stacks), :>, 0.9 * 50 * 3 * MS }
  end

  def test_a_program_with_the_rhythm_of_the_samples_is_seen_whole
    record(program("programs/in_step.c"))
    user = stacks.reject { |frames, _| frames.include?("[kernel]") }
    first, second = %w[first_half second_half].map { value_under(user, _1) }
    sampled { assert_in_delta 0.5, first.fdiv(first + second), 0.1 }
  end

  def test_a_thread_that_runs_between_ticks_gets_a_warning
    %w[auto timer].each do |source|
      run = record(program("programs/between_ticks.c"), flags: ["--source", source])
      assert_match(/warning +a thread often ran between/, run.err)
    end
  end

  def test_a_command_in_a_shells_words_gets_its_fix
    ["ruby app.rb", "LANG=C"].each { assert_match(/no shell reads/, chiri("record", "--", _1).err) }
  end

  def test_the_rate_can_be_chosen
    record(spin, 500, flags: %w[-F 200])
    sampled { assert_in_delta 100, value_under(stacks("--metric", "samples")), 15 }
    assert_ms 500, stacks, "spin", within: 0.05
  end

  def test_a_loop_as_long_as_the_period_has_its_true_shares
    record(program("programs/rhythm.c"), MS, 1000)
    sampled { assert_in_delta 0.75, share_under(stacks, "long_part"), 0.09 }
  end

  def test_timers_take_over_where_perf_events_are_forbidden
    forbid = program("programs/forbid_perf.c")
    assert_match(/perf events are not allowed/, execute!(forbid, CHIRI, "record", "--", spin, 500).err)
    assert_ms 500, stacks, "main", "spin", within: 0.1
    refusal = execute(forbid, CHIRI, "record", "--source", "perf", "--", spin)
    assert_equal ["", 1], [refusal.out, refusal.status]
  end

  def test_a_script_without_a_first_line_runs_in_the_shell
    File.chmod(0o755, write("script", "echo ran"))
    assert_equal "ran\n", record("./script").out
  end

  def test_commands_that_cannot_run_are_refused_as_a_shell_does
    write("plain", "")
    File.chmod(0o755, write("orphan", "#!/no/such/interpreter\n"))
    { "no-such-command" => 127, "./plain" => 126, "./orphan" => 127, "/" => 126 }.each do |command, status|
      run = chiri("record", "--", command)
      assert_equal status, run.status, command
      assert_includes run.err, command
    end
    refute_path_exists path("profile.chiri")
  end

  def test_wrong_calls_are_refused_before_the_program_starts
    [%w[--nonsense], %w[-F 0], %w[-F fast], %w[-m nothing], ["-m", "cpu,"], %w[--source air],
     %w[-d -1], %w[--exact], %w[-p 1]].each do |flags|
      run = chiri("record", *flags, "--", "touch", "started")
      assert_equal 2, run.status, flags.join(" ")
    end
    assert_equal 2, chiri("record").status
    ["no/such/folder/out.chiri", ".", "/proc/out.chiri"].each do |output|
      assert_equal 1, chiri("record", "-o", output, "--", "touch", "started").status, output
    end
    assert_empty Dir.children(folder)
  end

  def test_a_setuid_program_is_explained
    skip "only root can make one" unless Process.uid.zero?
    FileUtils.cp(spin, path("privileged"))
    File.chown(65_534, nil, path("privileged"))
    File.chmod(0o4755, path("privileged"))
    skip "this folder ignores setuid" if execute!("findmnt", "-no", "OPTIONS", "-T", folder).out.include?("nosuid")
    run = chiri("record", "--", "./privileged")
    assert_match(/setuid/, run.err)
    refute run.success?
  end

  def test_time_in_children_without_the_agent_is_reported
    assert_match(/\(\d+%\) is in no\s+sample/, record("env", "-i", spin, 300).err)
  end

  def test_the_replaced_profile_is_kept
    record(spin)
    first = File.binread(path("profile.chiri"))
    record("true")
    assert_equal first, File.binread(path("profile.chiri.old"))
    assert_equal %w[profile.chiri profile.chiri.old], Dir.children(folder).sort
  end

  def test_ctrl_c_leaves_a_profile
    assert_equal(130, while_recording { |recorder| Process.kill("INT", -recorder) })
    sampled { assert_operator value_under(stacks, "main", "spin"), :>, 150 * MS }
  end

  def test_a_signal_to_chiri_alone_is_passed_on
    assert_equal(143, while_recording { |recorder| Process.kill("TERM", recorder) })
    sampled { assert_operator value_under(stacks, "main", "spin"), :>, 150 * MS }
  end

  %w[KILL SEGV].each do |signal|
    define_method("test_death_by_#{signal}_leaves_a_profile") do
      assert_equal(128 + Signal.list[signal], while_recording { |_, spinner| Process.kill(signal, spinner) })
      sampled { assert_operator value_under(stacks, "main", "spin"), :>, 150 * MS }
    end
  end

  def test_a_duration_ends_the_run
    assert_equal 143, chiri("record", "-d", "0.5", "--", spin, 60_000).status
    assert_includes (50 * MS)..(700 * MS), value_under(stacks, "main", "spin")
  end

  def test_killing_chiri_harms_neither_the_program_nor_the_profile
    record("true")
    while_recording(milliseconds: 600) do |recorder, _, output|
      Process.kill("KILL", recorder)
      assert_equal "ok\n", output.read
    end
    assert_match(/not finished/, chiri!("info").err)
    assert_ms 600, stacks, "main", "spin"
    assert_path_exists path("profile.chiri.old")
  end

  def test_a_process_that_outlives_the_program_runs_on
    output = record("sh", "-c", "#{spin} 500 & sleep 0.1").out
    assert_match(/^ok$/, output)
  end
end
