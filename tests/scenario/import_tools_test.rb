# Fresh files from other profilers, against those profilers' own reports.
require "stackprof"
require_relative "support/formats"

class ImportToolsTest < Scenario
  include Formats

  TURNS = 30_000_000

  def perf(verb, *flags)
    execute!("perf", verb, verb == "record" ? "-o" : "-i", "perf.data", *flags, env: { "HOME" => folder })
  end

  def perf_record(*flags, command: [known_counts, TURNS, "fork"])
    probe = execute("perf", "stat", "-e", "task-clock", "true")
    skip "perf events are not allowed here" if probe.err.match?(/perf_event_paranoid|not permitted/)
    perf("record", "-q", "-e", "cpu-clock", "-F", 1000, *flags, "--", *command)
  end

  def assert_agrees_with_perf(file = "perf.data")
    report = perf("report", "--stdio", "--no-children", "-g", "none", "-n", "--sort", "sym").out
    samples = report.scan(/^ +[\d.]+% +(\d+) +\[.\] (\S+)/).map { |count, name| [name, Integer(count)] }
    assert_equal({ "cpu-clock" => ["nanoseconds", Integer(report[/Event count \(approx.\): (\d+)/, 1])],
                   "samples" => ["count", samples.sum(&:last)] }, metrics(file))
    assert_equal samples.to_h.fetch_values("heavy", "light", "in_child"),
                 selves("--metric", "samples", file).values_at("heavy", "light", "in_child")
  end

  def assert_whole_stacks(file = "perf.data")
    all = stacks(file)
    [%w[_start main heavy], %w[_start main in_child], %w[start_thread light]].each do |callers|
      assert_operator value_under(all, *callers), :>, 0
      assert_equal value_under(all, callers.last), value_under(all, *callers)
    end
  end

  def test_perf_data_and_its_script_without_stacks
    perf_record
    assert_agrees_with_perf
    assert_agrees_with_perf write("script.txt", perf("script").out)
    assert_equal 2, rows("--by", "process", "perf.data").keys.grep(/known_counts/).size
    assert_match(/\bsink\b/, chiri!("annotate", "--asm", "heavy", "perf.data").out)
  end

  def test_perf_data_with_frame_pointers
    perf_record("-g", command: [known_counts("-O0", "-fno-omit-frame-pointer"), TURNS / 3, "fork"])
    assert_agrees_with_perf
    sampled { assert_operator share_under(stacks("perf.data"), "main", "heavy"), :>, 0.2 }
    ["comm,tid,time,period,event,ip,sym,dso", "comm,pid,tid,period,event,ip,sym,symoff"].each do |fields|
      assert_agrees_with_perf write("script.txt", perf("script", "--header", "-F", fields).out)
    end
  end

  def test_compressed_perf_data_with_stack_copies
    perf_record("-z", "--call-graph", "dwarf")
    assert_agrees_with_perf
    assert_whole_stacks
  end

  def test_a_pipe_from_perf_of_a_static_program
    data = perf_record("-o", "-", "--call-graph", "dwarf",
                       command: [known_counts("-static"), TURNS, "fork"]).out
    write("perf.data", data)
    assert_agrees_with_perf
    assert_whole_stacks
    assert_equal total("perf.data"), chiri!("report", "--json", "-", stdin: data).json["total"]
  end

  def test_each_perf_event_is_a_metric
    perf_record("-e", "page-faults")
    counts = perf("report", "--stdio").out.scan(/Event count \(approx.\): (\d+)/).flatten.map(&:to_i)
    assert_equal counts, metrics("perf.data").values_at("cpu-clock", "page-faults").map(&:last)
  end

  def test_a_program_rebuilt_since_perf_ran_lends_no_names
    FileUtils.cp(known_counts, path("work"))
    perf_record(command: ["./work", TURNS])
    File.delete(path("work"))
    FileUtils.cp(known_counts("-O1"), path("work"))
    assert_match(/\bheavy\b/, chiri!("report", "perf.data", env: { "HOME" => folder }).out)
    run = chiri!("report", "perf.data", env: { "HOME" => path("elsewhere") })
    refute_match(/\bheavy\b/, run.out)
    assert_match(/work have no names.*--binary/, run.err)
    assert_includes selves("--binary", known_counts, "perf.data").keys, "heavy"
    assert_match(/another build id/, chiri!("report", "--binary", known_counts("-O0"), "perf.data").err)
  end

  def test_cut_perf_data_shows_what_came_before
    perf_record
    whole = File.binread(path("perf.data"))
    data_offset, data_size = whole.unpack("Q<2", offset: 40)
    run = chiri!("report", "--json", write("cut", whole[0, data_offset + (data_size * 9 / 10)]))
    assert_match(/ends early, at byte [\d,]+/, run.err)
    assert_includes 1...total("perf.data"), run.json["total"]
  end

  def google_pprof(*arguments)
    out = execute!("google-pprof", "--text", *arguments).out
    out.scan(/^ *(\d+) +\S+% +\S+% +\d+ +\S+% (\S+)$/).to_h { |value, name| [name, Integer(value)] }
  end

  def gperftools_cpu(binary)
    run = execute!(binary, TURNS, env: { "CPUPROFILE" => "cpu.prof", "CPUPROFILE_FREQUENCY" => "1000" })
    Integer(run.err[%r{interrupts/evictions/bytes = (\d+)}, 1])
  end

  def test_gperftools_cpu
    FileUtils.cp(known_counts("-Wl,--no-as-needed", "-lprofiler"), path("work"))
    interrupts = gperftools_cpu("./work")
    assert_equal({ "cpu" => ["nanoseconds", interrupts * MS], "samples" => ["count", interrupts] },
                 metrics("cpu.prof"))
    expected = google_pprof("work", "cpu.prof").fetch("heavy")
    assert_equal expected * MS, value_under(stacks("cpu.prof"), "main", "heavy")
    assert_empty chiri!("report", "cpu.prof").err

    FileUtils.touch(path("work"), mtime: Time.now + 60)
    assert_match(/work is newer than the profile/, chiri!("report", "cpu.prof").err)
    File.rename(path("work"), path("moved"))
    assert_match(/--binary/, chiri!("report", "cpu.prof").err)
    assert_equal expected, selves("--metric", "samples", "--binary", "moved", "cpu.prof")["heavy"]
    assert_match(/cannot use work for --binary/, chiri("report", "--binary", "work", "cpu.prof").err)
  end

  def test_gperftools_heap
    binary = known_counts("-Wl,--no-as-needed", "-ltcmalloc")
    execute!(binary, env: { "HEAPPROFILE" => "heap" })
    { "inuse_space" => 5000, "inuse_objects" => 5, "alloc_space" => 7000,
      "alloc_objects" => 7 }.each do |metric, value|
      assert_equal value, selves("--metric", metric, "heap.0001.heap")["allocate"]
    end
    assert_equal google_pprof("--show_bytes", binary, "heap.0001.heap").values.sum, total("heap.0001.heap")
  end

  def test_callgrind_with_every_option_that_changes_its_file
    [[], %w[--dump-instr=yes --collect-jumps=yes --cache-sim=yes],
     %w[--compress-strings=no --compress-pos=no]]
      .each do |flags|
      execute!("valgrind", "--tool=callgrind", "--callgrind-out-file=out", *flags, known_counts, 1000)
      _, costs = callgrind_annotate("out")
      own = selves("out").each_with_object(Hash.new(0)) do |(name, cost), sums|
        sums[name.sub(/'\d+\z/, "")] += cost
      end
      assert_equal costs.fetch_values("heavy", "fib", "light"), own.values_at("heavy", "fib", "light")
      assert_equal Integer(File.read(path("out"))[/^totals: (\d+)/, 1]), total("out")
      assert_equal callgrind_annotate("out", "--inclusive=yes").last["main"], rows("out")["main"]["total"]
      assert_equal 21_891, selves("--metric", "calls", "out").values_at("fib", "fib'2").sum
      assert_empty chiri!("report", "out").err
    end
  end

  def make_strings = Array.new(300) { "x" * 100 }

  def test_stackprof_in_marshal_and_json_with_and_without_stacks
    [true, false].each do |raw|
      metadata = { at: Time.now, span: 1..2, "é" => [1.5, 2**70, /x/, Struct] }
      dump = StackProf.run(mode: :object, raw:, metadata:) { make_strings }
      frames = dump[:frames].values.to_h { [_1[:name], _1.values_at(:samples, :total_samples)] }
      [Marshal.dump(dump), JSON.generate(dump)].each do |bytes|
        found = rows(write("dump", bytes)).transform_values { _1.values_at("self", "total") }
        assert_equal frames.fetch_values("String#*", "ImportToolsTest#make_strings"),
                     found.values_at("String#*", "ImportToolsTest#make_strings")
        assert_equal dump[:samples], total("dump")
        assert_equal(raw, stacks("dump").any? { |names, _| names.size > 1 })
      end
    end
  end

  def test_stackprof_samples_of_a_starting_thread_stay_in_the_total
    [true, false].each do |raw|
      dump = StackProf.run(mode: :object, raw:) { Thread.new { make_strings }.join }
      frameless = dump[:samples] - dump[:frames].values.sum { _1[:samples] }
      assert_equal frameless, selves(write("dump", Marshal.dump(dump))).fetch("[no stack]")
      assert_equal dump[:samples], total("dump")
    end
  end

  def test_cpuprofile_from_node
    execute!("node", "--cpu-prof", "--cpu-prof-name=node.cpuprofile", "-e",
             "function spin() { let x = 0; for (let i = 0; i < 5e7; i++) x += i % 7; return x } spin()")
    file = JSON.parse(File.read(path("node.cpuprofile")))
    ids = file["nodes"].select { _1["callFrame"]["functionName"] == "spin" }.map { _1["id"] }
    assert_equal(file["samples"].count do
                   ids.include?(_1)
                 end, selves("--metric", "samples", "node.cpuprofile")["spin"])
    assert_equal file["samples"].size, total("--metric", "samples", "node.cpuprofile")
  end

  def test_pprof_from_go_symbolized_or_not
    binary = known_counts("-Wl,--no-as-needed", "-lprofiler")
    gperftools_cpu(binary)
    %w[local none].each do |symbolize|
      execute!("go", "tool", "pprof", "-proto", "-symbolize=#{symbolize}", "-output=#{symbolize}.pb.gz",
               binary, "cpu.prof", env: { "HOME" => folder })
    end
    whole, functions = go_pprof("local.pb.gz", "-unit=ns")
    %w[local.pb.gz none.pb.gz].each do |file|
      assert_equal [whole, functions.fetch("heavy").first], [total(file), selves(file)["heavy"]]
    end
  end
end
