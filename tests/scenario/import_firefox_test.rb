# The Firefox Profiler's formats, in each of their layouts.
require_relative "support/formats"

class ImportFirefoxTest < Scenario
  include Formats

  STRINGS = ["main", "work", "file:///my%20app/a.js"].freeze
  SAMPLES = { stack: [1, 0, 1], weight: [3, 3, 4], weightType: "samples" }.freeze
  TABLES = { stackTable: { frame: [0, 1], prefix: [nil, 0] }, frameTable: { func: [0, 1], line: [nil, 12] },
             funcTable: { name: [0, 1], fileName: [nil, 2] } }.freeze
  NEWEST_TABLES = { stackTable: { frame: [0, 1], prefixOffset: [0, 1] }, sources: { filename: [2] },
                    frameTable: { flags: [0, 16], func: [0, 1], line: [0, 12], lib: [0, 0] },
                    funcTable: { flags: [0, 8], name: [0, 1], source: [0, 0] }, stringArray: STRINGS }.freeze

  def firefox(**members) = write("input", JSON.generate(meta: { startTime: 0 }, libs: [], **members))
  def thread(**members) = { name: "worker", pid: "5", tid: 6, **members }
  def rows_of(*columns, data) = { schema: columns.each_with_index.to_h, data: }

  def gecko_thread(*names)
    thread(stringTable: names, frameTable: rows_of(:location, :line, [[0], [1, 12]]),
           stackTable: rows_of(:prefix, :frame, [[nil, 0], [0, 1]]),
           samples: rows_of(:stack, :time, ([[1, 1.5]] * 7) + ([[0, 2.5]] * 3)))
  end

  def assert_known_values
    assert_equal({ "main;work:12" => 7, "main" => 3 }, folded("--lines", "input"))
    assert_equal 7, selves("--by", "file", "input")["/my app/a.js"]
    assert_equal({ "worker (6)" => 10 }, selves("--by", "thread", "input"))
  end

  def test_tables_in_each_thread
    firefox(threads: [thread(**TABLES, stringArray: STRINGS, samples: { **SAMPLES, time: [1, 2, 3] })])
    assert_known_values
  end

  def test_shared_tables_with_flags
    firefox(shared: NEWEST_TABLES, threads: [thread(samples: { **SAMPLES, timeDeltas: [1, 1, 1] })])
    assert_known_values
  end

  def test_geckos_own_format_with_a_child_process
    child = { threads: [gecko_thread("main (in /bin/app)", "work (file:///my%20app/a.js:10:3)[7]")] }
    firefox(frames: [], threads: [], processes: [child])
    assert_known_values
    assert_equal 3, selves("--by", "module", "input")["app"]
  end

  def test_addresses_are_named_from_the_binaries
    binary = known_counts("-fPIE", "-pie")
    addresses = %w[main heavy].map { execute!("nm", binary).out[/^(\h+) \w #{_1}$/, 1].hex }
    library = { path: binary, start: 0x10000, end: 0x90000, offset: 0 }
    firefox(libs: [library], threads: [gecko_thread(*addresses.map { format("%#x", _1 + 0x10000) })])
    assert_equal({ "main;heavy" => 7, "main" => 3 }, folded("input"))
    tables = { **TABLES, funcTable: { name: [0, 1], resource: [0, 0] }, resourceTable: { lib: [0] } }
    firefox(libs: [library],
            threads: [thread(**tables, stringArray: addresses.map { format("%#x", _1) }, samples: SAMPLES)])
    assert_equal({ "main;heavy" => 7, "main" => 3 }, folded("input"))
  end

  def test_a_stack_that_is_its_own_caller_is_refused
    firefox(threads: [thread(**TABLES, stackTable: { frame: [0], prefix: [0] })])
    assert_refused(/threads\[0\]: row 0 of stackTable/, File.read(path("input")))
  end
end
