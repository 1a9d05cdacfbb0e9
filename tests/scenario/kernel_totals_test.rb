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
    refute_match(/idle/, chiri!("info").err)
    [facts["system_ns"].fdiv(facts["system_ns"] + facts["user_ns"]), share_under(stacks, "[kernel]")]
  end

  def test_the_kernel_time_of_an_attached_processs_children_is_kernel_time
    %w[waited ignored living].each { |how| sampled { assert_operator kernel_shares(how).min, :>, 0.7, how } }
  end

  def test_a_child_from_before_the_attach_lends_no_kernel_time
    sampled { assert_operator kernel_shares("older").max, :<, 0.3 }
  end

  def test_multiplexed_counts_are_scaled_to_the_whole_time
    library = program("programs/share_counters.c", "-shared", "-fPIC", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE")
    env = { "LD_PRELOAD" => library, "ASAN_OPTIONS" => "verify_asan_link_order=0" }
    run = chiri!("record", "-e", "cycles", "--interval", 17, "--", program("programs/kernel_work.c"), "faults", env:)
    assert_match(/cycles had a counter for only 25\.0% of the time/, run.err)
    assert_in_delta 4 * 6000, value_under(stacks, "main", "touch_many"), 4 * 120
    assert_in_delta 4 * facts["minor_faults"], chiri!("report", "--json").json["total"], 4 * 100
    assert chiri!("info", "--json").json["metrics"].first["estimated"]
  end
end
