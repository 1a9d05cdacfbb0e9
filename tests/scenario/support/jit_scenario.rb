# What the tests of generated code share.
require_relative "scenario"

class JitScenario < Scenario
  LIBRARY = ["-L#{BUILD}", "-lchiri", "-Wl,-rpath,#{BUILD}"].freeze
  REGION = /\Agenerated\+0x\h+/

  def setup
    skip "the generated code is for x86-64" unless X86_64
  end

  # JITs leave their maps behind.
  def teardown
    return unless File.exist?(path("profile.chiri"))

    FileUtils.rm_f(rows("--by", "process").keys.map { "/tmp/perf-#{_1[/\((\d+)\)\z/, 1]}.map" })
  end

  def annotate(*arguments) = chiri!("annotate", *arguments).out
  def hottest = rows.values.max_by { _1["self"] }["name"]

  # The summary's warnings or hints.
  def notes(run, kind) = run.err.scan(/^#{kind} +(.*)/).flatten.join("\n")

  def assert_whole(stacks, at_least: 0.97)
    sampled { assert_operator 1 - share_under(stacks, "[truncated]"), :>=, at_least, "the share of whole stacks" }
  end
end
