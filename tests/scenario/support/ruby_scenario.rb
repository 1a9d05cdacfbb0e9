# What the tests of Ruby profiles share.
require_relative "rubies"
require_relative "scenario"

class RubyScenario < Scenario
  extend Rubies::Tests

  # RubyGems takes longer to load than many of these programs take to run.
  def record_ruby(ruby, *arguments, **options)
    record(*ruby.command, "--disable-gems", "-I#{ROOT}/tests/gauntlet", *arguments, **options)
  end

  # Runs `source`, with the gauntlet's helpers, as app.rb.
  def record_source(ruby, source, *arguments, **options)
    record_ruby(ruby, "-rgauntlet", write("app.rb", source), *arguments, **options)
  end

  def workload(name) = File.join(ROOT, "tests/workloads/#{name}.rb")

  # The number of the line that has `text`.
  def line_with(source, text) = source.lines.index { _1.include?(text) } + 1

  # The samples that have `function`, by its innermost line. Time would do less well: on a busy
  # machine, one sample may stand for a long stretch in the kernel.
  def values_by_line(function)
    stacks("--lines", "--metric", "samples").each_with_object(Hash.new(0)) do |(frames, value), sums|
      frame = frames.reverse.find { _1 == function || _1.start_with?("#{function}:") }
      sums[frame.delete_prefix("#{function}:").to_i] += value if frame
    end
  end

  def assert_whole(stacks)
    sampled { assert_operator share_under(stacks, "[truncated]"), :<, 0.01, "the share of truncated stacks" }
  end
end
