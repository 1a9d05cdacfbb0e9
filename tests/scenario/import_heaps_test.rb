# jemalloc's heap profiles, and the files of heap profilers and tracers that are refused by name.
require_relative "support/formats"

class ImportHeapsTest < Scenario
  include Formats

  def subject = program("programs/jemalloc_heap.c")

  def jemalloc_profile(options)
    execute!("env", "LD_PRELOAD=libjemalloc.so.2", "MALLOC_CONF=prof:true,prof_final:true,prof_prefix:heap,#{options}",
             subject)
    Dir[path("heap.*.heap")].first
  end

  # Each function's total.
  def jeprof(file, *flags)
    out = execute!("jeprof", "--text", "--show_bytes", *flags, subject, file).out
    out.scan(/^ *\d+ +\S+% +\S+% +(\d+) +\S+% (\w+)/).to_h { |total, name| [name, Integer(total)] }
  end

  def test_jemalloc_with_every_block_counted
    file = jemalloc_profile("lg_prof_sample:0,prof_accum:true")
    assert_equal [100 * 65_536, 50 * 1024, nil], selves(file).values_at("keep_large", "keep_small", "churn")
    assert_equal [100, 200], selves("--metric", "alloc_objects", file).values_at("keep_large", "churn")
    assert_equal 200 * 4096, selves("--metric", "alloc_space", file)["churn"]
    assert_equal [50 * 1024], selves("--by", "thread", "--focus", "keep_small", file).values
    assert_equal 2, selves("--by", "thread", "--focus", "keep_", file).size
    refute chiri!("report", "--json", file).json["estimated"]
  end

  def test_sampled_jemalloc_is_scaled_up_as_by_jeprof
    file = jemalloc_profile("lg_prof_sample:14,prof_accum:true")
    { "inuse_space" => "keep_large", "alloc_space" => "churn", "alloc_objects" => "churn" }.each do |metric, name|
      assert_in_delta jeprof(file, "--#{metric}").fetch(name), selves("--metric", metric, file).fetch(name), 2, metric
    end
    assert chiri!("report", "--json", file).json["estimated"]
  end

  def test_damaged_jemalloc_files
    text = File.read(jemalloc_profile("lg_prof_sample:0"))
    assert_equal %w[inuse_objects inuse_space], metrics(write("whole", text)).keys
    assert_match(/ends early/, chiri!("report", write("cut", text[0, text.index("MAPPED")])).err)
    assert_match(/skipped/, chiri!("report", write("marred", text.sub("@ 0x", "@ zz"))).err)
    assert_refused(/header is cut or corrupt/, "heap_v2/many\n")
  end

  def zstd(contents) = execute!("zstd", "-c", stdin: contents).out.b

  def test_zstd_is_unpacked
    assert_equal({ "main;work" => 7 }, folded(write("stacks.zst", zstd("main;work 7\n"))))
    assert_refused(/zstd data ends early/, zstd("main;work 7\n")[0..-6])
    assert_refused(/compressed with xz/, execute!("xz", "-c", stdin: "main;work 7\n").out)
  end

  def assert_refused_in_every_form(pattern, contents)
    [contents, Zlib.gzip(contents), zstd(contents)].each { assert_refused(pattern, _1) }
  end

  def test_heaptrack_is_refused_by_name
    execute!("heaptrack", "-o", "traced", subject, env: { "DISPLAY" => nil, "WAYLAND_DISPLAY" => nil })
    file = Dir[path("traced.*")].first
    assert_refused(/a heaptrack file/, File.binread(file))
    assert_refused_in_every_form(/a heaptrack file/, execute!(file.end_with?(".gz") ? "zcat" : "zstdcat", file).out)
  end

  def test_massif_is_refused_by_name
    execute!("valgrind", "--tool=massif", "--massif-out-file=massif.out", subject, env: { "DEBUGINFOD_URLS" => nil })
    assert_refused_in_every_form(/Massif/, File.read(path("massif.out")))
  end

  def test_flight_recordings_are_refused_by_name
    assert_refused_in_every_form(/JFR/, "FLR\0#{[2, 1, 68, 0, 0].pack("nnQ>3")}".b)
  end

  def test_chrome_traces_are_refused_by_name
    event = { name: "work", cat: "js", ph: "X", ts: 1, dur: 5, pid: 1, tid: 1, args: { nodes: [] } }
    [JSON.generate(traceEvents: [event]), JSON.pretty_generate(metadata: { source: "DevTools" }, traceEvents: [event]),
     JSON.pretty_generate([event]), "[#{event.to_json},\n#{event.to_json},\n"].each do |trace|
      assert_refused_in_every_form(/Chrome trace/, trace)
    end
  end
end
