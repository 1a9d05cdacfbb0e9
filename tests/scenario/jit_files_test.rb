# Perf maps and jitdumps that are odd, damaged or not to be trusted. The layouts are those of perf's
# jit-interface.txt and jitdump-specification.txt.
require_relative "support/jit_scenario"

class JitFilesTest < JitScenario
  START = 0x2000_0000_0000
  ENTRY = "#{START.to_s(16)} 20 wanted\n".freeze
  DUMP_HEADER = [0x4a695444, 1, 40, 62, 0, 1, 0, 0].pack("L6Q2").freeze

  def run_with(*steps,
               code: "multiply") = chiri("record", "--", program("programs/jit_files.c"), code, *steps)

  def map(text) = "map=#{write("given.map", text)}"
  def dump(*records) = "dump=#{write("given.dump", DUMP_HEADER + records.join)}"
  def entry(kind, body) = [kind, 16 + body.bytesize, 0].pack("L2Q") + body
  def load_entry(name, start = START) = entry(0, [1, 1, start, start, 32, 7, name].pack("L2Q4Z*"))

  def test_spellings_of_a_map
    address = START.to_s(16)
    names = { "0x#{address} 0x20 with prefixes\n" => "with prefixes",
              "0000#{address}\t1F\ttabs\r\n" => "tabs",
              "#{address} 20 older\n\n#{address} 20 \e[2Jnewer\n" => /2Jnewer/ }
    names.each do |text, name|
      refute_includes run_with(map(text), "delete").err, "\e"
      assert_ms 100, stacks, "main", name
    end
  end

  def test_malformed_and_half_written_lines_are_skipped_and_counted
    run = run_with(map("1000 10 other\nno entry\n2000 10\n#{ENTRY}#{"f" * 16} 20 wraps\n#{ENTRY[..-4]}"))
    assert_match(/skipped 4 malformed or half-written entries of .*\.map, the first at line 2/,
                 notes(run, "warning"))
    assert_ms 100, stacks, "wanted"
  end

  def test_a_map_of_another_user_is_not_trusted
    skip "only root can give a file away" unless Process.uid.zero?
    assert_refused(/owned by another user/, map(ENTRY), "owner=65534")
  end

  def test_a_link_is_not_followed = assert_refused(/symbolic link/, map(ENTRY), "link")
  def test_a_map_left_by_an_earlier_process_is_not_used = assert_refused(/earlier process/, map(ENTRY), "old")

  def test_files_count_though_deleted_or_their_writer_killed
    [map(ENTRY), dump(load_entry("wanted"))].product(%w[kill delete]) do |steps|
      assert_empty notes(run_with(*steps), "warning")
      assert_ms 100, stacks, "wanted"
      teardown
    end
  end

  def test_malformed_and_half_written_records_are_skipped_and_counted
    too_many_lines = entry(2, [START, 1 << 60].pack("Q2"))
    run = run_with(dump(entry(0, "short"), too_many_lines, load_entry("wanted"), load_entry("cut off")[..-3]))
    assert_match(/skipped 3 malformed or half-written entries of .*\.dump, the first at byte 40/,
                 notes(run, "warning"))
    assert_ms 100, stacks, "wanted"
  end

  def test_a_dump_without_a_header
    assert_refused(/header is malformed/, "dump=#{write("given.dump", DUMP_HEADER.reverse)}")
  end

  def test_a_move_takes_the_name_along
    run_with dump(load_entry("wanted", 0x1000), entry(1, [1, 1, START, 0x1000, START, 32, 7].pack("L2Q5")))
    assert_ms 100, stacks, "wanted"
  end

  def test_a_frame_that_cannot_be_left_is_marked
    assert_match(/incomplete stacks/, notes(run_with(dump(load_entry("wanted")), code: "opaque"), "hint"))
    assert_ms 100, stacks, "[truncated]", "wanted"
  end

  def test_unwind_data_leads_out_of_it
    run_with dump(unwind_entry(80), load_entry("wanted")), code: "opaque"
    assert_ms 100, stacks, "main", "run_code", "wanted"
  end

  def test_wrong_unwind_data_invents_no_caller
    run_with dump(unwind_entry(72), load_entry("wanted")), code: "opaque"
    assert_ms 100, stacks, "[truncated]", "wanted"
  end

  private

  def assert_refused(reason, *steps)
    run = run_with(*steps)
    assert_equal [0, "ok\n"], [run.status, run.out]
    assert_match reason, notes(run, "warning")
    assert_ms 100, stacks, REGION
  end

  # .eh_frame for 32 bytes of code whose frame has this size from their 11th byte on, with rbp saved.
  def unwind_entry(frame_bytes)
    common = [20, 0, 1, "zR", 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0].pack("L2CZ*C*")
    function = [20, 28, -64, 32, 0, 0x40 + 11, 0x0e, frame_bytes, 0x86, 2, 0, 0].pack("L2l2C*")
    tables = common + function + [0].pack("L")
    entry(4, [tables.bytesize, 0, 0].pack("Q3") + tables)
  end
end
