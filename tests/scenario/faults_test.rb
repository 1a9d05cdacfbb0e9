# Whatever goes wrong around it, the program is not harmed, and no loss is silent.
require_relative "support/scenario"
require_relative "support/background"
require_relative "support/users"

class FaultsTest < Scenario
  include Background
  include Users

  def preloading(library) = { "LD_PRELOAD" => library, "ASAN_OPTIONS" => "verify_asan_link_order=0" }
  def spin = program("programs/spin.c")
  def hard_lives = program("programs/hard_lives.c")

  def test_a_full_disk_costs_samples_and_is_reported
    skip "no private mounts here" unless execute("unshare", "-rm", "true").success?
    Dir.mkdir(path("small"))
    script = 'mount -t tmpfs -o size=64k small small && TMPDIR=$PWD/small exec "$@"'
    run = execute!("unshare", "-rm", "sh", "-c", script, "sh", CHIRI, "record", "--", hard_lives, "many_stacks")
    assert_equal "ok\n", run.out
    assert_match(/[1-9]\d* samples .*lost.*disk\s+was\s+full/m, run.err)
    assert_operator value_under(stacks, "main", "branch"), :>, 0
  end

  def test_a_limit_on_file_size_costs_samples_and_is_reported
    run = execute!("sh", "-c", "ulimit -f 128; exec #{CHIRI} record -- #{hard_lives} many_stacks")
    assert_equal "ok\n", run.out
    assert_match(/lost.*size\s+limit/m, run.err)
  end

  def test_a_limit_on_address_space_is_kept_to
    record("sh", "-c", "ulimit -v 65536; exec #{spin} 200")
    assert_ms 200, stacks, "spin"
  end

  def test_a_program_without_descriptors_is_sampled_on_timers
    assert_equal "ok\n", record(hard_lives, "descriptors").out
    assert_ms 200, stacks, "work"
  end

  def test_an_unusable_temporary_folder_is_passed_over
    ["/no/such/folder", "/proc", "relative"].each do |place|
      record(spin, 100, env: { "TMPDIR" => place })
      assert_ms 100, stacks, "spin"
    end
  end

  def test_samples_are_kept_when_the_profile_cannot_be_written
    Dir.mkdir(path("out"))
    run = chiri("record", "-o", "out/p.chiri", "--", "sh", "-c", "#{spin} 100; rmdir out", env: { "TMPDIR" => folder })
    assert_equal 1, run.status
    kept = run.err[/chiri report (\S+)/, 1]
    assert_ms 100, stacks(kept), "spin"
    chiri!("finish", "-o", "profile.chiri", kept)
    assert_ms 100, stacks, "spin"
    refute_path_exists kept
  end

  def test_a_kill_during_finalize_loses_nothing
    record(spin, 100)
    before = File.binread(path("profile.chiri"))
    stopper = program("programs/die_before_rename.c", "-shared", "-fPIC")
    run = chiri("record", "--", spin, 300, env: preloading(stopper))
    assert_equal 137, run.status
    assert_equal before, File.binread(path("profile.chiri"))
    assert_ms 300, stacks, "spin"
    assert_equal before, File.binread(path("profile.chiri.old"))
  end

  def test_two_recordings_at_once_stay_apart
    while_recording do |recorder|
      record("true")
      assert_equal 0, value_under(stacks, "spin")
      Process.kill("TERM", recorder)
    end
    sampled { assert_operator value_under(stacks, "spin"), :>, 150 * MS }
    assert_equal 0, value_under(stacks("profile.chiri.old"), "spin")
  end

  def test_chiri_under_chiri
    assert_match(/^ok$/, record(CHIRI, "record", "-o", "inner.chiri", "--", spin, 200).out)
    assert_ms 200, stacks("inner.chiri"), "spin"
    assert_operator value_under(stacks, "main", "run_record"), :>, 0
  end

  def test_another_preloaded_library_still_works
    plugin = File.join(File.dirname(gauntlet("dlopen_reuse")), "plugins/libalpha.so")
    output = record("sh", "-c", "#{spin} 200; cat /proc/self/maps", env: preloading(plugin)).out
    assert_includes output, plugin
    assert_ms 200, stacks, "spin"
  end

  def test_a_program_that_changes_user_and_folder
    skip "only root can" unless Process.uid.zero?
    %w[cpu wall].each do |mode|
      run = record(hard_lives, "user", flags: ["-m", mode])
      assert_equal "ok\n", run.out
      assert_ms 200, stacks("--metric", "cpu"), "work"
      assert_equal 2, rows("--by", "process").size
    end
  end

  def test_a_deleted_binary_keeps_its_names
    FileUtils.cp(hard_lives, path("doomed"))
    refute_match(/warning/, record("./doomed", "deleted").err)
    assert_ms 200, stacks, "main", "work"
  end

  def test_spools_and_profiles_are_private_and_hold_no_environment
    File.symlink(write("precious", "kept"), path("profile.chiri"))
    script = 'cd "$CHIRI_RECORDING"; stat -c %a . *; head -qc 1000000 * | grep -c "$SECRET"; true'
    *modes, matches = record("sh", "-c", script, env: { "SECRET" => "hunter2" }, umask: 0).out.split
    assert_equal [%w[700 600], "0"], [modes.uniq, matches]
    assert_equal [0o100600, "kept"], [File.lstat(path("profile.chiri")).mode, File.read(path("precious"))]
    refute_includes chiri!("info", "--json").out, "hunter2"
  end
end
