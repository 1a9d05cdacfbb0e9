# -m objects, beside counts that are known from the programs or from Ruby itself.
require_relative "support/ruby_scenario"

class ObjectsTest < RubyScenario
  SAMPLED = %w[-m objects].freeze
  EXACT = %w[-m objects --exact].freeze
  ENDS = Rubies.fastest.values_at(0, -1).uniq.freeze
  NEWEST = Rubies.fastest.last(1).freeze

  test_on Rubies.all, "boxed_values_are_counted_at_their_lines" do |ruby|
    script = workload("boxed_vm")
    record_ruby(ruby, script, 50_000, flags: EXACT)
    places = %w[I32 F32].map { "#{script}:#{line_with(File.read(script), "#{_1}.new")}" }
    assert_equal [{ places[0] => 250_001 }, { places[1] => 50_000 }], lines_by_class.values_at("I32", "F32")
    # ZJIT makes objects of its own as it compiles.
    assert_equal [250_001, 50_000], counts("--by", "line").values_at(*places) unless ruby.jit == "zjit"
    assert_equal 50_000, value_under(stacks, "Machine#run", "Machine#step", "Machine#f32").floor(-2)
  end

  test_on Rubies.all, "each_way_of_making_an_object_has_its_line" do |ruby|
    script = script_named("ruby_objects")
    record_ruby(ruby, script, 1000, flags: EXACT)
    expected = File.foreach(script).with_index(1).filter_map { |text, line| [$2, "#{script}:#{line}", $1.to_i * 1000] if text =~ /# (\d) (\w+)$/ }
    found = lines_by_class.flat_map { |name, lines| lines.map { |place, count| [name, place, count.floor(-1)] } }
    assert_equal expected.sort, found.select { |name, place, count| place.start_with?(script) && count >= 500 && !name.start_with?("[") }.sort
    assert_equal [1000, 1000], %w[left right].map { value_under(stacks, "Pair##{_1}").floor(-2) }
  end

  test_on Rubies.fastest, "the_total_is_the_collectors_own" do |ruby|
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

  test_on Rubies.fastest, "what_is_retained_survives_compaction_and_forks" do |ruby|
    run = record_ruby(ruby, script_named("ruby_retained"), flags: EXACT)
    assert_equal [5000, 46_000, 60_000, 1400], counts.values_at("Kept", "Dropped", "Replaced", "InChild")
    assert_equal({ "Kept" => 3000, "InChild" => 700 }, counts("--metric", "retained_objects").slice("Kept", "Dropped", "Replaced", "InChild"))
    assert_equal Integer(run.out), counts("--metric", "retained_bytes", "--focus", "make_strings")["String"]
    refute_match(/last\s+collection/, run.err)
  end

  test_on ENDS, "samples_are_scaled_without_bias" do |ruby|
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

  test_on Rubies.jits.select { _1.at_least?("3.3") && _1.jit == "yjit" }, "compiled_code_still_runs" do |ruby|
    record_source(ruby, "10.times { burn_ms(20) }", flags: %w[-m cpu,objects])
    assert_operator counts("--by", "category", "--focus", "burn_ms").find { _1.first.match?(/JIT code/i) }.last, :>, 100 * MS
  end

  test_on ENDS, "the_gauntlet_is_undisturbed" do |ruby|
    (Dir[File.join(ROOT, "tests/gauntlet/*.rb")] - Dir[File.join(ROOT, "tests/gauntlet/{gauntlet,ractors}.rb")]).each do |script|
      assert_equal "ok\n", record_ruby(ruby, script, flags: EXACT).out, script
    end
  end

  test_on Rubies.fastest, "ractors_are_counted_or_stop_the_count" do |ruby|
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
    assert_equal "ok\n", record_ruby(ruby, File.join(ROOT, "tests/gauntlet/ractors.rb"), flags: SAMPLED).out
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
    assert_equal [300, 200, 10], ["block in Object#in_thread", "block in Object#in_fiber", "Object#deep"].map { value_under(leaves, _1) }
    assert_equal 10, value_under(leaves, "<main>")
    assert_operator value_under(leaves, "<main>", "[frames omitted]", "Object#descend"), :>=, 2
  end

  test_on NEWEST, "a_class_goes_by_the_name_it_has" do |ruby|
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
    run = record_source(ruby, "class Kept; end; $kept = Array.new(1000) { Kept.new }; exit!(0)", flags: EXACT)
    assert_match(/1 process had no last\s+collection/, run.err)
    assert_equal [1000, 1000, 40_000], %w[objects retained_objects retained_bytes].map { counts("--metric", _1)["Kept"] }

    run = record_source(ruby, "class Kept; end; $kept = Array.new(1000) { Kept.new }; exec 'true'", flags: EXACT)
    refute_match(/last\s+collection/, run.err)
    assert_equal [1000, nil], %w[objects retained_objects].map { counts("--metric", _1)["Kept"] }
  end

  def test_the_default_report_has_classes_with_their_lines
    record_ruby(NEWEST.first, workload("boxed_vm"), 1000, flags: EXACT)
    report = chiri!("report").out
    assert_match(/^ *5,001 .* I32\n *5,001 .*boxed_vm\.rb:\d+ +Machine#i32$/, report)
    refute_match(/estimate/, report)
  end

  def test_what_cannot_be_counted_gets_the_mend
    assert_match(/for\s+Ruby\s+programs.*-m\s+heap/m, record("true", flags: SAMPLED).err)
    assert_match(/cannot\s+be\s+counted/, record("ruby", "-e", "", flags: SAMPLED, env: { "CHIRI_RUBY_FRAMES" => "api" }).err)
  end

  private

  def script_named(name) = File.join(ROOT, "tests/programs/#{name}.rb")
  def counts(*flags) = rows(*flags).transform_values { _1["self"] }.reject { |_, count| count.zero? }
  def lines_by_class = rows.transform_values { |row| row["lines"].to_h { _1.values_at("name", "self") } }
end
