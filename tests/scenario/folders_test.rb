# Reading a folder of windows, and --since and --until. tests/unit/analysis/time_test.c has the arithmetic.
require "time"
require_relative "support/scenario"

class FoldersTest < Scenario
  def phases = program("programs/two_phases.c")
  def windows = Dir[path("profiles/*.chiri")]
  def info(*words) = chiri!("info", "--json", *words).json
  def total(*words) = chiri!("report", "--json", *words).json["total"]
  def clock(unix_ns) = Time.at(Rational(unix_ns, 1_000_000_000)).utc.iso8601(9)

  # Returns the moment between the program's two phases.
  def record_phases(*flags) = clock(Integer(record(phases, flags: ["-F", 1000, *flags]).out))

  def assert_divides(middle, input)
    before, after = %w[--until --since].map { stacks(_1, middle, input) }
    assert_in_delta total(input), value_under(before) + value_under(after), MS
    sampled do
      assert_operator share_under(before, "first_phase"), :>, 0.8
      assert_operator share_under(after, "second_phase"), :>, 0.8
    end
  end

  def test_a_range_of_one_profile
    middle = record_phases("-m", "cpu,heap")
    assert_divides middle, "profile.chiri"
    assert_equal 50 * MS, info("--since", "70ms", "--until", "20ms")["facts"]["wall_ns"]
    assert_match(/does not say when its alloc_bytes/, chiri("report", "--since", middle, "--metric", "alloc_bytes").err)
    assert_match(/does not say when/, chiri("report", "--since", "1s", write("folded", "main;work 1\n")).err)
    assert_equal 2, chiri("report", "--since", "soon").status
  end

  def test_every_command_takes_a_folder
    middle = record_phases("--every", 0.1)
    whole = windows.sum { total(_1) }
    FileUtils.cp(windows.first, path("profiles/copy.chiri"))
    write("profiles/notes.txt", "main;work 1\n")
    assert_equal whole, total("profiles/")
    assert_divides middle, "profiles"
    chiri!("merge", "--since", middle, "profiles")
    assert_equal total("--since", middle, "profiles"), total("merged.chiri")
    assert_includes chiri!("annotate", "second_phase", "profiles").out, "burn"
    assert_includes chiri!("diff", "merged.chiri", "profiles").out, "cpu"
    out = chiri!("shell", "profiles", stdin: "since #{middle}\ntop\nfilters\nreset\ntop\n").out
    assert_equal [chiri!("report", "merged.chiri").out.lines.first, "since #{middle}\n",
                  chiri!("report", "profiles").out.lines.first], out.lines.grep(/\A(cpu|since)/)
    assert_equal "#{path("profiles.html")}\n", chiri!("view", "--no-open", "profiles/").out
  end

  def test_levels_are_not_summed
    record_phases("--every", 0.1, "-m", "heap", "--exact")
    assert_equal 3 << 20, value_under(stacks("--metric", "live_bytes", "profiles"), /_phase/)
    assert_equal 3 << 20, value_under(stacks("--metric", "alloc_bytes", "profiles"), /_phase/)
    assert_equal windows.map { total("--metric", "peak_bytes", _1) }.max, total("--metric", "peak_bytes", "profiles")
  end

  def test_windows_of_another_mode_are_left_out
    record(phases, flags: %w[--every 10 -m heap])
    record(phases, flags: %w[--every 10])
    assert_match(/left out: .* is of another mode/, chiri!("report", "profiles").err)
    Dir.mkdir(path("empty"))
    assert_match(/a folder with no windows/, chiri("report", "empty").err)
  end
end
