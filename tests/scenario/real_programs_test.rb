# Stacks and totals of programs that were not written for the tests, beside the kernel's own count.
require_relative "support/scenario"

class RealProgramsTest < Scenario
  def test_stripped_sqlite
    record("sqlite3", ":memory:", stdin: File.read(File.join(ROOT, "tests/workloads/queries.sql")))
    assert_whole_and_true
    sampled { assert_operator share_under(stacks, "__libc_start_main", "sqlite3VdbeExec"), :>, 0.95 }
  end

  def test_threaded_sort
    random = Random.new(1)
    write("numbers", Array.new(1_000_000) { random.rand(10**9) }.join("\n"))
    record("sort", "--parallel=4", "-n", "-o", "/dev/null", "numbers")
    assert_whole_and_true
    assert_operator rows("--by", "thread").size, :>, 1
  end

  def test_a_compiler_run
    write("patterns.cc", <<~SOURCE)
      #include <regex>
      bool is_word(const char *text) { return std::regex_match(text, std::regex("a+")); }
    SOURCE
    record("c++", "-O1", "-c", "patterns.cc")
    assert_whole_and_true
    assert_match(/cc1plus|clang/, rows("--by", "process").keys.first)
  end

  def test_crystal
    skip "crystal is not installed" unless execute("crystal", "--version").success?
    # In several rounds, since no agent sees the time that the kernel takes to free a large heap at exit.
    write("array_push.cr", "25.times { numbers = Array(Int32).new; 2_000_000.times { |n| numbers << n } }")
    execute!("crystal", "build", "array_push.cr", env: { "CRYSTAL_CACHE_DIR" => folder })
    record("./array_push")
    assert_whole_and_true
    sampled { assert_operator share_under(stacks, /\AArray\(Int32\).*(push|<<)/), :>, 0.5 }
  end

  private

  def assert_whole_and_true
    sampled { assert_operator share_under(stacks("--metric", "samples"), "[truncated]"), :<=, 0.005 }
    facts = chiri!("info", "--json").json["facts"]
    used = facts["user_ns"] + facts["system_ns"]
    sampled { assert_in_delta used, value_under(stacks), used * 0.05 }
  end
end
