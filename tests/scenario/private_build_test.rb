# A build that only root can read still records a program that changes its user before exec.
require_relative "support/scenario"
require_relative "support/users"

class PrivateBuildTest < Scenario
  include Users

  SWITCHES = { "setpriv" => %W[setpriv --reuid #{NOBODY} --regid #{NOBODY} --clear-groups],
               "runuser" => %w[runuser -u nobody --] }.freeze

  def setup
    skip "only root can" unless Process.uid.zero?
    File.chmod(0o755, folder)
    @command = copy_for_user(CHIRI, Dir.glob(["chiri", "libchiri*.so*"], base: File.dirname(CHIRI)))
    File.chmod(0o700, File.dirname(@command))
  end

  def teardown
    Dir["/{var/cache,var/tmp,dev/shm}/chiri-libraries/*/chiri"].each do |link|
      FileUtils.rm_r(File.dirname(link)) if File.readlink(link) == @command
    end
  end

  def preloaded = execute!(@command, "record", "--", "printenv", "LD_PRELOAD", umask: 0).out.chomp.split(":").first

  SWITCHES.each do |name, words|
    define_method("test_#{name}") do
      run = execute!(@command, "record", "--", *words, copy_for_user(program("programs/spin.c")), 100, umask: 0o77)
      refute_match(/preload/i, run.err)
      assert_ms 100, stacks, "main", "spin"
    end
  end

  def test_the_copy_is_for_root_to_write_and_follows_the_build
    copy = preloaded
    files = [copy, File.dirname(copy), File.dirname(copy, 2)].map { File.stat(_1) }
    assert_equal [[0, 0o755]], files.map { [_1.uid, _1.mode & 0o7777] }.uniq
    original = File.join(File.dirname(@command), File.basename(copy))
    File.write(original, "rebuilt", mode: "a")
    assert FileUtils.identical?(original, preloaded)
  end

  def test_a_build_that_all_can_read_is_not_copied
    File.chmod(0o755, File.dirname(@command))
    skip "the tests' folder is private" unless execute(*SWITCHES["setpriv"], "ls", @command).success?
    assert_equal File.dirname(@command), File.dirname(preloaded)
  end
end
