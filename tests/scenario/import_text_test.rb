# Small files whose values can be worked out by hand, as they are and as people damage them.
require_relative "support/formats"

class ImportTextTest < Scenario
  include Formats

  FOLDED = "main;work 7\nmain 3\n".freeze
  PERF_SCRIPT = <<~TEXT.freeze
    Web Content 2  41/42 [001] 100.000100:          7 cycles:ppp:\s
    \t            11a9 work+0x19 (/opt/my app (1)/server)
    \t            1200 main+0x10 (/opt/my app (1)/server)

    Web Content 2  41/42 [001] 100.000200:          3 cycles:ppp:\s
    \t            1208 main+0x18 (/opt/my app (1)/server)
  TEXT
  CALLGRIND = <<~TEXT.freeze
    events: Ir
    fl=(1) m.c
    fn=(1) main
    4 3
    cfn=(2) work
    calls=2 10
    +1 7
    fn=(2)
    11 7
  TEXT
  HEAP = "heap profile: 2: 10 [2: 10] @ growthz\n1: 7 [1: 7] @ 0x11 0x21\n1: 3 [1: 3] @ 0x21\n".freeze
  SPEEDSCOPE = JSON.pretty_generate(
    shared: { frames: [{ name: "main" }, { name: "work" }] },
    profiles: [{ type: "evented", unit: "none",
                 events: [["O", 0, 5], ["O", 1, 6], ["C", 1, 13], ["C", 0, 15], ["O", 0, 20], ["C", 0, 20]]
                   .map { |type, frame, at| { type:, frame:, at: } } }]
  )
  STACKPROF = JSON.pretty_generate(samples: 10, frames: { 1 => { name: "main" }, 2 => { name: "work" } },
                                   raw: [2, 1, 2, 7, 1, 1, 3])
  CPUPROFILE = JSON.pretty_generate(
    nodes: [["(root)", 0], ["main", 3], ["work", 7]].map.with_index(1) do |(name, hits), id|
      { id:, callFrame: { functionName: name }, hitCount: hits, children: id < 3 ? [id + 1] : [] }
    end
  )
  NAMED = [FOLDED, PERF_SCRIPT, CALLGRIND, SPEEDSCOPE, STACKPROF, CPUPROFILE].freeze

  def selves_of(contents, *flags) = selves(*flags, write("input", contents))

  def variants(text)
    [text, "\uFEFF#{text}", text.gsub("\n", "\r\n"), text.chomp, "\n# saved in 2024\n\n#{text}\n\n# end\n",
     "\uFEFF#{text}".encode("UTF-16LE"), Zlib.gzip(text), Zlib.gzip(text[0, 9]) + Zlib.gzip(text[9..])]
  end

  def test_untidy_and_compressed_files_read_as_clean_ones
    NAMED.flat_map { variants(_1) }.each do |contents|
      run = chiri!("report", "--json", "-", stdin: contents)
      assert_equal [["work", 7, 7], ["main", 3, 10]], run.json["rows"].map {
                                                        _1.values_at("name", "self", "total")
                                                      }
      assert_empty run.err
    end
    variants(HEAP).each { assert_equal({ "0x10" => 7, "0x20" => 3 }, selves_of(_1)) }
  end

  def test_names_that_are_not_utf8_stay_readable
    NAMED.each { assert_equal({ "w\\xf6rk" => 7, "main" => 3 }, selves_of(_1.b.gsub("work", "w\xf6rk".b))) }
    assert_equal({ "\\ud800" => 7, "main" => 3 }, selves_of(STACKPROF.sub("work") { "\\ud800" }))
  end

  def test_a_stackprof_total_unlike_that_of_its_frames_is_reported
    [9, 11].each do |stated|
      run = chiri!("report", "--json", write("input", STACKPROF.sub("10", stated.to_s)))
      assert_equal [stated, 10].max, run.json["total"]
      assert_match(/has #{stated} samples, but its frames hold 10/, run.err)
    end
  end

  def test_skipped_lines_are_counted_and_placed
    [FOLDED, PERF_SCRIPT, CALLGRIND, HEAP].each do |text|
      run = chiri!("report", "--json", write("input", "#{text}Segmentation fault\n???\n"))
      assert_equal 10, run.json["total"]
      assert_match(/skipped 2 lines .*the first is line #{text.lines.size + 1}/, run.err)
    end
  end

  def test_folded_frames_may_look_like_comments_or_hold_spaces_and_marks
    write("input", "#<Class:A>#b;x y 2 4\n#toplevel;read_[k] 1\n 2\n")
    assert_equal({ "#<Class:A>#b;x y 2" => 4, "\\x23toplevel;read" => 1, "[no stack]" => 2 }, folded("input"))
    assert_equal 1, selves("--by", "category", "input")["kernel"]
  end

  def test_folded_lines_with_two_counts_are_before_and_after
    write("input", "main;parse 30 45\nmain;load;parse 5 5\nmain;draw 10 12\n")
    assert_equal({ "parse" => 50, "draw" => 12 }, selves("input"))
    assert_equal({ "parse" => 35, "draw" => 10 }, selves("--metric", "before", "input"))
    assert_equal({ "job 1" => 5, "job 2" => 4 }, selves_of("main;job 1 5\nmain;job 2 4\n"))
  end

  def test_callgrind_names_may_be_defined_after_their_use
    write("input", "events: Ir\nob=(1) app\nfl=(1) a.c\nfn=(1) main\n1 20\ncob=(2)\ncfi=(2)\ncfn=(2)\n" \
                   "calls=1 5\n1 80\n\nob=(2) libp.so\nfl=(2) p.c\nfn=(2) parse\n5 80\n")
    assert_equal([["parse", "libp.so", 80, 80], ["main", "app", 20, 100]],
                 rows("input").values.map { _1.values_at("name", "module", "self", "total") })
  end

  def test_a_go_heap_in_text_carries_its_own_names
    write("input", "heap profile: 3: 30 [3: 30] @ heap/2\n2: 20 [2: 20] @ 0x40 0x4b61a5 0x4b6171\n" \
                   "#\t0x4b61a4\tmain.grow+0x144\t\t/src/m.go:5\n#\t0x4b6170\tmain.main+0x110\t\t/src/m.go:10\n\n" \
                   "1: 10 [1: 10] @ 0x21\n#\t0x20\n\n# runtime.MemStats\n# Alloc = 30\n")
    assert_equal({ "main.main:10;main.grow:5" => 20, "0x20" => 10 }, folded("--lines", "input"))
  end

  def test_go_goroutines_in_text
    write("input", "goroutine profile: total 4\n3 @ 0x11 0x21\n# labels: {\"a\":\"b\"}\n" \
                   "#\t0x10\tmain.wait+0x1\t/m.go:5\n#\t0x20\tmain.main+0x2\t/m.go:9\n\n" \
                   "1 @ 0x21\n#\t0x20\tmain.main+0x2\t/m.go:9\n")
    assert_equal({ "main.main;main.wait" => 3, "main.main" => 1 }, folded("input"))
    assert_equal({ "[no stack]" => 4 }, selves_of("threadcreate profile: total 4\n4 @ 0x0 0x0\n#\t0x0\n"))
    assert_refused(/dump of Go's stacks/, "goroutine 1 [running]:\nmain.main()\n\t/m.go:9 +0x1d\n")
  end

  def test_go_block_and_mutex_profiles_in_text
    { "contention" => "", "mutex" => "sampling period=1\n" }.each do |kind, period|
      write("input", "--- #{kind}:\ncycles/second=2000000000\n#{period}" \
                     "6000 2 @ 0x11\n#\t0x10\tmain.wait+0x1\t/m.go:5\n\n")
      assert_equal [{ "main.wait" => 3000 }, 2], [selves("input"), total("input", "--metric", "contentions")]
    end
    assert_refused(%r{cycles/second is missing}, "--- contention:\n6000 2 @ 0x11\n")
  end

  def test_cpuprofile_urls_are_decoded_and_paths_are_not
    { "file:///my%20app/%C3%A9.js" => "/my app/é.js", "https://x.test/a%20b.js" => "https://x.test/a b.js",
      "/100%25/a.js" => "/100%25/a.js" }.each do |url, file|
      text = CPUPROFILE.sub('"functionName": "work"') { "\"url\": \"#{url}\", \"lineNumber\": 0" }
      assert_equal 7, selves_of(text, "--by", "file")[file]
      assert_equal 7, selves_of(text)["(anonymous #{File.basename(file)}:1)"]
    end
  end

  def test_folded_fractions_keep_their_total
    text = "a 0.5\nb 0.5\nc 1.25\nc 1.75\n"
    assert_equal 4, total(write("input", text))
    assert_equal({ "c" => 3_000_000, "a" => 500_000, "b" => 500_000 },
                 selves_of(text, "--metric", "millionths"))
  end

  def test_perf_script_gives_threads_modules_events_and_inlined_frames
    write("input", "#{PERF_SCRIPT}\nsh 7 100.3: 5 page-faults:\n" \
                   "\tffffffff81000010 [unknown] ([kernel.kallsyms])\n" \
                   "\tffffffff81000020 [unknown] ([kernel.kallsyms])\n\t30 inner (inlined)\n" \
                   "\t30 _ZN1a1bEi+0x4 (/lib/libx.so)\n")
    assert_equal({ "cycles" => 10, "cycles_samples" => 2, "page-faults" => 5, "page-faults_samples" => 1 },
                 metrics("input").transform_values(&:last))
    assert_equal({ "server" => 10 }, selves("--by", "module", "input"))
    assert_equal 10, total("--thread", "^Web Content 2$", "input")
    assert_equal({ "a::b(int);inner;[kernel]" => 5 }, folded("--metric", "page-faults", "input"))
  end

  def test_callgrind_has_calls_and_lines_but_no_invented_stacks
    write("input", CALLGRIND)
    assert_equal({ "work" => 2 }, selves("--metric", "calls", "input"))
    assert_equal({ "m.c:11" => 7, "m.c:4" => 3 }, selves("--by", "line", "input"))
    run = chiri!("export", "-f", "folded", "input")
    assert_equal "main 3\nwork 7\n", run.out
    assert_match(/no stacks/, run.err)
  end

  def test_sampled_heap_profiles_are_scaled_by_the_chance_of_being_sampled
    scale = 1 / (1 - Math.exp(-1000.0 / 4096))
    %w[heap_v2/4096 heap/8192].each do |kind|
      write("input", "heap profile: 2: 2000 [2: 2000] @ #{kind}\n2: 2000 [2: 2000] @ 0x11\n")
      assert_equal({ "objects" => ["count", (2 * scale).floor], "space" => ["bytes", (2000 * scale).floor] },
                   metrics("input"))
    end
  end

  def test_gperftools_cpu_files_of_any_word_size_and_order
    words = [0, 3, 0, 10_000, 0, 7, 2, 0x10, 0x21, 3, 1, 0x20, 0, 1, 0]
    %w[Q<* Q>* L<* L>*].each do |packing|
      assert_equal({ "0x20" => 30 * MS, "0x20;0x10" => 70 * MS }, folded(write("input", words.pack(packing))))
    end
    run = chiri!("report", "--json", write("input", words[0, 11].pack("Q<*")))
    assert_equal 70 * MS, run.json["total"]
    assert_match(/ends early, at byte 88/, run.err)
  end

  def test_a_cpuprofile_sample_lasts_until_the_next_even_if_time_steps_back
    file = JSON.parse(CPUPROFILE).merge("samples" => [3, 2, 3, 2], "timeDeltas" => [900, 50, -10, 30])
    assert_equal({ "work" => 70_000 }, selves_of(JSON.generate(file)))
  end

  def test_cut_text_says_where_it_ends
    assert_match(/ends early, inside line 6/, chiri!("report", write("input", PERF_SCRIPT[0..-9])).err)
    assert_match(/ends early, at line 6/, chiri!("report", write("input", CALLGRIND.lines[0, 6].join)).err)
    assert_match(/total of 11, but .* 10/, chiri!("report", write("input", "#{CALLGRIND}totals: 11\n")).err)
  end

  def test_unknown_cut_and_corrupt_files_name_the_cause_and_the_place
    pprof = chiri!("export", "-f", "pprof", write("input", FOLDED)).out.b
    { "" => /empty/, "Dear reader,\nsee page 3\nand more.\n" => /unknown format.*"Dear reader.*pprof/,
      Random.new(1).bytes(4096) => /unknown format/, File.binread(CHIRI, 4096) => /program, not a profile/,
      pprof[0..-12] => /gzip data ends early, at byte \d+/, pprof.dup.tap do
                                                              _1[-6] = (_1[-6].ord ^ 1).chr
                                                            end => /corrupt near byte/,
      Zlib.gunzip(pprof)[0..-3] => /at byte \d+: .*cut or corrupt/,
      SPEEDSCOPE[0..-9] => /JSON ends early, at byte/,
      STACKPROF * 2 => /more follows the JSON's end/, "{\"a\":\"#{"; " * (1 << 20)}\"}" => /unknown format/,
      STACKPROF.sub("7,", "7") => /corrupt at line \d+, column/,
      STACKPROF.sub("7,", "\"7\",") => /raw\[3\] is not a count/,
      SPEEDSCOPE.sub('"at": 13', '"at": 1') => /events\[2\].*out of order/,
      CPUPROFILE.sub(/"children": \[\s*\]/, '"children": [1]') => /node 1 is in the tree twice/,
      CALLGRIND.sub("fn=(2)\n", "fn=(3)\n") => /line 8: the name \(3\)/,
      Marshal.dump(JSON.parse(STACKPROF))[0..-3] => /Marshal data ends early/,
      "PERFILE2\x68\0\0\0" => /ends early, at byte 12/ }.each do |contents, message|
      assert_refused(message,
                     contents)
    end
  end

  def test_input_past_a_limit_is_refused
    { "#{"a;" * 100_001} 1\n" => /line 1: .*limit of 100,000 frames/,
      "a;b 1\n#{"x" * (17 << 20)} 1\n" => /line 2: .*limit of 16 MiB/,
      "a 1\nb #{2**70}\n" => /line 2: .*limit/, "a #{2**61}\nb #{2**61}\nc 5\n" => /more than 2\^62/,
      "{\"frames\":#{"[" * 3000}" => /limit of 2,000 levels/, "\4\b{\6#{"[\6" * 3000}" => /limit of nesting/,
      Zlib.gzip("a;b 1\n" * (1 << 20)) * 200 => /limit of 400 times/,
      Zlib.gzip("\0" * (1 << 20)) * 2000 => /unknown format/ }.each do |contents, message|
      assert_refused(message, contents)
    end
    File.truncate(write("huge", FOLDED), 5 << 30)
    assert_match(/larger than the limit of 4096 MiB/, chiri("report", "huge").err)
    assert_equal 1, total(write("deep", "#{"a;" * 100_000} 1\n"))
  end
end
