# Idle threads add to the wall time, and to no figure of the CPU time.
require_relative "support/ruby_scenario"

class WallSharesTest < RubyScenario
  def test_cpu_in_a_wall_profile_has_the_samples_and_the_noise_of_cpu_mode
    idle = program("programs/idle_threads.c")
    record(idle, flags: %w[-m wall])
    noises = [[], %w[--label state=running]].map do |filter|
      diff = chiri!("diff", "--json", "--metric", "cpu", *filter, "profile.chiri", "profile.chiri").json
      [diff["total"], *diff["rows"]]
    end
    assert_equal(*noises)
  end

  def test_the_summarys_share_of_gc_is_of_the_cpu_time
    run = record_source(Rubies.interpreters.first, "30.times { Thread.new { sleep } }; 100.times { GC.start }",
                        flags: %w[-m wall])
    cpu = rows("--by", "category", "--metric", "cpu").transform_values { _1["self"] }
    share = cpu.sum { |name, ns| name.start_with?("GC") ? ns : 0 }.fdiv(cpu.values.sum)
    assert_in_delta 100 * share, Float(run.err[/^Ruby +([\d.]+)% GC.*of the CPU time/, 1]), 0.1
  end
end
