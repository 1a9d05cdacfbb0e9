# The program does not depend on the chiri command that serves it, and cannot direct it.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class RecorderTest < Scenario
  include PerfEvents
  include Users

  AS_NOBODY = "setpriv --reuid #{NOBODY} --regid #{NOBODY} --clear-groups".freeze
  LOOP = "i=0; while [ $i -lt %d ]; do %s; i=$((i + 1)); done".freeze
  KILL_CHIRI = "kill -KILL $PPID; while [ -e /proc/$PPID/fd/0 ]; do sleep 0.01; done".freeze

  def setup = FileUtils.mkdir(path("tmp"))
  def temporary = { "TMPDIR" => path("tmp") }
  def need_root = Process.uid.zero? || skip("only root can")
  def spin = program("programs/spin.c")
  def while_stopped(script) = "kill -STOP $PPID; (#{script}); status=$?; kill -CONT $PPID; exit $status"

  def wild_worker
    layout = Digest::SHA256.file("#{ROOT}/src/common/spool/recording.h").hexdigest
    program("programs/wild_worker.c", "-I#{ROOT}/src", "-D_GNU_SOURCE", "-DLAYOUT=#{layout}")
  end

  def assert_plan_is_kept
    refute_path_exists path("elsewhere")
    assert_equal "cpu", facts["modes"]
    assert_match(/wild_worker/, facts["command"])
    assert_operator value_under(stacks, "main"), :>, 0
  end

  def test_a_process_cannot_change_what_is_saved
    record(wild_worker, path("elsewhere"))
    assert_plan_is_kept
  end

  { "finish" => -> { ["finish", *Dir[path("tmp/*")]] }, "recovery" => -> { ["report"] } }.each do |name, words|
    define_method("test_a_process_cannot_redirect_#{name}") do
      chiri("record", "--", "sh", "-c", "#{wild_worker} #{path("elsewhere")}; #{KILL_CHIRI}", env: temporary)
      chiri!(*instance_exec(&words), env: temporary)
      assert_plan_is_kept
    end
  end

  def test_root_does_not_save_where_another_users_recording_says
    need_root
    File.chown(NOBODY, NOBODY, path("tmp"))
    execute(*chiri_as_user, "record", "--", "sh", "-c", KILL_CHIRI, env: temporary)
    assert_match(/another\s+user's\s+recording.*-o\s+FILE/m, chiri("finish", *Dir[path("tmp/*")]).err)
    refute_path_exists path("profile.chiri")
    chiri!("finish", "-o", "profile.chiri", *Dir[path("tmp/*")])
  end

  def test_a_link_in_the_place_of_a_deleted_folder_is_not_followed
    write("precious/file", "kept")
    record("sh", "-c", "rm -r $CHIRI_RECORDING; exec ln -s #{path("precious")} $CHIRI_RECORDING", env: temporary)
    assert_equal ["file"], Dir.children(path("precious"))
  end

  # A wait of a second for each process would run into the scenario's time limit.
  def test_processes_under_a_file_size_limit_do_not_wait_for_a_stopped_chiri
    run = record("sh", "-c", while_stopped("ulimit -f 100000; #{format(LOOP, 200, "/bin/true")}; #{spin} 100"))
    refute_match(/missing/, run.err)
    assert_ms 100, stacks, "main", "spin"
  end

  def test_another_users_processes_do_not_wait_for_a_stopped_chiri_and_are_counted
    need_root
    run = record("sh", "-c", while_stopped("#{AS_NOBODY} sh -c '#{format(LOOP, 150, "/bin/true")}'"))
    assert_match(/151\s+processes\s+are\s+missing.*chiri\s+was\s+stopped/m, run.err)
  end

  def test_a_stopped_chiri_leaves_the_program_room_to_pass_descriptors
    passing = "ruby --disable-gems -rsocket -e 'UNIXSocket.pair.first.send_io($stdin)'"
    script = while_stopped("ulimit -n 128; #{format(LOOP, 150, "/bin/true")}; #{passing}")
    execute!(*chiri_as_user, "record", "--", "sh", "-c", script)
  end

  def test_more_processes_than_descriptors
    run = record("sh", "-c", "#{format(LOOP, 150, "/bin/true")}; #{spin} 100", rlimit_nofile: 64)
    refute_match(/missing|damaged/, run.err)
    assert_operator rows("--by", "process").size, :>, 1
    assert_ms 100, stacks, "main", "spin"
  end

  { "network" => "-n", "pid" => "-pf --mount-proc", "mount" => "-m" }.each do |name, flags|
    define_method("test_another_#{name}_namespace") do
      skip "no namespaces here" unless execute("unshare", *flags.split, "true").success?
      hiding = name == "mount" ? "mount -t tmpfs none $TMPDIR;" : ""
      record("unshare", *flags.split, "sh", "-c", "#{hiding} #{spin} 100; true", env: temporary)
      assert_ms 100, stacks, "main", "spin"
    end
  end

  %w[cpu,wall,heap instructions].each do |modes|
    define_method("test_no_secret_is_saved_in_#{modes.tr(",", "_")}") do
      script = 'echo $CHIRI_RECORDING_KEY ${0#*=}; head -qc 1000000 "${CHIRI_RECORDING:-none}"/* > kept; true'
      secrets = record("sh", "-c", script, "--password=hunter2", flags: ["-m", modes]).out.split
      saved = [File.binread(path("profile.chiri")), chiri!("info", "--json").out]
      saved << File.binread(path("kept"))
      chiri!("export", "-f", "html", "-o", "page.html")
      (saved << File.binread(path("page.html"))).each { refute_match(Regexp.union(secrets), _1.b) }
    end
  end
end
