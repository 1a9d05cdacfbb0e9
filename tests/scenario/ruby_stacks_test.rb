# The order and the names of the frames in a stack that mixes Ruby and C.
require_relative "support/ruby_scenario"

class RubyStacksTest < RubyScenario
  NAMES = <<~RUBY.freeze
    module Shop
      module Pricing
        def total = burn_ms(20)
        def self.table = burn_ms(20)
      end

      class Cart
        include Pricing
        def self.load = burn_ms(20)
        def each_item = [1].each { [2].each { burn_ms(20) } }
        def +(other) = burn_ms(20)
        def matching = "abc" =~ /b/ && burn_ms(20)
        def original = burn_ms(20)
        alias renamed original

        def recover
          raise "trouble"
        rescue RuntimeError
          burn_ms(20)
        end
        burn_ms(20)
      end
    end
    cart = Shop::Cart.new
    def cart.special = burn_ms(20)
    %i[total each_item matching renamed recover special].each { cart.public_send(_1) }
    cart + 1
    Shop::Cart.load
    Shop::Pricing.table
    Class.new { def unnamed = burn_ms(20) }.new.unnamed
    eval("burn_ms(20)")
  RUBY

  test_on Rubies.all, "ruby_and_c_frames_are_in_their_true_order" do |ruby|
    record_ruby(ruby, workload("sort_records"), 8)
    profile = stacks
    in_order = value_under(profile, "Object#sort_all", /\A(Enumerable|Array)#sort_by\z/, "rb_yield",
                           "block in Object#sort_all", "Object#checksum", "Zlib.crc32", /\Acrc32/)
    assert_operator in_order, :>, 0
    assert_equal value_under(profile, /\Acrc32/), in_order
  end

  test_on Rubies.interpreters, "every_kind_of_method_has_its_name" do |ruby|
    record_source(ruby, NAMES)
    callers = stacks("--frames", "ruby").filter_map do |frames, _|
      frames[frames.index("Object#burn_ms")&.pred || 0..].first(2)
    end
    callers = callers.select { _1.last == "Object#burn_ms" }.map(&:first).uniq
    expected = ["Shop::Pricing#total", "Shop::Pricing.table", "Shop::Cart.load", "Shop::Cart#+",
                "block in Shop::Cart#each_item", "Shop::Cart#matching", "Shop::Cart#original",
                "rescue in Shop::Cart#recover", "<class:Cart>", "#<Shop::Cart>.special", "#<Class>#unnamed",
                "eval in <main>"]
    assert_equal expected.sort, callers.sort
  end

  test_on Rubies.fastest, "methods_in_c_have_their_names_and_come_before_their_functions" do |ruby|
    record_source(ruby, <<~RUBY)
      numbers = (1..20_000).to_a.shuffle(random: Random.new(1))
      30.times { numbers.sort }
      big = 7**40_000
      100.times { big * big }
    RUBY
    profile = stacks
    sampled do
      assert_operator value_under(profile, "Array#sort", "rb_ary_sort_bang"), :>,
                      value_under(profile, "rb_ary_sort_bang") * 0.95
    end
    assert_equal 0, value_under(profile, "rb_ary_sort_bang", "Array#sort")
    assert_operator value_under(profile, "Integer#*", "rb_big_mul"), :>, 0
  end

  test_on Rubies.interpreters, "a_method_in_c_follows_the_function_that_calls_it" do |ruby|
    record_source(ruby, "i = 0; i.digits while (i += 1) < 500_000", flags: %w[-F 4000])
    profile = stacks
    assert_operator value_under(profile, "Integer#digits"), :>, 0
    assert_equal 0, value_under(profile, "Integer#digits", /\Avm_call_cfunc_with_frame/)
  end

  test_on Rubies.fastest, "plumbing_is_hidden_between_ruby_frames_only" do |ruby|
    record_ruby(ruby, workload("sort_records"), 10)
    assert_includes rows("--frames", "all"), "rb_yield"
    checksums = stacks("--frames", "mixed").select { |frames, _| frames.include?("Zlib.crc32") }
    heaviest, = checksums.max_by(&:last)
    between = heaviest[heaviest.index("<main>")..heaviest.index("Zlib.crc32")]
    assert_equal between, between.grep(/[#.<]/).grep_v(/\+0x/)
    assert_match(/\Acrc32/, heaviest.last)
    assert_empty rows("--frames", "native").keys.grep(/Object#/)
    assert_empty rows("--frames", "ruby").keys.grep(/\Acrc32/)
  end

  test_on Rubies.fastest, "deep_stacks_keep_both_ends" do |ruby|
    record_source(ruby, <<~RUBY)
      def bottom = burn_ms(60)
      def plain(depth) = depth.zero? ? bottom : plain(depth - 1)
      def through_c(depth) = depth.zero? ? bottom : [1].each_index { through_c(depth - 1) }
      def start_plain = plain(5_000)
      def start_through_c = through_c(700)
      start_plain
      start_through_c
    RUBY
    profile = stacks
    assert_ms 60, profile, "Object#start_plain", "[frames omitted]", "Object#plain", "Object#bottom",
              within: 0.5
    assert_ms 60, profile, "Object#start_through_c", "[frames omitted]", "Array#each_index", "rb_yield",
              "Object#bottom", within: 0.5
    assert_equal 0, value_under(profile, "Object#bottom", /through_c|rb_yield/)
  end

  test_on Rubies.fastest, "work_without_the_gvl_has_its_ruby_stack" do |ruby|
    record_source(ruby, <<~RUBY)
      require #{ruby_extension("without_gvl").dump}
      def work = 3.times { burn_without_gvl(30, false) }
      worker = Thread.new { work }
      while worker.alive?
        Array.new(1_000) { +"garbage" }
        GC.compact
        Thread.pass
      end
    RUBY
    profile = stacks
    assert_operator value_under(profile, "released_work"), :>, 0
    sampled do
      assert_operator value_under(profile, "Object#work", "Kernel#burn_without_gvl", "released_work"), :>,
                      value_under(profile, "released_work") * 0.9
    end
    assert_equal 0, value_under(profile, "Object#work", "GC.compact")
  end

  # A continuation is copied over the running stack, whose frames then point at anything.
  test_on Rubies.interpreters, "calling_continuations_is_safe" do |ruby|
    run = record_source(ruby, <<~RUBY, flags: %w[-F 10000])
      require "continuation"
      def narrow(depth, &) = depth.zero? ? yield : narrow(depth - 1, &)
      def wide(depth, x = 1.5, y = "y", z = [depth], &block) = depth.zero? ? yield : [1].each { wide(depth - 1, &block) }
      srand 1
      while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 1
        again = nil
        calls = 0
        narrow(rand(300)) { callcc { again = _1 } }
        wide(rand(100)) { again.call } if (calls += 1) < 20
      end
      puts "ok"
    RUBY
    assert_equal "ok\n", run.out
    assert_operator value_under(stacks, "Object#wide", "Continuation#call"), :>, 0
  end

  test_on Rubies.interpreters, "what_compaction_hides_for_a_while_gives_no_false_name" do |ruby|
    record_source(ruby, <<~'RUBY', ruby_extension("without_gvl"))
      require ARGV[0]
      GC.disable
      def filler = Array.new(10_000) { [+"", " " * 40, " " * 100] }
      def on_own_page = [filler, yield, filler][1]
      def work(hidden) = burn_without_gvl(20, hidden) && burn_ms(20)
      named = Class.new { def by_name(hidden) = work(hidden) }
      on_own_page { Object.const_set("named".capitalize, named) }
      named.new.by_name(named.name)
      Attached = on_own_page { Module.new }
      def Attached.by_module = work(self)
      Attached.by_module
      path = on_own_page { -"#{__dir__}/made.rb" }
      eval("def by_path(hidden) = work(hidden)", binding, path)
      by_path(path)
    RUBY
    callers = stacks("--frames", "ruby").flat_map(&:first).grep(/by_/).uniq
    assert_equal ["Attached.by_module", "Named#by_name", "Object#by_path"], callers.sort
    assert_operator rows("--by", "file").sum { |name, row| name.end_with?("made.rb") ? row["total"] : 0 }, :>, 0
  end

  test_on Rubies.fastest, "the_collector_is_beneath_the_method_that_allocates" do |ruby|
    # Ruby 3.1 and 3.2 take shorter arrays from a bump allocator, too fast for a sample to be sure to find.
    record_source(ruby, <<~RUBY, flags: %w[-F 4000])
      KEPT = Array.new(100_000) { [] }
      def litter = 500_000.times { Array.new(300) }
      def collect = 10.times { GC.start }
      litter
      collect
    RUBY
    profile = stacks
    assert_operator value_under(profile, "Object#litter", "[gc]"), :>, 0
    sampled do
      assert_operator value_under(profile, "Object#collect", "[gc]"), :>,
                      value_under(profile, "Object#collect") * 0.8
    end
    assert_equal 0, value_under(profile, "[gc]", "[gc]")
    categories = rows("--by", "category")
    ["GC marking", "GC sweeping", "allocation", "VM"].each { assert_includes categories, _1 }
    share = categories.sum { |name, row| name.start_with?("GC") ? row["self"] : 0 }.fdiv(value_under(profile))
    assert_in_delta 100 * share, Float(chiri!("info").out[/^Ruby +([\d.]+)% GC, [\d.]+% JIT code/, 1]), 0.1
  end

  test_on Rubies.all, "time_is_in_the_category_of_what_runs_the_code" do |ruby|
    record_source(ruby, "100.times { count_to(10) }; 600.times { count_to(10_000) }", flags: %w[-F 4000])
    categories = rows("--by", "category").transform_values { _1["self"] }
    running, other = ruby.jit ? ["JIT code", "Ruby interpreted"] : ["Ruby interpreted", "JIT code"]
    sampled { assert_operator categories.fetch(running), :>, categories.fetch(other, 0) * 5 }
    names = chiri!("report", "--json", "--limit", "0").json["rows"].map { _1["name"] }
    assert_equal 1, names.grep(/count_to/).size
    sampled { assert_operator rows["Object#count_to"]["self"], :>, categories.fetch(running) * 0.8 }
  end

  test_on Rubies.fastest, "asciidoctor_has_whole_stacks_and_named_leaves_or_a_hint" do |ruby|
    library = execute!(RbConfig.ruby, "-rasciidoctor", "-e", "print Asciidoctor::LIB_DIR").out
    text = "*Bold*, _slanted_ -- <<_part_1>>\n\n* a\n** b\n\n|===\n|a |b\n|===\n\n"
    write("book.adoc", Array.new(250) { "== Part #{_1}\n\n#{text}" }.join)
    record(*ruby.command, "-I#{library}", "-rasciidoctor", "-e", "Asciidoctor.convert_file('book.adoc')",
           flags: %w[-F 4000])
    profile = stacks("--metric", "samples")
    assert_whole(profile)
    sampled { assert_operator share_under(profile, "Asciidoctor.convert_file", /\AAsciidoctor::Parser\./), :>, 0.05 }
    unnamed = profile.select do |frames, _|
      (frames - ["[kernel]"]).last&.match?(/\A(libruby.*\+0x|\[(unknown|unreadable|generated))/)
    end
    if profile.any? { |frames, _| frames.include?("vm_exec_core") }
      sampled { assert_operator value_under(unnamed), :<, value_under(profile) * 0.005 }
    else
      assert_match(/libruby\S* is stripped.*dbgsym/m, chiri!("info").out)
    end
  end

  def test_code_is_grouped_by_gem
    write("vendor/bundle/ruby/3.1.0/gems/net-ssh2-1.20.3/lib/ssh.rb", "def connect = count_to(3_000_000)")
    record_source(Rubies.interpreters.first, <<~RUBY)
      require_relative "vendor/bundle/ruby/3.1.0/gems/net-ssh2-1.20.3/lib/ssh"
      require "set"
      connect
      Set.new(1..300_000)
    RUBY
    modules = rows("--by", "module")
    assert_equal rows["Object#connect"]["total"], modules["net-ssh2"]["total"]
    ["application", "Ruby standard library", "Ruby core"].each { assert_includes modules, _1 }
  end
end
