# The totals of the kernel source, where the samples alone do not give them.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class KernelTotalsTest < Scenario
  include PerfEvents
  include Users

  def setup = need_perf_events

  # The kernel's share of the time, by the facts and by the stacks.
  def kernel_shares(how)
    *as_user, command = chiri_as_user
    copy = copy_for_user(program("programs/kernel_children.c"), ["kernel_children"])
    IO.popen([*as_user, copy, how], "r+", chdir: folder) do |process|
      process.gets
      recorder = Process.spawn(*as_user, command, "record", "-q", "-p", process.pid.to_s, chdir: folder)
      sleep 0.01 until File.read("/proc/#{recorder}/maps").include?("perf_event")
      sleep 0.3
      process.puts
      process.gets
      Process.kill("INT", recorder)
      assert_predicate Process.wait2(recorder).last, :success?
    end
    [facts["system_ns"].fdiv(facts["system_ns"] + facts["user_ns"]), share_under(stacks, "[kernel]")]
  end

  def test_the_kernel_time_of_an_attached_processs_children_is_kernel_time
    %w[waited ignored living].each { |how| sampled { assert_operator kernel_shares(how).min, :>, 0.7, how } }
  end

  def test_a_child_from_before_the_attach_lends_no_kernel_time
    sampled { assert_operator kernel_shares("older").max, :<, 0.3 }
  end
end
