# Names, lines and inlined calls of native code, from each compiler and each place that they are kept.
require_relative "support/scenario"

class SymbolsTest < Scenario
  PIECES = File.join(ROOT, "tests/programs/symbols_pieces.c")
  INLINED_CALL = File.readlines(PIECES).index { _1.include?("the inlined call") } + 1
  OFFLINE = { "DEBUGINFOD_URLS" => nil }.freeze

  def profile(program, env: {}) = record(program, env: OFFLINE.merge(env))
  def all_rows = chiri!("report", "--json", "--limit", "0").json["rows"]
  def names = all_rows.map { _1["name"] }
  def copy_of(program) = path("app").tap { FileUtils.cp(program, _1) }
  def build_id(file) = execute!("readelf", "-n", file).out[/Build ID: (\h+)/, 1]
  def tool?(name) = execute("sh", "-c", "command -v #{name}").success?

  def assert_described
    found = stacks("--lines")
    assert_ms 40, found, /\Amain:/, "first_caller:#{INLINED_CALL}", /\Amix:/, /\Aburn_us:/, within: 0.4
    %w[mix guarded scaled hidden].each { |name| assert_equal 1, names.count(name), "rows named #{name}" }
    assert_ms 80, stacks, "mix", within: 0.4
    assert_empty names.grep(/\.(cold|part|constprop|isra|lto_priv|llvm)\b/)
  end

  def assert_undescribed
    assert_empty names & %w[mix hidden]
    sampled { assert_operator share_under(stacks, /\Aapp\+0x/), :>, 0.5 }
  end

  # Leaves a stripped program and returns its debug file.
  def split_off_debug_file(*flags)
    copy_of(program(PIECES, *flags))
    execute! "objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.debug"
    execute! "strip", "app"
    path("app.debug")
  end

  # Runs the program and then the shell's `command`. chiri makes no copy of so large a file, so it is
  # lost if that overwrites it.
  def run_and_then(command, env: {})
    File.truncate(path("app"), 9 << 20)
    record "sh", "-c", "./app && #{command}", env: OFFLINE.merge(env)
  end

  def move(file, name) = write(name, File.binread(file)).tap { File.delete(file) }
  def by_build_id(id) = "debug/.build-id/#{id[0, 2]}/#{id[2..]}.debug"

  %w[gcc clang].product(%w[-gdwarf-4 -gdwarf-5]).each do |compiler, version|
    define_method("test_#{compiler}_#{version[1..].tr("-", "_")}_gives_one_row_a_function") do
      profile program(PIECES, version, compiler:)
      assert_described
    end

    define_method("test_#{compiler}_#{version[1..].tr("-", "_")}_split_into_dwo_files") do
      execute! compiler, *FLAGS, "-I#{ROOT}/tests/gauntlet", version, "-gsplit-dwarf", "-c", PIECES, "-o",
               "app.o"
      execute! compiler, "app.o", "-o", "app"
      profile "./app"
      assert_described
      File.delete(path("app.dwo"))
      assert_match(/\.dwo file of app is missing/, profile("./app").err)
      assert_includes names, "hidden"
    end
  end

  def test_link_time_optimisation_with_compressed_sections
    profile program(PIECES, "-flto", "-gz", compiler: "gcc")
    assert_described
  end

  %w[zlib-gnu zstd].each do |method|
    define_method("test_sections_compressed_as_#{method.tr("-", "_")}") do
      packing = execute("objcopy", "--compress-debug-sections=#{method}", copy_of(program(PIECES)))
      skip "this objcopy lacks #{method}" unless packing.success?
      profile "./app"
      assert_described
    end
  end

  def test_pieces_are_folded_without_debug_information
    built = program(PIECES, "-g0", compiler: "gcc")
    assert_match(/scaled\.constprop/, execute!("nm", built).out)
    assert_match(/guarded\.cold/, execute!("nm", built).out) if X86_64
    assert_match(/build it with -g/, profile(built).err)
    %w[guarded scaled].each { assert_ms 40, stacks, "main", _1, within: 0.4 }
  end

  def test_a_function_without_a_symbol_is_one_row_at_its_start
    copy_of(program(PIECES, "-rdynamic", "-fno-toplevel-reorder", compiler: "gcc"))
    start = execute!("nm", "app").out[/^0*(\h+) t hidden$/, 1]
    execute! "strip", "app"
    assert_match(/app is stripped/, profile("./app").err)
    assert_ms 40, stacks, "main", "app+0x#{start}", within: 0.4
    refute_includes names, "exported"
  end

  def test_a_debug_link_is_followed
    execute! "objcopy", "--add-gnu-debuglink=#{split_off_debug_file}", "app"
    move path("app.debug"), ".debug/app.debug"
    profile "./app"
    assert_described
  end

  def test_without_a_build_id_a_debug_link_is_checked_by_its_checksum
    debug_file = split_off_debug_file("-Wl,--build-id=none")
    execute! "objcopy", "--add-gnu-debuglink=#{debug_file}", "app"
    profile "./app"
    assert_described
    File.write(debug_file, "more", mode: "a")
    profile "./app"
    assert_undescribed
  end

  def test_the_debug_file_of_another_build_is_not_used
    execute! "objcopy", "--add-gnu-debuglink=#{split_off_debug_file}", "app"
    FileUtils.cp(program(PIECES, "-O1"), path("app.debug"))
    profile "./app"
    assert_undescribed
  end

  def test_a_debug_file_is_found_by_build_id
    move split_off_debug_file, by_build_id(build_id("app"))
    profile "./app", env: { "CHIRI_DEBUG_PATH" => path("debug") }
    assert_described
  end

  def test_debuginfod_is_asked_only_when_it_is_set
    move split_off_debug_file, "server/buildid/#{build_id("app")}/debuginfo"
    cache = { "DEBUGINFOD_CACHE_PATH" => path("cache") }
    profile "./app", env: cache.merge("DEBUGINFOD_URLS" => "file://#{path("server")}")
    assert_described
    profile "./app", env: cache
    assert_undescribed
  end

  def test_debuginfod_stands_in_for_a_lost_binary
    write "server/buildid/#{build_id(copy_of(program(PIECES)))}/executable", File.binread(path("app"))
    run_and_then ": > app",
                 env: { "DEBUGINFOD_CACHE_PATH" => path("cache"), "DEBUGINFOD_URLS" => "file://#{path("server")}" }
    assert_described
  end

  def test_what_dwz_moved_to_a_shared_file_is_found
    FileUtils.cp(copy_of(program(PIECES, compiler: "gcc")), path("twin"))
    execute! "dwz", "-m", "shared.debug", "-r", "app", "twin"
    profile "./app"
    assert_described
    FileUtils.cp(program("workloads/harmonic.c"), path("shared.debug"))
    profile "./app"
    assert_ms 40, stacks, "main", "hidden", within: 0.4
    refute_includes names, "burn_us"
  end

  def test_symbols_packed_into_a_stripped_file_are_used
    execute! "objcopy", "--strip-debug", split_off_debug_file
    execute! "xz", "app.debug"
    execute! "objcopy", "--add-section", ".gnu_debugdata=app.debug.xz", "app"
    profile "./app"
    assert_ms 40, stacks, "main", "hidden", within: 0.4
  end

  def test_a_rebuilt_binary_is_not_misread
    [[], ["-Wl,--build-id=none"]].each do |flags|
      copy_of(program(PIECES, *flags))
      run_and_then "cp #{program(PIECES, "-O0", *flags)} app"
      assert_match(/app has changed since it ran/, chiri!("report").err)
      assert_undescribed
    end
  end

  def test_a_lost_binary_gets_a_warning
    copy_of(program(PIECES))
    run_and_then ": > app && rm app"
    assert_match(/app is gone/, chiri!("report").err)
    assert_undescribed
  end

  def test_a_lost_binary_is_named_by_its_debug_file
    move split_off_debug_file, by_build_id(build_id("app"))
    run_and_then ": > app", env: { "CHIRI_DEBUG_PATH" => path("debug") }
    assert_described
  end

  def test_lines_of_discarded_code_do_not_mix_with_real_ones
    discarded = "void discarded(void) {\n#{"zero++;\n" * 3000}}\n"
    source = write("app.c", "#include \"#{PIECES}\"\n#{discarded}")
    profile program(source, "-ffunction-sections", "-Wl,--gc-sections", "-fPIE", "-pie")
    assert_described
    assert_empty rows("--by", "line").keys.grep(/app\.c:/)
  end

  def test_library_functions_have_the_names_that_programs_call
    profile program("programs/symbols_library_calls.c")
    %w[malloc free read].each { assert_operator value_under(stacks, "main", _1), :>, 0, _1 }
    assert_empty names.grep(/__GI_|@GLIBC|\A__libc_(malloc|free|read)\z/)
    assert_match(/<malloc@plt>/, chiri!("annotate", "--asm", "--all", "main").out)
  end

  def test_a_stripped_libcs_string_functions_have_names
    skip "no private mounts here" unless execute("unshare", "-rm", "true").success?
    without_debug_files = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs none /usr/lib/debug; exec "$@"', "sh"]
    execute!(*without_debug_files, CHIRI, "record", "--", program("programs/symbols_strings.c", "-fno-builtin"))
    %w[strlen memcmp strchr].each { assert_operator share_under(stacks, "main", _1), :>, 0.05, _1 }
  end

  %w[g++ clang++].each do |compiler|
    define_method("test_#{compiler.sub("++", "xx")}_names_have_parameters_only_for_overloads") do
      profile program("programs/symbols_names.cc", compiler:)
      found = stacks
      ["Grid::fill(int)", "Grid::fill(std::string const&)", "Grid::scale(int)", "Grid::walk",
       "total<std::vector<int>>", "(anonymous namespace)::tidy(int)",
       "(anonymous namespace)::tidy(char)"].each { assert_ms 30, found, "main", "shapes::#{_1}", within: 0.5 }
    end
  end

  { "legacy" => [], "v0" => %w[-C symbol-mangling-version=v0] }.each do |scheme, flags|
    define_method("test_rust_#{scheme}_names") do
      skip "rustc is not installed" unless tool?("rustc")
      execute! "rustc", "-O", "-g", "--crate-name", "app", *flags, "#{ROOT}/tests/programs/symbols_names.rs"
      profile "./app"
      area = "<app::shapes::Grid as app::shapes::Area>::area"
      sampled { assert_operator share_under(stacks, "app::main", /\Aapp::shapes::measure/, area), :>, 0.8 }
      assert_empty names.grep(/\A_[RZ]|::h\h{16}|\$/)
    end
  end

  def test_crystal_names
    skip "crystal is not installed" unless tool?("crystal")
    execute! "crystal", "build", "#{ROOT}/tests/programs/symbols_names.cr", "-o", "app",
             env: { "CRYSTAL_CACHE_DIR" => path("cache") }
    profile "./app"
    sampled { assert_operator share_under(stacks, "Crystal.main", "Grid#walk", /[#:]step\z/), :>, 0.3 }
    assert_empty names.grep(/\A\*/)
  end
end
