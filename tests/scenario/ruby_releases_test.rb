# Patch releases move the VM's fields. Each feature is tried once on the oldest of each series.
require_relative "support/ruby_scenario"

class RubyReleasesTest < RubyScenario
  OLDEST = (Rubies.old.empty? ? Rubies.fastest.first(1) : Rubies.fastest(Rubies.old)).freeze

  WORK = <<~RUBY.freeze
    class Box; end
    module Shop
      def self.pack = [1].each_index { 1000.times { Box.new } && burn_ms(40) }
    end
    waiting = Thread.new { Thread.stop }
    Thread.pass until waiting.stop?
    Thread.current.priority = 3
    waiting.wakeup
    Shop.pack
    waiting.join
    3.times { GC.start }
  RUBY

  # ZJIT leaves slots of a frame unused, where the hook that counts objects has left return addresses.
  STALE_SLOTS = <<~RUBY.freeze
    def wide(n)
      i = 0
      i += 1 while i < n
      a = n + 1; b = n + 2; c = n + 3; d = n + 4; e = n + 5; f = n + 6; g = n + 7; h = n + 8
      a + b + c + d + e + f + g + h
    end
    def down(depth) = depth == 0 ? wide(3000) : down(depth - 1)
    def work(depth) = Object.new && down(depth)
    i = 0
    work((i += 1) % 24) while i < 20_000
  RUBY

  def assert_objects_and_calls_are_counted(ruby, **options)
    record_source(ruby, WORK, flags: %w[-m objects --exact], **options)
    assert_equal 1000, rows("--by", "class", "--focus", "Shop.pack").dig("Box", "self")
    record_source(ruby, WORK, flags: %w[-m calls], **options)
    assert_equal 1000, rows("--focus", "Shop.pack").dig("BasicObject#initialize", "calls")
  end

  def assert_woven
    assert_operator value_under(stacks, "Shop.pack", "Array#each_index", "rb_yield", "block in Shop.pack"), :>, 0
  end

  test_on OLDEST, "every_feature_works" do |ruby|
    refute_match(/Ruby #{ruby.version}/, record_source(ruby, WORK, flags: %w[-m wall -F 4000]).err)
    assert_woven
    assert_operator value_under(stacks, "Thread.stop", "[waiting for GVL]"), :>, 0
    assert_operator value_under(stacks, "GC.start", "[gc]"), :>, 0
    assert_objects_and_calls_are_counted(ruby)
  end

  # The GVL is found by way of one function. This copy of libruby has it under another name, with the same hash.
  def test_a_gvl_that_cannot_be_found_costs_only_its_waits
    ruby = Rubies.interpreters.first
    library = File.readlines("/proc/self/maps").filter_map { _1[%r{/.*/libruby.*}] }.first or skip "a static Ruby"
    soname = execute!("readelf", "-d", library).out[/SONAME.*\[(.*)\]/, 1]
    write("lib/#{soname}", File.binread(library).sub("call_without_gvl2\0", "call_without_gvkS\0"))
    env = { "LD_LIBRARY_PATH" => path("lib") }
    assert_match(/cannot\s+find\s+the\s+GVL/, record_source(ruby, WORK, flags: %w[-m wall], env:).err)
    assert_woven
    assert_objects_and_calls_are_counted(ruby, env:)
  end

  test_on (Rubies.all | Rubies.old).select { _1.jit == "zjit" }, "stacks_are_whole_while_objects_are_counted" do |ruby|
    record_source(ruby, STALE_SLOTS, flags: %w[-m cpu,objects -F 4000])
    profile = stacks("--metric", "cpu")
    sampled { assert_operator share_under(profile, "Object#wide"), :>, 0.3 }
    assert_equal 0, value_under(profile, "[truncated]", "Object#wide")
    assert_equal 0, value_under(profile, /event_hook/, /\AObject#/)
  end
end
