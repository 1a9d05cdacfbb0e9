# Each Ruby program of the gauntlet runs unharmed, and gives the profile in its first comment.
require_relative "support/ruby_scenario"

class RubyGauntletTest < RubyScenario
  PROGRAMS = Dir["*.rb", base: File.join(ROOT, "tests/gauntlet")].map { File.basename(_1, ".rb") }.sort.freeze

  # Wall mode is CPU mode and more. Each program has both, in turn, on each version of Ruby.
  def wall_mode?(ruby, name) = (Rubies.all.index(ruby) + PROGRAMS.index(name)).odd?

  # Gives the stacks of CPU time.
  def run_gauntlet(ruby, name)
    mode = wall_mode?(ruby, name) ? "wall" : "cpu"
    assert_equal "ok\n",
                 record_ruby(ruby, File.join(ROOT, "tests/gauntlet/#{name}.rb"), flags: ["-m", mode]).out
    assert_whole(stacks) if mode == "wall"
    stacks("--metric", "cpu").tap { assert_whole(_1) }
  end

  test_on Rubies.all, "dynamic_methods_have_their_own_names" do |ruby|
    profile = run_gauntlet(ruby, "dynamic_methods")
    assert_ms 300, profile, "Service#slow_generated", within: 0.3
    # A round takes four ticks of the kernel's clock, so its share of each call comes in lumps.
    assert_ms 100, profile, "Service#fast_generated", within: 0.6
    assert_ms 200, profile, "Service#method_missing", within: 0.4
    assert_ms 200, profile, "Wrapper#wrapped", "Service#wrapped", within: 0.4
  end

  test_on Rubies.all, "collected_code_keeps_its_name" do |ruby|
    profile = run_gauntlet(ruby, "eval_collected")
    assert_ms 450, profile, /\AScratch#early_\d+\z/
    assert_ms 150, profile, /\AScratch#late_\d+\z/
    # A name that was reused with an address would have the time of several methods.
    methods = rows("--metric", "cpu").select { |name, _| name.start_with?("Scratch#") }
    assert_operator methods.size, :>, 100
    sampled { assert_operator methods.values.count { _1["total"] > 12 * MS }, :<=, 8 }
  end

  test_on Rubies.all, "fibers_have_their_own_stacks" do |ruby|
    profile = run_gauntlet(ruby, "fibers")
    assert_ms 400, profile, "block in Object#run_and_abandon_fiber", "Object#fiber_work", within: 0.3
    assert_ms 200, profile, "Object#producer_work", within: 0.4
    assert_ms 200, profile, "<main>", "Object#consumer_work", within: 0.4
    assert_equal 0, value_under(profile, /fiber_work|producer_work/, /consumer_work/)
    assert_equal 0, value_under(profile, "<main>", /fiber_work|producer_work/)
  end

  test_on Rubies.all, "forked_workers_are_counted_once" do |ruby|
    profile = run_gauntlet(ruby, "fork_workers")
    assert_ms 200, profile, "Object#parent_work"
    assert_ms 600, profile, "Object#worker_work"
  end

  test_on Rubies.all, "compaction_moves_no_names" do |ruby|
    profile = run_gauntlet(ruby, "gc_compact")
    assert_ms 400, profile, "Ledger#work_between_compactions"
    compacting = value_under(profile, "GC.compact")
    assert_operator compacting, :>, 0
    sampled { assert_operator value_under(profile, "GC.compact", "[gc]"), :>, compacting * 0.6 }
  end

  test_on Rubies.all, "names_in_any_encoding_are_kept" do |ruby|
    profile = run_gauntlet(ruby, "odd_names")
    # Under a JIT a fifth of the time is the kernel's, which goes to the next tick that falls there.
    names = [/\AObject#sjis_/, /\AObject#latin1_caf/, /\AObject#binary_/, "Object#emoji_\u{1f525}"]
    names.each { assert_ms 150, profile, _1, within: ruby.jit ? 0.3 : 0.2 }
  end

  test_on Rubies.all, "ractors_have_ruby_frames" do |ruby|
    profile = run_gauntlet(ruby, "ractors")
    ratio = value_under(profile, "Object#ractor_work").fdiv(value_under(profile, "Object#main_work"))
    sampled { assert_in_delta 2, ratio, 1 }
  end

  test_on Rubies.all, "threads_that_wait_use_no_time" do |ruby|
    profile = run_gauntlet(ruby, "threads_gvl")
    assert_ms 600, profile, "Object#heavy_work"
    assert_ms 300, profile, "Object#light_work"
    sampled { assert_operator value_under(profile, /wait_for_stop|Thread#(join|value)/), :<, 15 * MS }
    next unless wall_mode?(ruby, "threads_gvl")

    profile = stacks
    sampled { assert_operator value_under(profile, /heavy_work|light_work/, "[waiting for GVL]"), :>, 400 * MS }
    sampled { assert_operator value_under(profile, "Object#wait_for_stop", "[parked]"), :>, 800 * MS }
  end
end
