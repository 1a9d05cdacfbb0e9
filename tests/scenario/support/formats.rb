# What the tests of imports, exports and -m instructions share.
require "zlib"
require_relative "scenario"

module Formats
  CALLGRIND_ROW = /^ *([\d,]+) \( *[\d.]+%\).*?  \S[^:\n]*:(\S.*?)(?: \[.*\])?$/

  def known_counts(*flags) = program("workloads/known_counts.c", *flags)
  def total(*flags) = chiri!("report", "--json", *flags).json["total"]
  def selves(*flags) = rows(*flags).transform_values { _1["self"] }.reject { |_, value| value.zero? }
  def folded(*flags) = stacks(*flags).to_h.transform_keys { _1.join(";") }

  def metrics(file)
    chiri!("info", "--json", file).json["metrics"].to_h { [_1["name"], [_1["unit"], _1["total"]]] }
  end

  def assert_refused(pattern, contents)
    run = chiri("report", write("bad", contents))
    assert_equal [1, ""], [run.status, run.out], run.err
    assert_match pattern, run.err
  end

  # The total, and each function's cost in the first event. A function has a row for each file, and
  # for each level of recursion.
  def callgrind_annotate(file, *flags)
    run = execute!("callgrind_annotate", "--auto=no", "--threshold=100", *flags, file)
    refute_match(/WARNING/, run.err)
    costs = Hash.new(0)
    run.out.scan(CALLGRIND_ROW) { |cost, name| costs[name.sub(/'\d+\z/, "")] += Integer(cost.delete(",")) }
    [Integer(run.out[/^ *([\d,]+) .*PROGRAM TOTALS/, 1].delete(",")), costs]
  end

  # The total, and the flat and cumulative values of each function.
  def go_pprof(file, *flags)
    out = execute!("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=0", "-symbolize=none",
                   *flags, file, env: { "HOME" => folder }).out
    functions = out.scan(/^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$/)
    [Integer(out[/of (\d+)\S* total/, 1]), functions.to_h { |flat, sum, name| [name, [flat.to_i, sum.to_i]] }]
  end
end
