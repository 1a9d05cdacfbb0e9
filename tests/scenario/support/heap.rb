# What the tests of heap profiles share.
module Heap
  EXACT = %w[-m heap --exact].freeze
  SAMPLED = %w[-m heap].freeze
  WITH_CPU = %w[-m cpu,heap].freeze
  MIB = 1 << 20

  # What each function is charged itself.
  def charged(metric, *flags) = Hash.new(0).merge(rows("--metric", metric, *flags).transform_values do
                                                    _1["self"]
                                                  end)

  def totals(*file) = chiri!("info", "--json", *file).json["metrics"].to_h { [_1["name"], _1["total"]] }

  def warnings(*file)
    chiri!("info", "--json", *file).json["notes"].filter_map { _1["text"] if _1["level"] == "warning" }
  end

  # `expected` has, for each function, a value for each of `metrics`.
  def assert_charged(metrics, expected)
    found = metrics.map { charged(_1) }
    assert_equal(expected, expected.to_h { |name, _| [name, found.map { _1[name] }] }, metrics.join(", "))
  end
end
