# Valgrind's files, when the program changes its user and when chiri is killed.
require_relative "support/scenario"
require_relative "support/users"

class InstructionsUsersTest < Scenario
  include Users

  AS_NOBODY = %W[setpriv --reuid #{NOBODY} --regid #{NOBODY} --clear-groups].freeze
  SETTINGS = %w[/proc/sys/fs/protected_symlinks /proc/sys/fs/protected_hardlinks].freeze

  # chiri reads these values in a mount namespace of its own. The system's do not change.
  def count_with_protection(value, *command)
    skip "only root can" unless Process.uid.zero? && execute("unshare", "-m", "true").success?
    mounts = SETTINGS.map { "mount --bind #{write("setting", "#{value}\n")} #{_1} && " }.join
    File.chmod(0o755, folder)
    execute("unshare", "-m", "sh", "-c", "#{mounts} exec \"$@\"", "sh", CHIRI, "record", "-m", "instructions", "--",
            *command)
  end

  def test_a_change_of_user_is_counted_in_a_folder_that_no_command_line_names
    script = "echo $VALGRIND_LIB; ls ${VALGRIND_LIB%/*} 2>&1; cat /proc/$$/cmdline"
    run = count_with_protection(1, "env", "-i", *AS_NOBODY, "/bin/sh", "-c", script)
    secret, listing, *rest = run.out.lines(chomp: true)
    assert_equal 0, run.status, run.err
    refute_match(/missing|failed/, run.err)
    assert_match(/Permission denied/, listing)
    refute_includes rest.join, File.basename(secret)
    assert_match(/\bls\b/, rows("--by", "process").keys.join(" "))
    refute_path_exists File.dirname(secret)
  end

  def test_without_protected_links_no_folder_is_shared
    assert_match(/fs\.protected_symlinks/, count_with_protection(0, *AS_NOBODY, "true").err)
  end

  def test_the_counts_of_a_killed_run_go_with_its_recording
    temporary = { "TMPDIR" => FileUtils.mkdir(path("tmp")).first }
    chiri("record", "-m", "instructions", "--", "sh", "-c", "kill -KILL $PPID", env: temporary)
    counts = File.readlink(Dir[path("tmp/chiri-*/counts")].first)
    assert_path_exists counts
    chiri("report", env: temporary)
    refute_path_exists counts
  end
end
