# Spans from the C API, and every report of them. The comments of api_spans.c give the answers.
require_relative "support/scenario"

class SpansTest < Scenario
  LINKED = ["-L#{BUILD}", "-Wl,-rpath,#{BUILD}", "-lchiri"].freeze
  SOURCE = File.join(ROOT, "tests/programs/api_spans.c")
  BUCKET_WIDTH = 1.07

  def test_the_figures_are_those_that_the_program_measured
    least, most = run_spans("requests").out.lines.map { _1.split.map(&:to_i) }.transpose.map(&:sort)
    request = spans["request"]
    assert_equal({ "request" => 40, "query" => (39 * 8) + 30 }, counts)
    assert_includes least.sum..most.sum, request["total"]
    assert_includes least.last..most.last, request["max"]
    assert_includes (least[19] / BUCKET_WIDTH)..(most[19] * BUCKET_WIDTH), request["p50"]
    assert_includes (least[37] / BUCKET_WIDTH)..(most[37] * BUCKET_WIDTH), request["p95"]
    assert_equal request["max"], chiri!("report", "--spans", "--json").json.dig("slowest", 0, "duration")
  end

  def test_a_name_or_one_instance_selects_its_stacks_and_waits
    run_spans("requests", flags: %w[-m wall])
    all = stacks("--span", "req", "--metric", "cpu")
    assert_ms 200, all, "usual_work"
    assert_equal 0, value_under(all, "outside")
    slowest = %w[--span request --instance slowest]
    assert_ms 100, stacks(*slowest, "--metric", "cpu"), "slow_work"
    assert_operator value_under(stacks(*slowest, "--metric", "cpu"), "usual_work"), :<, 50 * MS
    sampled { assert_operator value_under(stacks(*slowest), "[sleep]"), :>, 80 * MS }
    assert_equal 0, value_under(stacks("--instance", "2"), "slow_work")
    assert_equal({ "request" => 1, "query" => 30 }, counts(*slowest))
    assert_match(/ 30 times in request/, chiri!("report", *slowest).out)
    assert_match(/^ +1 .* request\n.*^ran +30 times.*slow_work/m,
                 chiri!("shell", stdin: "span request\ninstance 1\nspans\ntop 0\n").out)
  end

  def test_a_span_that_is_named_late_has_its_earlier_samples
    run_spans("requests")
    assert_equal ["[no label]", "request"], rows("--by", "label:request").keys.sort
    assert_ms 200, stacks("--label", "request=request"), "usual_work"
  end

  def test_what_is_repeated_is_told_with_its_line
    assert_match(/Request\n +40 .* request\n.*chiri report --span request\n/m, run_spans("requests").err)
    line = File.readlines(SOURCE).index { _1.include?("the repeated line") } + 1
    repeat, *others = chiri!("report", "--span", "request", "--json").json["repeats"]
    assert_equal ["query", "request", 40, 342, 30], repeat.values_at(*%w[name outer outer_count count most])
    assert_equal([[SOURCE, line]], repeat["lines"].map { _1.values_at("file", "line") })
    assert_empty others
    assert_match(/ query\nran +9 times on average, and up to 30, in each request.*\nfrom .*api_spans.c:#{line}$/,
                 chiri!("report", "--label", "request=request").out)
  end

  def test_threads_jumps_and_forks_count_each_span_once
    run_spans("odd_ends")
    once = ["around threads", "ended elsewhere", "around jump", "around fork", "in child"].to_h { [_1, 1] }
    assert_equal({ **once, "in thread" => 300 }, counts)
    assert_equal 0, value_under(stacks("--span", "."), "outside")
    child = chiri!("report", "--spans", "--json", "--span", "in child").json.dig("slowest", 0)
    assert_equal({ "in child" => 1 }, counts("--process", child["pid"]))
    assert_equal({ "in child" => 1 }, counts("--thread", child["tid"]))
  end

  def test_tasks_that_share_a_thread_keep_their_own_samples
    run_spans("tasks")
    assert_ms 50, stacks("--span", "first"), "usual_work"
    assert_ms 100, stacks("--span", "second"), "slow_work"
    assert_equal 0, value_under(stacks("--span", "first"), "slow_work")
    assert_equal 0, value_under(stacks("--span", "second"), "usual_work")
    run_spans("twins")
    assert_equal({ "twin" => 2 }, counts)
    assert_equal([%w[usual_work], %w[slow_work]],
                 [1, 2].map { rows("--instance", _1).keys & %w[usual_work slow_work] })
  end

  def test_a_cpp_exception_ends_a_span_and_disabled_calls_need_no_library
    source = write("thrown.cc", <<~CPP)
      #include "chiri/chiri.h"
      static void fail() { CHIRI_SPAN("outer"); CHIRI_SPAN("inner"); throw 1; }
      int main() {
          for (int i = 0; i < 3; i++) try { fail(); } catch (int) {}
          chiri_span span = chiri_span_begin_labelled("kind", nullptr);
          chiri_span_rename(chiri_span_switch(span), "last");
          chiri_span_end(span);
      }
    CPP
    strict = %w[-Wall -Wextra -Wpedantic -Werror]
    execute!(program(source, *strict, "-DCHIRI_DISABLE"))
    execute!(program(source, *strict, *LINKED))
    record(program(source, *strict, *LINKED))
    assert_equal({ "outer" => 3, "inner" => 3, "last" => 1 }, counts)
    assert_equal({ "last" => 1 }, counts("--span", "last"))
  end

  def test_a_flood_of_spans_and_names_is_bounded_and_keeps_the_slowest
    warning = run_spans("flood", 1_000_000).err
    assert_includes warning, "too many different names"
    rows = spans
    assert_equal [1_000_000, 1_100_000], [rows["same"]["count"], rows.values.sum { _1["count"] }]
    assert_operator rows.size, :<, 8000
    ["same", "name 5"].each do |name|
      assert_operator spans("--span", name, "--instance", 1)[name]["max"], :>=, 30 * MS
    end
    assert_operator File.size(path("profile.chiri")), :<, 500_000
    assert_operator chiri!("info", "--json").json["facts"]["peak_resident_bytes"], :<, 40 << 20
    assert_includes chiri!("report", "--spans", "--until", "0.02s").err, "are estimates"
  end

  def test_spans_add_up_in_a_merge_and_are_intervals_for_firefox
    run_spans("requests")
    chiri!("merge", "-o", "twice.chiri", "profile.chiri", "profile.chiri")
    doubled = spans["request"].then { _1.merge("count" => 80, "total" => 2 * _1["total"]) }
    assert_equal doubled.except("p50", "p95"), spans("twice.chiri")["request"].except("p50", "p95")
    assert_match(/ 30 times in request/, chiri!("report", "--instance", 2, "twice.chiri").out)
    thread = chiri!("export", "-f", "firefox").json["threads"].first
    markers = thread["markers"].values_at("name", "startTime", "endTime", "phase").transpose
    requests = markers.select { thread["stringArray"][_1.first] == "request" }
    assert_equal [[1], 40], [requests.map(&:last).uniq, requests.size]
    assert_in_delta spans["request"]["total"].fdiv(MS), requests.sum { |_, from, to| to - from }, 0.001
  end

  def test_windows_and_parts_of_their_time_count_each_span_once
    run_spans("steady", flags: %w[--every 0.25 -F 1000 -o windows])
    windows = Dir[path("windows/*.chiri")]
    assert_operator windows.size, :>, 2
    assert_equal({ "all" => 1, "step" => 200, "query" => 1200 }, counts("windows"))
    assert_equal(200, windows.sum { chiri("report", "--spans", "--json", _1).then { |run| steps_in(run) } })
    assert_equal(200, %w[--since --until].sum { steps_in(chiri("report", "--spans", "--json", _1, "0.6s", "windows")) })
    assert_ms 1000, stacks("--span", "all", "--instance", "slowest", "windows"), "usual_work"
    assert_match(/ran +6 times in each step.*\nfrom .*api_spans.c/, chiri!("report", "--span", "step", "windows").out)
  end

  def test_what_cannot_be_shown_is_refused_with_the_remedy
    record("true")
    [%w[--spans], %w[--span x], %w[--instance 1]].each do |flags|
      run = chiri("report", *flags)
      assert_equal 1, run.status
      assert_match(/no spans.*Gemfile.*Chiri.span.*chiri_span_begin/m, run.err)
    end
    run_spans("tasks", flags: %w[-m heap])
    assert_equal({ "first" => 1, "second" => 1 }, counts)
    { %w[--span third] => "no span matches", %w[--instance 3] => "has kept 2", %w[--instance 0] => "takes slowest",
      %w[--instance 1] => "record with -m wall", %w[--spans --tree] => "choose one" }.each do |flags, words|
      assert_includes chiri("report", *flags).tap { refute _1.success? }.err.tr("\n", " "), words
    end
  end

  private

  def run_spans(*words, flags: []) = record(program(SOURCE, *LINKED), *words, flags:)
  def spans(*flags) = rows("--spans", *flags)
  def counts(*flags) = spans(*flags).transform_values { _1["count"] }
  def steps_in(run) = run.success? ? run.json["rows"].select { _1["name"] == "step" }.sum { _1["count"] } : 0
end
