# -m heap on Python programs.
require_relative "support/python_scenario"

class PythonHeapTest < PythonScenario
  def bytes_at(label, metric = "live_bytes")
    @lines ||= {}
    @lines[metric] ||= rows("--by", "line", "--metric", metric)
    @lines[metric].dig(line("memory", workload("memory"), label), "self") || 0
  end

  def exact? = chiri!("info", "--json").json["metrics"].first["exact"]

  test_on(Pythons.each_layout, "memory_goes_to_the_line_that_asked") do |python|
    record_python(python, workload("memory"), flags: %w[-m heap --interval 4096])
    assert_in_delta 2e7, bytes_at("large"), 1e5
    assert_in_delta 19 << 20, bytes_at("mapped"), 1e5
    sampled { assert_in_delta 2e7, bytes_at("small"), 2e6 }
    sampled { assert_in_delta 6e7, bytes_at("garbage", "alloc_bytes"), 9e6 }
    assert_operator bytes_at("garbage"), :<, 1e5
  end

  test_on(Pythons.with_numpy.last(1), "numpys_arrays_go_to_their_line") do |python|
    run = record_python(python, workload("memory"), "numpy", flags: %w[-m heap --exact])
    arrays = stacks("--lines", "--metric", "live_bytes")
    assert_in_delta 2e7, value_under(arrays, line("memory", "keep_array", "array")), 1e5
    assert_in_delta 2e7, bytes_at("array"), 1e5
    sampled { assert_in_delta 2e7, bytes_at("small"), 4e6 }
    assert_match(/PYTHONMALLOC=malloc/, run.err)
    assert_includes run.err.split.join(" "), "(exact, but for estimates of blocks of up to 512 bytes)"
    refute exact?
  end

  def test_every_object_is_counted_without_pymalloc
    record_python(Pythons.all.first, workload("memory"), flags: %w[-m heap --exact],
                                                         env: { "PYTHONMALLOC" => "malloc" })
    assert_in_delta 100_000, bytes_at("small", "live_count"), 2000 # some tuples were free already
    assert exact?
  end
end
