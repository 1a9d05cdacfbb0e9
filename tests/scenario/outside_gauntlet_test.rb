# Attached to each Ruby program of the gauntlet, chiri does no harm and gives the profile in its first comment.
require_relative "support/outside_scenario"

class OutsideGauntletTest < OutsideScenario
  # Milliseconds under each chain of frames.
  TIMES = {
    "dynamic_methods" => { ["Service#slow_generated"] => 300, ["Service#fast_generated"] => 100,
                           ["Service#method_missing"] => 200, ["Wrapper#wrapped", "Service#wrapped"] => 200 },
    "eval_collected" => { [/\AScratch#early_\d+\z/] => 450, [/\AScratch#late_\d+\z/] => 150 },
    "fibers" => { ["block in Object#run_and_abandon_fiber", "Object#fiber_work"] => 400,
                  ["Object#producer_work"] => 200, ["<main>", "Object#consumer_work"] => 200 },
    "fork_workers" => { ["Object#parent_work"] => 200, ["Object#worker_work"] => 600 },
    "gc_compact" => { ["Ledger#work_between_compactions"] => 400 },
    "odd_names" => { [/\AObject#sjis_/] => 150, [/\AObject#latin1_caf/] => 150, [/\AObject#binary_/] => 150,
                     ["Object#emoji_\u{1f525}"] => 150 },
    "ractors" => {},
    "threads_gvl" => { ["Object#heavy_work"] => 600, ["Object#light_work"] => 300 }
  }.freeze

  # Their code is gone within milliseconds, which on a busy machine may be before chiri's next turn.
  FLEETING = %w[eval_collected fork_workers].freeze

  TIMES.each_with_index do |(name, times), index|
    rubies = IS_THOROUGH ? Rubies.all : [Rubies.all.reverse[index % Rubies.all.size]]
    test_ways rubies, name, turn: index / 2 + index do |ruby|
      said = record_gated(*gated(ruby, File.join(ROOT, "tests/gauntlet/#{name}.rb")))
      refute_match(TROUBLE, said)
      profile = stacks
      assert_whole profile, unreadable: IS_THOROUGH || !FLEETING.include?(name) ? 0.005 : 0.15
      # Under a JIT a fifth of the time is the kernel's, which has no stacks for an ordinary user.
      times.each { |frames, milliseconds| assert_ms milliseconds, profile, *frames, within: ruby.jit ? 0.4 : 0.25 }
      send("check_#{name}", profile) if respond_to?("check_#{name}")
    end
  end

  # A name that was reused with an address would have the time of several methods.
  def check_eval_collected(_profile)
    methods = rows.select { |name, _| name.start_with?("Scratch#") }
    sampled { assert_operator methods.size, :>, 150 }
    sampled { assert_operator methods.values.count { _1["total"] > 8 * MS }, :<=, 8 }
  end

  def check_fibers(profile)
    assert_equal 0, value_under(profile, /fiber_work|producer_work/, /consumer_work/)
    assert_equal 0, value_under(profile, "<main>", /fiber_work|producer_work/)
  end

  def check_gc_compact(profile)
    sampled { assert_operator value_under(profile, "GC.compact", "[gc]"), :>, value_under(profile, "GC.compact") * 0.6 }
  end

  def check_ractors(profile)
    ratio = value_under(profile, "Object#ractor_work").fdiv(value_under(profile, "Object#main_work"))
    sampled { assert_in_delta 2, ratio, 1 }
  end
end
