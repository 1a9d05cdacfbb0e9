# chiri annotate on native programs.
require_relative "support/scenario"

class AnnotateTest < Scenario
  HARMONIC = File.join(ROOT, "tests/workloads/harmonic.c")
  DIVISIONS = "sum += 1.0 / square(k) + 3.0 / (k + 7);".freeze
  MARGIN = 29

  def annotate(*arguments, **options) = chiri!("annotate", *arguments, **options).out
  def percent(row) = row[0, MARGIN][/([\d.]+)%/, 1].to_f
  def instruction_rows(text) = text[/total%  instructions\n(.*?)(\n\n|\z)/m, 1].lines(chomp: true)

  # Records a copy of harmonic.c, built in the test's folder.
  def record_harmonic(compiler: "cc", flags: [])
    write "src/harmonic.c", File.read(HARMONIC)
    execute! compiler, *FLAGS, "src/harmonic.c", "-o", "app"
    record "./app", 10_000, flags:
  end

  # Pairs of an instruction's address and the FILE:LINE that it stands under.
  def places(text)
    place = nil
    instruction_rows(text).filter_map do |row|
      address = row[MARGIN..][/\A\h+/]
      place = row[/\w+\.[ch]:\d+/] unless address
      [address, place] if address
    end
  end

  def test_source_lines_have_the_costs_of_the_report
    record_harmonic
    text = annotate("--metric", "samples", "two_divisions")
    by_line = rows("--metric", "samples", "--by", "line", "--focus", "^two_divisions$")
    assert_equal (19..25).to_a, text.scan(/^.{#{MARGIN}}(\d+)  /o).flatten.map(&:to_i)
    assert_equal by_line.fetch("#{path("src/harmonic.c")}:23")["total"],
                 text.lines.find { _1.include?(DIVISIONS) }[10, 9].delete(",").to_i
  end

  def test_the_cost_is_in_the_loop_of_the_divisions_after_the_binary_is_gone
    record_harmonic
    File.delete(path("app"))
    text = annotate("--asm", "two_divisions", env: { "LC_ALL" => "C" })
    listing = instruction_rows(text)
    divisions = listing.each_index.select { listing[_1].match?(/ v?(divsd|fdiv) /) }
    assert_equal 2, divisions.size
    divisions.each { |at| assert_includes listing[..at].grep(/harmonic\.c:/).last, DIVISIONS }
    assert_match(/harmonic\.c:8 \[square, inlined at harmonic\.c:23\]  return x \* x;/, text)
    loop_start = listing[..divisions.first].rindex { _1.match?(/,-*>/) }
    loop_end = divisions.last + listing[divisions.last..].index { _1.match?(/'-/) }
    sampled { assert_operator listing[loop_start..loop_end].sum { percent(_1) }, :>, 95 }
    sampled { assert_operator divisions.sum { listing[_1][/<- ([\d.]+)%, likely this division/, 1].to_f }, :>, 80 }
  end

  def test_a_sample_after_a_slow_instruction_is_pointed_out
    record program("programs/annotate_division.c")
    marked = annotate("--asm", "divide").match(/ [su]?div .*<- ([\d.]+)%, likely this division/)
    sampled { assert_operator marked[1].to_f, :>, 50 }
  end

  %w[gcc clang].each do |compiler|
    define_method("test_instructions_and_lines_from_#{compiler}_agree_with_binutils") do
      record_harmonic(compiler:)
      shown = places(annotate("--asm", "--all", "main"))
      dump = execute!("objdump", "--disassemble=main", "--no-show-raw-insn", "app").out
      assert_equal dump.scan(/^ +(\h+):/).flatten, shown.map(&:first)
      expected = execute!("addr2line", "-s", "-e", "app", *shown.map(&:first)).out.lines.map { _1[/\S+/] }
      expected.zip(shown) { |line, (at, place)| assert_equal line, place, at unless line.end_with?("?") }
    end
  end

  def test_a_call_names_its_target_and_has_its_cost
    record_harmonic
    row = instruction_rows(annotate("--asm", "main")).find { _1.include?("<two_divisions>") }
    found = rows
    assert_in_delta 100.0 * found["two_divisions"]["total"] / found["main"]["total"], percent(row), 0.1
  end

  def test_an_inlined_function_is_shown_in_each_of_its_hosts
    record program("programs/symbols_pieces.c")
    text = annotate("--asm", "burn_ms")
    assert_match(/100\.0% +\d+ +burn_us\(milliseconds \* 1000\);/, text)
    assert_empty %w[first_caller guarded hidden mix scaled] - text.scan(/inlined in (\w+)/).flatten
  end

  def test_long_stretches_without_cost_are_left_out
    filler = "if (argc > 9) puts(argv[--argc]);\n" * 100
    write "long.c", <<~C
      #include "gauntlet.h"
      int main(int argc, char **argv) {
        if (argc > 9) { #{filler} }
        burn_ms(50);
      }
    C
    execute! "cc", *FLAGS, "-I#{ROOT}/tests/gauntlet", "long.c", "-o", "app"
    record "./app"
    text = annotate("--asm", "main")
    assert_match(/\.\.\. \d+ lines without cost/, text)
    assert_match(/\.\.\. [\d,]+ instructions without cost/, text)
    assert_equal 100, annotate("--all", "main").scan("puts(").size
  end

  def test_a_changed_source_gets_a_warning
    record_harmonic
    refute_match(/warning/, annotate("two_divisions"))
    write "src/harmonic.c", "\n#{File.read(HARMONIC)}"
    assert_match(/warning: .*harmonic\.c has changed since the profile/, annotate("two_divisions"))
    FileUtils.touch(path("src/harmonic.c"), mtime: Time.now + 5)
    record "./app", 5000
    assert_match(/warning: .*harmonic\.c changed after the code/, annotate("two_divisions"))
  end

  def test_moved_sources_are_found_through_a_map
    record_harmonic
    File.rename(path("src"), path("moved"))
    assert_match(/cannot read .*--source-map.*%  23$/m, annotate("two_divisions"))
    refute_includes annotate("--source-map", "#{path("sr")}=moved", "two_divisions"), DIVISIONS
    maps = ["--source-map", "/no=/such", "--source-map", "#{path("src")}=moved"]
    assert_includes annotate(*maps, "two_divisions"), DIVISIONS
    assert_equal 2, chiri("annotate", "--source-map", "moved", "two_divisions").status
  end

  def test_embedded_sources_need_no_files
    record_harmonic(flags: ["--embed-source"])
    FileUtils.rm_r([path("src"), path("app")])
    assert_includes annotate("two_divisions"), DIVISIONS
  end

  def test_source_text_cannot_drive_the_terminal
    record_harmonic
    write "src/harmonic.c", File.read(HARMONIC).sub(DIVISIONS, "\e[2J\xff#{"é" * 200}").gsub("\n", "\r\n")
    text = annotate("--asm", "two_divisions", env: { "COLUMNS" => "80", "LC_ALL" => "C.UTF-8" })
    assert_includes text, '\x1b[2J\xffé'
    refute_match(/[\e\r]|\\x0d/, text)
    assert_operator text.lines(chomp: true).grep(/é/).map(&:size).max, :<=, 80
  end

  def test_an_unknown_function_lists_the_nearest_names
    record_harmonic
    run = chiri("annotate", "tow_divisions")
    assert_equal [1, ""], [run.status, run.out]
    assert_match(/nearest names are:\n  two_divisions\n/, run.err)
    assert_match(/busiest are:.*two_divisions/m, chiri("annotate", "zzzzzzzz").err)
    assert_equal 2, chiri("annotate").status
  end

  def test_a_name_may_be_short_unless_that_is_ambiguous
    record program("programs/symbols_names.cc")
    assert_match(/\Ashapes::Grid::walk in/, annotate("walk"))
    assert_match(/\Ashapes::total<std::vector<int>> in/, annotate("shapes::total"))
    assert_match(/\Ashapes::Grid::fill\(int\) in/, annotate("_ZN6shapes4Grid4fillEi"))
    assert_equal ["shapes::Grid::fill(int)", "shapes::Grid::fill(std::string const&)"], choices_for("fill")
  end

  def test_a_place_stands_for_its_function
    record_harmonic
    assert_match(/\Atwo_divisions in/, annotate("harmonic.c:23"))
    assert_includes choices_for("harmonic.c"), "one_division"
    assert_equal 1, chiri("annotate", "harmonic.c:999").status
  end

  def test_a_rust_method_goes_by_its_type
    write("rust.folded", "<w::Tree<T> as w::Job<u8>>::run 5\n<w::List as w::Job<u8>>::run 9\n<w::Map>::run 1\n")
    assert_match(/\A<w::Tree<T> as/, chiri!("annotate", "Tree::run", "rust.folded").out)
    assert_match(/\A<w::Map>/, chiri!("annotate", "Map::run", "rust.folded").out)
  end

  def test_functions_of_one_name_are_told_apart_by_their_files
    work = "#include \"gauntlet.h\"\nstatic PROFILED void work(void) { burn_ms(30); }\n"
    other = write("b.c", "#{work}void other(void) { work(); }\n")
    main = write("a.c", "#{work}void other(void);\nint main(void) { work(); other(); }\n")
    %w[-g -g0].each do |level|
      execute! "cc", *FLAGS, level, "-I#{ROOT}/tests/gauntlet", main, other, "-o", "app"
      record "./app"
      assert_equal %w[a.c:work b.c:work], choices_for("work")
      assert_match(/\Awork in app/, annotate("b.c:work"))
    end
  end

  def test_a_stripped_function_shows_its_instructions
    record_harmonic
    execute! "strip", "app"
    record "./app", 10_000
    text = annotate(rows.values.max_by { _1["self"] }["name"])
    assert_match(/no source lines are known.*div/m, text)
  end

  # The callers' code is 60 KB each, so the budget holds only some of them.
  def test_code_beyond_the_budget_comes_from_the_binary_while_that_is_unchanged
    padding = "__asm__(\".rept #{X86_64 ? 60_000 : 15_000}; nop; .endr\");"
    callers = (1..8).map { "PROFILED void caller#{_1}(void) { #{padding} work(#{_1}); }\n" }
    source = "#include \"gauntlet.h\"\nPROFILED void work(int n) { burn_ms(n * n * 4); }\n#{callers.join}" \
             "int main(void) { #{(1..8).map { "caller#{_1}();" }.join} }\n"
    FileUtils.cp(program(write("app.c", source)), path("app"))
    record "./app"
    assert_match(/<work>/, annotate("--asm", "caller2"))
    FileUtils.cp(program(path("app.c"), "-O1"), path("app"))
    assert_match(/<work>/, annotate("--asm", "caller8"))
    assert_match(/does not have its machine code/, annotate("--asm", "caller2"))
  end

  private

  def choices_for(name)
    run = chiri("annotate", name)
    assert_equal 1, run.status
    run.err[/ambiguous.*?\n(.*)/m, 1].lines.map(&:strip).sort
  end
end
