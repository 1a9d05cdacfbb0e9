# Tests that record inside an emulated machine, and read the profiles here. All share one boot.
require_relative "machine"

class MachineScenario < Scenario
  KIND = Machine::KINDS.fetch(ENV.fetch("CHIRI_MACHINE", "aarch64")) do |name|
    abort "there is no machine #{name}; choose from: #{Machine::KINDS.keys.join(", ")}"
  end
  GAUNTLET = File.join(ROOT, "tests/gauntlet")
  NATIVE = Dir["*.{c,cc}", base: GAUNTLET].map { File.basename(_1, ".*") }.sort - ["plugin"]
  RUBY = Dir["*.rb", base: GAUNTLET].map { File.basename(_1, ".rb") }.sort - ["gauntlet"]
  POLL_CALL = KIND.arm? ? "73" : "(7|271)"

  class << self
    attr_accessor :machine
  end

  def compilers = %w[gcc g++].map { KIND.compiler(_1) }
  def target_flags = KIND.flags
  def work = program("programs/kernel_work.c")
  def static_work = program("gauntlet/kernel_time.c", "-static")
  def locks = program("programs/held_locks.c")
  def without_bpf = program("programs/forbid_bpf.c")

  # The words that run a program of the gauntlet.
  def gauntlet_command(name) = RUBY.include?(name) ? "ruby --disable-gems #{GAUNTLET}/#{name}.rb" : gauntlet(name)

  def machine
    MachineScenario.machine ||= begin
      programs = [*NATIVE.map { gauntlet(_1) }, work, static_work, locks, without_bpf]
      folders = [GAUNTLET, File.join(ROOT, "tests/workloads"), *programs.map { File.dirname(_1) }]
      Machine.new(KIND, folders).tap { |booted| Minitest.after_run { booted.close } }
    end
  end

  # Runs a script in an empty folder.
  def inside(script)
    machine.run("set -e; rm -rf /tmp/test; mkdir -m 777 /tmp/test; cd /tmp/test\n#{script}").tap do |run|
      assert run.success?, "#{script}\nended with #{run.status}:\n#{run.out.scrub}#{run.err.scrub}"
    end
  end

  # Runs a script that records, and brings the profile here.
  def recorded(script) = inside(script).tap { write("profile.chiri", machine.run("cat /tmp/test/profile.chiri").out) }

  def launched(command, flags = "", before: "") = recorded("#{before} chiri record -q #{flags} -- #{command}")

  # The program waits at a pipe until chiri waits for its samples.
  def attached(command, flags = "", before: "")
    recorded(<<~SH)
      mkfifo gate
      (read -r _ <gate; exec #{command}) &
      #{before} chiri record -q #{flags} -p $! &
      until grep -qE '^#{POLL_CALL} ' /proc/$!/syscall; do kill -0 $!; sleep 0.02; done
      echo >gate
      wait $!
      wait
    SH
  end

  # At least 99% of the stacks reach their roots. Without BPF the kernel copies no stack while it is
  # faulting in that stack's last page, or ending the process, and emulation makes much of both. Stops
  # then sample Ruby at 99 Hz, where one such sample is already 1%.
  def assert_whole(*flags)
    found = stacks(*flags, *(%w[--ignore [kernel]] unless KIND.bpf?))
    broken = found.select { |frames, _| frames.first == "[truncated]" }.max_by(3, &:last)
    assert_operator share_under(found, "[truncated]"), :<, KIND.bpf? ? 0.01 : 0.025,
                    broken.map { _1.join(" ") }.join("\n")
    found
  end
end
