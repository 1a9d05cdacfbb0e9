# perf.data made record by record, for what a real run does only by chance or on other machines.
require_relative "support/formats"

class ImportPerfRecordsTest < Scenario
  include Formats

  MMAP, LOST, COMM, FORK, SAMPLE, ATTRIBUTES = 1, 2, 3, 7, 9, 64 # rubocop:disable Style/ParallelAssignment
  IN_KERNEL = 1
  IN_USER = 2
  AFTER_EXEC = 1 << 13
  KERNEL_MARK = -128
  USER_MARK = -512
  COOKIE_MARK = -640
  DEFERRED_CHAIN = 22
  # The address, ids, time, call chain and period.
  FIELDS = 0x127
  ID_FIELD = 0x40
  READ_FIELD = 0x10
  READS_ID = 4
  INHERITED = 2
  ALL_HAVE_TIMES = 1 << 18

  def entry(type, body, misc: IN_USER) = [type, misc, body.bytesize + 8].pack("L<S<S<") + body
  def padded(text) = text.ljust(((text.size / 8) + 1) * 8, "\0")
  def timed(type, pid, time, body, **misc) = entry(type, body + [pid, pid, time].pack("L<2Q<"), **misc)
  def name_of(pid, time, name, **misc) = timed(COMM, pid, time, [pid, pid].pack("L<2") + padded(name), **misc)
  def fork_of(pid, time, parent) = timed(FORK, pid, time, [pid, parent, pid, parent, time].pack("L<4Q<"))

  def mapping(pid, time, start, size, file)
    timed(MMAP, pid, time, [pid, pid, start, size, 0].pack("L<2Q<3") + padded(file))
  end

  def sample(pid, time, *chain, **misc)
    entry(SAMPLE, [chain[1], pid, pid, time, 1, chain.size, *chain].pack("Q<L<2Q<*"), **misc)
  end

  def stream(*records) = write("perf.data", ["PERFILE2", [16].pack("Q<"), *records].map(&:b).join)
  def pipe(*records) = stream(event(0, 0, FIELDS, flags: ALL_HAVE_TIMES), *records)

  # Its id is its number, plus 1.
  def event(type, number, fields, flags: 0, reads: 0)
    entry(ATTRIBUTES, [type, 64, number, 1, fields, reads, flags, 0, 0, number + 1].pack("L<2Q<8"))
  end

  def test_a_sample_uses_the_mappings_of_its_time_wherever_it_is_stored
    pipe(sample(5, 20, USER_MARK, 0x1010, 0x1801), sample(5, 40, USER_MARK, 0x1410, 0x1801),
         mapping(5, 30, 0x1400, 0x100, "/gone/new.so"), mapping(5, 10, 0x1000, 0x1000, "/gone/old.so"))
    assert_equal({ "old.so+0x800;old.so+0x10" => 1, "old.so+0x800;new.so+0x10" => 1 }, folded("perf.data"))
    assert_equal %w[cycles samples], metrics("perf.data").keys
  end

  def test_a_child_inherits_its_name_and_mappings_until_it_execs
    pipe(name_of(5, 1, "parent"), mapping(5, 2, 0x1000, 0x1000, "/gone/app"), fork_of(6, 3, 5),
         sample(6, 4, USER_MARK, 0x1010), name_of(6, 5, "other", misc: AFTER_EXEC),
         sample(6, 6, USER_MARK, 0x1010))
    assert_equal({ "app+0x10" => 1 }, folded("--thread", "parent", "perf.data"))
    assert_equal({ "[unknown]" => 1 }, folded("--thread", "other", "perf.data"))
  end

  def test_another_kernels_addresses_get_no_names_from_this_one
    own = File.foreach("/proc/kallsyms").first.to_i(16)
    pipe(sample(5, 1, KERNEL_MARK, own + 1, own + 2, USER_MARK, 0x10, misc: IN_KERNEL))
    assert_equal({ "[unknown];[kernel]" => 1 }, folded("perf.data"))
  end

  def test_generated_code_is_named_from_the_perf_map
    map = "/tmp/perf-#{Process.pid}.map"
    File.write(map, "1000 20 JS:*fib app.js:1\n0x1020 0x20 other\n")
    pipe(mapping(Process.pid, 1, 0x1000, 0x1000, "//anon"), sample(Process.pid, 2, USER_MARK, 0x1020, 0x1020))
    assert_equal({ "JS:*fib app.js:1;other" => 1 }, folded("perf.data"))
  ensure
    File.delete(map)
  end

  def test_deferred_call_chains_join_their_samples
    pipe(mapping(5, 1, 0x1000, 0x1000, "/gone/app"),
         sample(5, 2, KERNEL_MARK, -4096, COOKIE_MARK, 77, misc: IN_KERNEL),
         entry(SAMPLE, [0x1010, 5, 5, 3, 1, 2, COOKIE_MARK, 77].pack("Q<L<2Q<*")),
         timed(DEFERRED_CHAIN, 5, 4, [77, 2, 0x1010, 0x1801].pack("Q<*")),
         entry(SAMPLE, [0x1020, 5, 5, 5, 1, 2, COOKIE_MARK, 78].pack("Q<L<2Q<*")))
    assert_equal({ "app+0x800;app+0x10;[kernel]" => 1, "app+0x800;app+0x10" => 1, "[truncated];app+0x20" => 1 },
                 folded("perf.data"))
  end

  def test_an_inherited_event_has_a_count_in_each_thread
    reading = ->(tid, count) { entry(SAMPLE, [0x10, 5, tid, count, 1].pack("Q<L<2Q<2")) }
    reborn = entry(FORK, [5, 5, 6, 5, 9].pack("L<4Q<"))
    stream(event(1, 0, 3 | READ_FIELD, flags: INHERITED, reads: READS_ID), reading[5, 1000], reading[6, 10],
           reading[5, 2000], reading[6, 20], reborn, reading[6, 30])
    assert_equal({ "cpu-clock" => ["nanoseconds", 2050], "samples" => ["count", 5] }, metrics("perf.data"))
  end

  def counted(number) = entry(SAMPLE, [0x10, number + 1].pack("Q<2"))

  def test_the_default_event_is_the_first_that_perf_was_given
    stream(event(1, 2, 1 | ID_FIELD), event(1, 0, 1 | ID_FIELD), counted(0), counted(0), counted(2))
    assert_match(/\Apage-faults: 1$/, chiri!("report", "perf.data").out)
  end

  def test_kinds_of_core_are_one_metric
    numbers = [4 << 32, 10 << 32]
    stream(*numbers.map { event(0, _1, 1 | ID_FIELD) }, *numbers.map { counted(_1) })
    assert_equal({ "cycles" => ["count", 2], "samples" => ["count", 2] }, metrics("perf.data"))
  end

  def test_losses_and_corrupt_records_are_reported
    pipe(sample(5, 1, USER_MARK, 0x10), timed(LOST, 5, 2, [0, 1234].pack("Q<2")), entry(SAMPLE, "\0" * 8))
    assert_match(/perf lost 1,234 records.*\n.*skipped 1 sample/, chiri!("report", "perf.data").err)
    assert_refused(/record at byte 96 is corrupt/, File.binread(pipe("\0" * 16)))
  end
end
