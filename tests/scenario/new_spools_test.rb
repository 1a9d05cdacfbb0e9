# Spools that are replaced again and again give the profile that one would. new_spools.c has the answers.
require_relative "support/scenario"

class NewSpoolsTest < Scenario
  # The header's digest builds the program anew when the recording's layout changes.
  def asker
    layout = Digest::SHA256.file("#{ROOT}/src/common/spool/recording.h").hexdigest
    program("programs/new_spools.c", "-I#{ROOT}/src", "-DLAYOUT=#{layout}")
  end

  def record_replacing(*command, flags:)
    run = record(asker, *command, flags:, env: OWN_WATCHER)
    assert_operator run.out.to_i, :>, 6, "the number of spools"
    refute_match(/were\s+lost|are\s+missing|damaged|never\s+freed/, run.err)
  end

  def test_clocks_and_threads_go_on
    record_replacing(flags: %w[-m wall])
    cpu = stacks("--metric", "cpu")
    assert_ms 200, cpu, "work"
    assert_ms 50, cpu, "work_in_child"
    assert_equal 2, rows("--by", "process").size
    wall_ms = chiri!("info", "--json").json["facts"]["wall_ns"] / MS
    assert_ms wall_ms, stacks("--metric", "wall"), "wait_for_end", within: 0.3
  end

  def test_live_blocks_go_on
    record_replacing(flags: %w[-m heap --exact])
    figures = %w[alloc_bytes peak_bytes live_bytes].map { stacks("--metric", _1) }
    assert_equal [2_000_000, 2_000_000, 1_000_000], figures.map { value_under(_1, "keep_blocks") }
    assert_equal [1 << 20, 1 << 20, 3 << 18], figures.map { value_under(_1, "map_memory") }
    assert_equal [20_000 * 101_000, 0], figures.values_at(0, 2).map { value_under(_1, "churn") }
  end

  def test_ruby_objects_and_names_go_on
    write("app.rb", <<~RUBY)
      Kept = Struct.new(:id)
      def make = Array.new(1000) { Kept.new(_1) }
      $kept = Array.new(20) { make.tap { sleep 0.01 } }
      $kept.shift(5).each(&:clear)
    RUBY
    record_replacing("ruby --disable-gems app.rb", flags: %w[-m objects --exact])
    figures = %w[objects retained_objects].map { stacks("--metric", _1, "--label", "class=Kept") }
    assert_equal [20_000, 15_000], figures.map { value_under(_1, "Object#make") }
  end
end
