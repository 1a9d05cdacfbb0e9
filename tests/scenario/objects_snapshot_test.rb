# A snapshot of -m objects shows what is retained, as the end of the profile does.
require_relative "support/gem_scenario"

class ObjectsSnapshotTest < GemScenario
  LEAK = <<~RUBY.freeze
    KEPT = []
    TEXT = "x" * 20_000
    def garbage = Array.new(30) { "row \#{_1}" }
    def leak = KEPT << (TEXT + "!")
    def work = 100.times { garbage && leak }
  RUBY

  test_on(Rubies.interpreters, "each_snapshot_has_the_bytes_that_are_retained_then") do |ruby|
    first, second, last, warnings = ask(<<~RUBY, ruby)
      #{LEAK}
      Chiri.start(mode: :objects, exact: true)
      work
      results = [Chiri.snapshot]
      KEPT.clear
      2.times { work }
      results << Chiri.snapshot
      work
      results << Chiri.stop
      retained = results.map do |result|
        %w[leak garbage].map { |name| result.total(metric: :retained_bytes, focus: "Object#\#{name}") / 20_000 }
      end
      answer(*retained, results.flat_map(&:warnings))
    RUBY
    assert_equal [[100, 0], [200, 0], [300, 0]], [first, second, last]
    assert_empty warnings
  end

  def test_a_sudden_end_after_a_snapshot_has_none_of_its_figures
    source = "#{LEAK}work; Chiri.snapshot; KEPT.clear; GC.start; work; exit!(0)"
    run = record(*script(SYSTEM_RUBY, source), flags: %w[-m objects --exact])
    assert_match(/no\s+last\s+collection/, run.err)
    assert_operator rows("--metric", "retained_bytes", "--by", "function").dig("Object#leak", "total"), :<, 20_000
  end
end
