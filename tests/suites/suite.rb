# Runs other projects' tests bare and in each mode, and compares the results test by test. They run
# as an ordinary user, so that none can change the machine; all but the seccomp stressor, which needs root.
require_relative "../scenario/support/scenario"
require_relative "../scenario/support/users"

class Suite < Scenario
  include Users

  MODES = {
    "cpu" => [], "timer" => %w[--source timer], "wall" => %w[-m wall], "heap" => %w[-m heap],
    "exact_heap" => %w[-m cpu,heap --exact], "objects" => %w[-m objects], "calls" => %w[-m calls]
  }.freeze
  # A test may have more than one result with no profiler too.
  BARE_RUNS = 4
  # With their usual sizes, a busy machine finishes no operation in time.
  SIZES = %w[vm mremap mmap].to_h { [_1, ["--#{_1}-bytes", "4m"]] }.freeze

  def self.python(name, modes: MODES.keys, only: [])
    define_method("test_python_#{name}") { compare(modes) { python_results(_1, name, only) } }
  end

  def self.stressor(name, modes: MODES.keys, operations: nil)
    define_method("test_stress_#{name}") do
      compare(modes, as_is: name == "seccomp") { stressor_results(_1, name, operations) }
    end
  end

  private

  # The block runs the tests after the words that it is given, and returns each one's result.
  def compare(modes, as_is: false)
    *as_user, command = as_is ? CHIRI : chiri_as_user
    bare = [yield(as_user)]
    assert_includes bare.first.values, "passed"
    differences = modes.flat_map do |mode|
      found = yield [*as_user, command, "record", "-q", *MODES.fetch(mode), "--"]
      bare << yield(as_user) while unlike(found, bare).any? && bare.size < BARE_RUNS
      unlike(found, bare).first(10).map { "#{mode}: #{_1}: #{found[_1].inspect}, but #{bare.first[_1].inspect} bare" }
    end
    assert differences.empty?, differences.join("\n")
  end

  def unlike(found, bare) = (found.keys | bare.first.keys).reject { |test| bare.any? { _1[test] == found[test] } }

  def python_results(prefix, name, only)
    FileUtils.rm_f(path("results.xml"))
    run = execute(*prefix, "/usr/bin/python3", "-m", "test", "--junit-xml", path("results.xml"), "--tempdir", folder,
                  *only.flat_map { ["--match", _1] }, "test_#{name}", env: { "HOME" => folder })
    cases = File.exist?(path("results.xml")) ? File.binread(path("results.xml")).split("<testcase ").drop(1) : []
    cases.to_h { [_1[/name="(.*?)"/, 1], _1[/<(failure|error|skipped)/, 1] || "passed"] }.merge("status" => run.status)
  end

  # Some stressors replace a child that died, and only say so.
  def stressor_results(prefix, name, operations)
    run = execute(*prefix, "stress-ng", "--#{name}", 1, *SIZES[name], *(operations && ["--#{name}-ops", operations]),
                  "--timeout", 1, "--verify", "--verbose", "--metrics-brief", "--temp-path", folder)
    log = (run.out + run.err).scrub
    skip "this machine cannot run it" if !prefix.include?("record") && log.match?(/will be skipped|skipping stressor/)
    operations_done = log[/\] #{name} +(\d+) /, 1]
    { "status" => run.status, "work" => operations_done.to_i.positive? ? "passed" : "none done",
      "failed" => log.match?(/^stress-ng: fail:/), "deaths" => log.scan(/(?:died|terminated).*?(SIG\w+)/).uniq.sort }
  end
end
