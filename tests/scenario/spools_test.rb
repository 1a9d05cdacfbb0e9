# However a program limits itself, changes its user or cleans up, it runs as it does bare, and all
# of its time is recorded.
require_relative "support/scenario"
require_relative "support/users"
require_relative "support/perf_events"

class SpoolsTest < Scenario
  include PerfEvents
  include Users

  AS_NOBODY = %W[setpriv --reuid #{NOBODY} --regid #{NOBODY} --clear-groups].freeze
  MODES = { "cpu" => %w[-m cpu], "wall_and_heap" => %w[-m wall,heap], "exact" => %w[-m cpu,heap --exact] }.freeze

  def setup = FileUtils.mkdir(path("tmp"))
  def spin = program("programs/spin.c")
  def limits = program("programs/self_limits.c", "-DCHIRI_DISABLE")
  def linked = program("programs/self_limits.c", "-L#{BUILD}", "-Wl,-rpath,#{BUILD}", "-lchiri")
  def temporary = { "TMPDIR" => path("tmp") }
  def need_root = Process.uid.zero? || skip("only root can")

  def assert_whole_work(run)
    assert_equal "ok\n", run.out
    refute_match(/were\s+lost|lost\s+their|are\s+missing|damaged/, run.err)
    assert_ms 200, stacks("--metric", "cpu"), "work", "branch"
  end

  MODES.each do |name, flags|
    %w[address_space data locked].each do |way|
      define_method("test_a_limit_on_#{way}_in_#{name}") { assert_whole_work record(limits, way, flags:) }
    end
  end

  %w[file_size descriptors no_descriptors].each do |way|
    define_method("test_a_limit_on_#{way}") { assert_whole_work record(limits, way) }
  end

  def test_threads_past_a_share_of_the_address_space_run_unsampled
    run = record(limits, "threads")
    assert_equal "ok\n", run.out
    assert_match(/\d+ threads are missing/, run.err)
  end

  def test_a_fork_after_chroot_and_a_change_of_user
    need_root
    assert_whole_work record(limits, "jail")
  end

  def test_a_change_of_user_before_exec
    need_root
    File.chmod(0o755, folder)
    script = "#{copy_for_user(spin)} 100; #{copy_for_user(spin)} 100; ls $CHIRI_RECORDING 2>&1; true"
    run = execute!(chiri_for_all, "record", "--", *AS_NOBODY, "sh", "-c", script)
    assert_match(/Permission denied/, run.out)
    assert_ms 200, stacks, "main", "spin"
  end

  def test_another_user_gets_nothing_without_the_key
    need_root
    File.chmod(0o755, folder)
    execute!(chiri_for_all, "record", "--", "env", "CHIRI_RECORDING_KEY=guess", *AS_NOBODY, copy_for_user(spin), 100)
    refute_includes rows("--by", "process").keys.join, "spin"
  end

  { "emptied" => '"$TMPDIR"/*', "removed" => '"$TMPDIR"' }.each do |name, files|
    define_method("test_a_temporary_folder_that_is_#{name}") do
      script = "#{spin} 100; rm -r #{files}; #{spin} 100; #{CHIRI} snapshot -o early.chiri $CHIRI_RECORDING; exit 3"
      run = chiri("record", "--", "sh", "-c", script, env: temporary)
      assert_equal [3, 3], [run.status, facts["exit_status"]]
      refute_match(/missing|damaged/, run.err)
      assert_ms 200, stacks, "main", "spin"
      assert_ms 200, stacks("early.chiri"), "main", "spin"
      assert_empty Dir[path("tmp/*")]
    end
  end

  def test_an_emptied_temporary_folder_on_the_kernel_source
    need_perf_events
    script = "#{spin} 100; sleep 0.3; rm -r \"$TMPDIR\"/*; #{spin} 100"
    record("sh", "-c", script, flags: %w[--source kernel], env: temporary)
    assert_ms 200, stacks, "main", "spin"
  end

  def test_an_emptied_temporary_folder_while_counting_instructions
    run = chiri("record", "-m", "instructions", "--", "sh", "-c", 'rm -r "$TMPDIR"/*; exit 3', env: temporary)
    assert_equal 3, run.status
    assert_operator value_under(stacks), :>, 0
  end

  def test_a_region_whose_temporary_folder_is_emptied
    assert_equal "ok\n", execute!(linked, "region", env: temporary).out
    assert_ms 400, stacks, "work", "branch"
    assert_empty Dir[path("tmp/*")]
  end

  def test_too_many_label_values_are_lumped_together
    run = record(linked, "labels")
    assert_match(/label\s+values\s+read\s+\[too\s+many\s+labels\]/, run.err)
    assert_includes rows("--by", "label:late").keys, "[too many labels]"
    assert_ms 200, stacks, "work", "branch"
    assert_operator facts["peak_resident_bytes"], :<, 64 << 20
  end

  private

  def chiri_for_all = copy_for_user(CHIRI, Dir.glob(["chiri", "libchiri*.so*"], base: File.dirname(CHIRI)))
end
