# What every scenario test shares: building programs, running chiri, and reading its answers.
require "digest"
require "fileutils"
require "json"
require "minitest/autorun"
require "open3"
require "tmpdir"

ROOT = File.expand_path("../../..", __dir__)
BUILD = File.expand_path(ENV.fetch("CHIRI_BUILD", "build"), ROOT)
CHIRI = ENV.fetch("CHIRI", File.join(BUILD, "chiri"))
X86_64 = RUBY_PLATFORM.start_with?("x86_64")

require_relative "programs"
require_relative "second_measurement"

Run = Struct.new(:out, :err, :status) do
  def success? = status.zero?
  def json = JSON.parse(out)
end

# Each test runs in an empty folder of its own.
class Scenario < Minitest::Test
  include Programs
  include SecondMeasurement

  MS = 1_000_000
  LONGEST_SECONDS = 180
  # An environment in which the agent's own thread watches for waits, as it does for the gem.
  OWN_WATCHER = { "CHIRI_WATCHER" => "thread" }.freeze

  attr_reader :folder

  def before_setup
    super
    @folder = File.realpath(Dir.mktmpdir("chiri-test"))
  end

  def after_teardown
    FileUtils.remove_entry(folder)
    super
  end

  def path(name) = File.join(folder, name)

  def write(name, contents)
    FileUtils.mkdir_p(File.dirname(path(name)))
    File.binwrite(path(name), contents)
    path(name)
  end

  # Runs a command in the folder. The status is a shell's: 128 + N after signal N.
  def execute(*command, env: {}, stdin: "", **options)
    out, err, status = Open3.capture3(env, "timeout", "-s", "KILL", LONGEST_SECONDS.to_s, *command.map(&:to_s),
                                      stdin_data: stdin, chdir: folder, binmode: true, **options)
    Run.new(out.force_encoding("UTF-8"), err.force_encoding("UTF-8"), status.exitstatus || (128 + status.termsig))
  end

  def execute!(*command, **options)
    execute(*command, **options).tap do |run|
      assert run.success?, "#{command.join(" ")} ended with #{run.status}:\n#{run.out.scrub}#{run.err.scrub}"
    end
  end

  def chiri(*arguments, **options) = execute(CHIRI, *arguments, **options)
  def chiri!(*arguments, **options) = execute!(CHIRI, *arguments, **options)

  # Records into profile.chiri.
  def record(*command, flags: [], **options) = chiri!("record", *flags, "--", *command, **options)

  # The rows of a report, by name. Functions may share one: then it is the first row, with the `self` of all.
  def rows(*flags)
    chiri!("report", "--json", "--limit", "0", *flags).json["rows"].group_by { _1["name"] }.transform_values do |same|
      same.one? || !same.first["self"] ? same.first : same.first.merge("self" => same.sum { _1["self"] })
    end
  end

  # Pairs of a stack, as names from the root, and its value.
  def stacks(*flags)
    chiri!("export", "-f", "folded", *flags).out.lines(chomp: true).map do |line|
      frames, _, value = line.rpartition(" ")
      [frames.split(";"), Integer(value)]
    end
  end

  # The sum over the stacks that have frames matching each of `patterns`, in that order.
  def value_under(stacks, *patterns)
    stacks.sum do |frames, value|
      left = patterns.dup
      frames.each { |frame| left.shift if left.any? && [frame].grep(left.first).any? }
      left.empty? ? value : 0
    end
  end

  def share_under(stacks, *patterns) = value_under(stacks, *patterns).fdiv(value_under(stacks))

  def assert_ms(expected, stacks, *patterns, within: 0.2)
    sampled do
      assert_in_delta expected, value_under(stacks, *patterns).fdiv(MS), expected * within,
                      "milliseconds under #{patterns.join(" > ")}"
    end
  end
end
