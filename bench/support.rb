# What every benchmark shares. A benchmark is bench/NAME_bench.rb; it prints chiri's figure beside
# a peer's from the same run, and their ratio beside the aim.
require "json"
require "tmpdir"

ROOT = File.expand_path("..", __dir__)
BUILD = File.expand_path(ENV.fetch("CHIRI_BUILD", "build"), ROOT)
CHIRI = File.join(BUILD, "chiri")

require_relative "../tests/scenario/support/programs"

module Bench
  extend Programs

  module_function

  def median(values) = values.sort[values.size / 2]

  def output(*command, env: {}, **options)
    out, err, status = Open3.capture3(env, *command.map(&:to_s), **options)
    abort "#{command.join(" ")} failed:\n#{err}" unless status.success?
    out
  end

  # The wall time of a command.
  def seconds(*command, **options)
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    output(*command, **options)
    Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
  end

  def peak_mib(*command)
    output("/usr/bin/time", "-o", "peak.txt", "-f", "%M", *command)
    Integer(File.read("peak.txt")) / 1024.0
  end

  # Unlike wall time, this does not favour a short run on a busy machine.
  def cpu_seconds(*command)
    children = -> { Process.times.then { _1.cutime + _1.cstime } }
    start = children.call
    output(*command)
    children.call - start
  end

  # Calls each contender in turn, so that a noisy stretch falls on all alike. Gives their medians.
  def medians(rounds, **contenders)
    results = Array.new(rounds) { contenders.values.map(&:call) }
    contenders.keys.zip(results.transpose.map { median(_1) }).to_h
  end

  # `ours` and `theirs` are costs, so a lower ratio is better.
  def compare(title, ours, peer, theirs, unit:, at_most: nil)
    ratio = ours.fdiv(theirs)
    verdict = at_most && format(" (aim: at most %.3g, %s)", at_most, ratio <= at_most ? "met" : "MISSED")
    verdict = " (lost in the noise: run it again)" if ours.negative? || !theirs.positive?
    puts format("%s\n  chiri %.4g %s, %s %.4g %s: ratio %.3g%s", title, ours, unit, peer, theirs, unit, ratio, verdict)
  end

  def in_scratch_folder(&)
    Dir.mktmpdir("chiri-bench") { Dir.chdir(_1, &) }
  end
end
