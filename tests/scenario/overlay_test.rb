# Recordings on overlayfs, which holds /tmp in most containers. A mapping keeps no lock there.
require_relative "support/gem_scenario"

class OverlayTest < GemScenario
  MOUNT = "mount -t tmpfs none layers && mkdir layers/lower layers/upper layers/work && " \
          "mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work none merged && " \
          'TMPDIR=$PWD/merged exec "$@"'.freeze
  ON_OVERLAY = ["unshare", "-rm", "sh", "-c", MOUNT, "sh"].freeze

  def setup
    %w[layers merged].each { Dir.mkdir(path(_1)) }
    skip "overlayfs may not be mounted here" unless execute(*ON_OVERLAY, "true").success?
  end

  def test_a_report_leaves_a_recording_in_progress_alone
    run = execute!(*ON_OVERLAY, CHIRI, "record", "--", "sh", "-c", '"$0" report; exec "$1" 50', CHIRI,
                   program("programs/spin.c"))
    refute_match(/not finished/, run.err)
    assert_operator value_under(stacks, "main"), :>, 0
  end

  def test_and_one_that_the_program_makes_itself
    run = execute!(*ON_OVERLAY, *script(SYSTEM_RUBY, <<~RUBY))
      Chiri.start("profile.chiri")
      system(#{CHIRI.inspect}, "report")
      fib(28)
      Chiri.stop
    RUBY
    refute_match(/not finished/, run.err)
    assert_operator value_under(stacks, "Object#fib"), :>, 0
  end

  def test_one_whose_program_was_killed_is_still_saved
    killed = script(SYSTEM_RUBY, 'Chiri.start("profile.chiri"); fib(28); Process.kill("KILL", Process.pid)')
    run = execute!(*ON_OVERLAY, "sh", "-c", '"$@"; exec "$0" report', CHIRI, *killed)
    assert_match(/not finished/, run.err)
    assert_match(/Object#fib/, run.out)
  end

  def test_a_daemon_is_followed
    run = execute(*ON_OVERLAY, CHIRI, "record", "--", program("programs/daemons.c"), "twice", "300")
    assert_match(/followed as process\s+#{run.out.to_i}\b/, run.err)
  end
end
