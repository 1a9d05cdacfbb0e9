# -m objects, beside counts that are known from the programs or from Ruby itself.
require_relative "support/gem_scenario"

class ObjectsTest < GemScenario
  SAMPLED = %w[-m objects].freeze
  EXACT = %w[-m objects --exact].freeze
  # Each Ruby once. The YJIT of 3.1 takes longer to start than most of these programs take to run.
  EACH = Rubies.fastest.map { |ruby| ruby.at_least?("3.2") ? ruby : ruby.dup.tap { _1.jit = nil } }.freeze
  ENDS = EACH.values_at(0, -1).uniq.freeze
  NEWEST = EACH.last(1).freeze

  test_on Rubies.all, "boxed_values_are_counted_at_their_lines" do |ruby|
    file = workload("boxed_vm")
    record_ruby(ruby, file, 50_000, flags: EXACT)
    places = %w[I32 F32].map { "#{file}:#{line_with(File.read(file), "#{_1}.new")}" }
    assert_equal [{ places[0] => 250_001 }, { places[1] => 50_000 }], lines_by_class.values_at("I32", "F32")
    # ZJIT makes objects of its own as it compiles.
    assert_equal [250_001, 50_000], counts("--by", "line").values_at(*places) unless ruby.jit == "zjit"
    assert_equal 50_000, value_under(stacks, "Machine#run", "Machine#step", "Machine#f32").floor(-2)
  end

  test_on Rubies.all, "each_way_of_making_an_object_has_its_line" do |ruby|
    file = script_named("ruby_objects")
    record_ruby(ruby, file, 1000, flags: EXACT)
    expected = File.foreach(file).with_index(1).flat_map do |text, line|
      text.scan(/# (\d) (\w+)$/).map { |count, name| [name, "#{file}:#{line}", count.to_i * 1000] }
    end
    # Ruby adds a few objects when code first runs.
    found = lines_by_class.reject { _1.start_with?("[") }.flat_map do |name, lines|
      lines.map { |place, count| [name, place, count.floor(-1)] }
    end
    assert_equal expected.sort, found.select { |_, place, count| place.start_with?(file) && count > 500 }.sort
    assert_equal [1000, 1000], %w[left right].map { value_under(stacks, "Pair##{_1}").floor(-2) }
  end

  test_on EACH, "the_total_is_the_collectors_own" do |ruby|
    made = Integer(record_source(ruby, <<~RUBY, flags: EXACT).out)
      def work = require("optparse") && 200.times { OptionParser.new { _1.on("-n N", Integer) }.parse(%w[-n 3]) }
      def total = GC.stat(:total_allocated_objects)
      total
      before = total
      TracePoint.new(:call) {}.enable(target: method(:total)) { work }
      print total - before
    RUBY
    assert_operator made, :>, 10_000
    assert_in_delta made, value_under(stacks, "Object#work"), 50
  end

  test_on EACH, "what_is_retained_survives_compaction_and_forks" do |ruby|
    run = record_ruby(ruby, script_named("ruby_retained"), flags: EXACT)
    classes = %w[Kept Dropped Replaced InChild]
    assert_equal [5000, 46_000, 60_000, 1400], counts.values_at(*classes)
    assert_equal [3000, nil, nil, 700], counts("--metric", "retained_objects").values_at(*classes)
    assert_equal Integer(run.out), counts("--metric", "retained_bytes", "--focus", "make_strings")["String"]
    refute_match(/last\s+collection/, run.err)
  end

  test_on NEWEST, "samples_are_scaled_without_bias" do |ruby|
    source = <<~RUBY
      class Even; end; class Odd; end; class Late; end
      1_500_000.times { Even.new; Odd.new }
      $late = Array.new(300_000) { Late.new }
    RUBY
    [[], %w[--interval 50]].each do |flags|
      assert_match(/estimate/, record_source(ruby, source, flags: SAMPLED + flags).err)
      %w[Even Odd].each { assert_in_epsilon 1_500_000, counts[_1], 0.04 }
      assert_in_epsilon 300_000, counts("--metric", "retained_objects")["Late"], 0.12
    end
    assert_match(/an estimate/, chiri!("report").out)
  end

  test_on EACH.select(&:jit), "compiled_code_still_runs" do |ruby|
    record_source(ruby, "10.times { burn_ms(12) }", flags: %w[-m cpu,objects])
    sampled { assert_operator counts("--by", "category", "--focus", "burn_ms").fetch("JIT code"), :>, 60 * MS }
  end

  test_on ENDS, "the_gauntlet_is_undisturbed" do |ruby|
    Dir[File.join(ROOT, "tests/gauntlet/*.rb")].grep_v(/gauntlet\.rb\z/).each do |file|
      assert_equal "ok\n", record_ruby(ruby, file, flags: EXACT).out, file
    end
  end

  test_on EACH, "ractors_are_counted_or_stop_the_count" do |ruby|
    run = record_source(ruby, <<~RUBY, flags: EXACT)
      class Before; end; class Inside; end
      Warning[:experimental] = false
      100.times { Before.new }
      3.times do
        ractors = Array.new(3) { Class.new(Ractor).new { 20_000.times { Inside.new } } }
        ractors.each { _1.respond_to?(:value) ? _1.value : _1.take }
        GC.start
      end
      puts "ok"
    RUBY
    assert_equal "ok\n", run.out
    assert_equal [100, ruby.at_least?("4.0") ? 180_000 : nil], counts.values_at("Before", "Inside")
    assert_equal !ruby.at_least?("4.0"), run.err.match?(/stopped\s+at\s+the\s+first\s+Ractor/)
  end

  test_on NEWEST, "threads_fibers_and_deep_stacks_keep_their_roots" do |ruby|
    record_source(ruby, <<~RUBY, flags: EXACT)
      class Leaf; end
      def leaf = Leaf.new
      def descend(depth) = depth.zero? ? leaf : descend(depth - 1)
      def in_fiber = Enumerator.new { |out| loop { out << leaf } }
      def in_thread = Thread.new { 300.times { leaf && Thread.pass } }
      def deep = [2030, 2040, 2041, 2042, 2043, 2044, 2045, 2046, 2050, 6000].each { descend(_1) }
      thread, fiber = in_thread, in_fiber
      200.times { fiber.next && Thread.pass }
      deep
      thread.join
    RUBY
    leaves = stacks.select { |frames, _| frames.last == "Object#leaf" }
    roots = ["block in Object#in_thread", "block in Object#in_fiber", "Object#deep"]
    assert_equal [300, 200, 10], roots.map { value_under(leaves, _1) }
    assert_equal 10, value_under(leaves, "<main>")
    assert_operator value_under(leaves, "<main>", "[frames omitted]", "Object#descend"), :>=, 2
  end

  test_on EACH, "a_class_goes_by_the_name_it_has" do |ruby|
    record_source(ruby, <<~RUBY, flags: EXACT)
      def make(klass, count) = count.times { klass.new }
      make(klass = Class.new, 7)
      make(Named = klass, 11)
      300.times { |index| make(Object.const_set(:"Brief\#{index}", Class.new), 3); Object.send(:remove_const, :"Brief\#{index}"); GC.start }
      2.times { make(Module.new.const_set(:Nested, Class.new), 5) }
    RUBY
    found = counts
    assert_equal [7, 11, 10], found.values_at("#<Class>", "Named", "#<Module>::Nested")
    assert_equal [3] * 300, found.select { _1.start_with?("Brief") }.values
  end

  test_on NEWEST, "a_sudden_end_keeps_the_counts_and_says_what_it_lacks" do |ruby|
    keeping = "class Kept; end; $kept = Array.new(1000) { Kept.new }"
    kept = -> { %w[objects retained_objects retained_bytes].map { counts("--metric", _1)["Kept"] } }
    run = record_source(ruby, "#{keeping}; exit!(0)", flags: EXACT)
    assert_match(/1 process had no last\s+collection/, run.err)
    assert_equal [1000, 1000, 40_000], kept.call

    run = record_source(ruby, "#{keeping}; exec 'true'", flags: EXACT)
    refute_match(/last\s+collection/, run.err)
    assert_equal [1000, nil, nil], kept.call
  end

  test_on NEWEST, "the_last_collection_is_the_profilers_time" do |ruby|
    record_source(ruby, "GC.disable; $kept = Array.new(1_000_000) { [] }", flags: %w[-m cpu,objects --exact])
    sampled { assert_operator stacks.to_h.fetch(["[profiler]"]), :>, 5 * MS }
  end

  test_on EACH, "a_region_has_its_own_objects_and_their_labels" do |ruby|
    execute!(*script(ruby, <<~RUBY))
      class Box; end
      def boxes(count) = Array.new(count) { Box.new }
      $earlier = boxes(5000)
      %w[first second].each do |name|
        Chiri.profile("\#{name}.chiri", mode: :objects, exact: true) do
          $kept = Chiri.label(op: "keep") { boxes(100) }
          Thread.new { Chiri.label(op: "drop") { boxes(2000) && nil } }.join
          Chiri.pause
          $unseen = boxes(400)
          Chiri.resume
          GC.compact
          Process.wait(fork { $in_child = boxes(30) })
        end
        boxes(700)
      end
    RUBY
    %w[first.chiri second.chiri].each do |file|
      by_label = ["--by", "label:op", "--label", "class=^Box$", file]
      assert_equal({ "keep" => 100, "drop" => 2000, "[no label]" => 30 }, counts(*by_label))
      assert_equal({ "keep" => 100, "[no label]" => 30 }, counts("--metric", "retained_objects", *by_label))
    end
  end

  test_on EACH, "a_region_may_begin_beside_a_ractor" do |ruby|
    execute!(*script(ruby, <<~RUBY))
      Warning[:experimental] = false
      class Box; end
      ractor = Ractor.new { Ractor.receive.times { Box.new } }
      Chiri.profile("profile.chiri", mode: :objects, exact: true) do
        ractor.send(500)
        ractor.respond_to?(:value) ? ractor.value : ractor.take
      end
    RUBY
    next assert_equal(500, counts["Box"]) if ruby.at_least?("4.0")

    assert_match(/first\s+Ractor/, chiri!("report").err)
  end

  test_on EACH, "finalizers_may_use_chiri_during_the_last_collection" do |ruby|
    execute!(*script(ruby, <<~RUBY))
      def finalizer = proc { Thread.new { failure { Chiri.start("late.chiri") } }.join }
      Chiri.profile("profile.chiri", mode: :objects, exact: true) do
        GC.disable
        Thread.new { ObjectSpace.define_finalizer(Object.new, finalizer) && nil }.join
      end
    RUBY
    assert_equal 1, counts["Object"]
  end

  def test_the_default_report_has_classes_with_their_lines
    record_ruby(NEWEST.first, workload("boxed_vm"), 1000, flags: EXACT)
    report = chiri!("report").out
    assert_match(/^ *5,001 .* I32\n *5,001 .*boxed_vm\.rb:\d+ +Machine#i32$/, report)
    refute_match(/estimate/, report)
  end

  def test_what_cannot_be_counted_gets_the_fix
    assert_match(/for\s+Ruby\s+programs.*-m\s+heap/m, record("true", flags: SAMPLED).err)
    unknown_ruby = record("ruby", "-e", "", flags: SAMPLED, env: { "CHIRI_RUBY_FRAMES" => "api" })
    assert_match(/cannot\s+be\s+counted/, unknown_ruby.err)
  end

  private

  def script_named(name) = File.join(ROOT, "tests/programs/#{name}.rb")
  def counts(*flags) = rows(*flags).transform_values { _1["self"] }.reject { |_, count| count.zero? }
  def lines_by_class = rows.transform_values { |row| row["lines"].to_h { _1.values_at("name", "self") } }
end
