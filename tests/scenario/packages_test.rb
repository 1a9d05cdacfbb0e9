# Other projects find the libraries, in the build tree and in an installation that has moved.
require_relative "support/scenario"

class PackagesTest < Scenario
  SIMULATOR = File.join(ROOT, "examples/simulator")
  SPIN = File.join(ROOT, "tests/programs/spin.c")
  EVERY_CALL = File.join(ROOT, "tests/programs/api_every_call.c")

  def test_the_simulator_gives_time_by_opcode
    build(SIMULATOR, "-DUSE_PROFILER=ON", "-Dchiri_DIR=#{BUILD}")
    assert_equal "25997 primes\n", execute!("out/simulator", 300_000).out
    opcodes = rows("--by", "label:op")
    assert_operator (opcodes.keys & %w[add_constant multiply remainder jump jump_if_zero jump_if_less]).size,
                    :>=, 3
    sampled { assert_operator share_under(stacks, "main", "run"), :>, 0.9 }
  end

  def test_the_simulator_needs_no_chiri_without_the_option
    build(SIMULATOR)
    assert_equal "168 primes\n", execute!("out/simulator", 1000).out
    refute_match(/chiri/, needed("out/simulator"))
  end

  def test_find_package_keeps_the_libraries_in_spite_of_as_needed
    write("project/CMakeLists.txt", <<~CMAKE)
      cmake_minimum_required(VERSION 3.20)
      project(user C)
      find_package(chiri REQUIRED)
      add_link_options(LINKER:--as-needed)
      add_compile_definitions(_GNU_SOURCE)
      include_directories("#{ROOT}/tests/gauntlet")
      function(add name source)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE chiri::${ARGN})
      endfunction()
      add(calling "#{EVERY_CALL}" chiri)
      add_executable(beside_jemalloc "#{ROOT}/tests/programs/api_regions.c")
      target_link_libraries(beside_jemalloc PRIVATE -l:libjemalloc.so.2 chiri::chiri)
      add(disabled "#{EVERY_CALL}" disabled)
      add(silent "#{SPIN}" chiri)
      add(old "#{SPIN}" gperftools)
    CMAKE
    build("project", "-DCMAKE_PREFIX_PATH=#{install}")
    refute_match(/chiri/, needed("out/disabled"))
    assert_linked "out/calling", "out/silent", "out/old"
    assert_equal "ok\n", execute!("out/beside_jemalloc", "heap_labels").out
  end

  def test_pkg_config_keeps_the_libraries_in_spite_of_as_needed
    env = { "PKG_CONFIG_PATH" => File.dirname(Dir[File.join(install, "**/chiri.pc")].first) }
    { "calling" => [EVERY_CALL, "chiri"], "silent" => [SPIN, "chiri"], "old" => [SPIN, "chiri-gperftools"] }
      .each do |name, (source, package)|
      flags = execute!("pkg-config", "--cflags", "--libs", package, env:).out.split
      libraries = execute!("pkg-config", "--variable=libdir", package, env:).out.chomp
      execute!("cc", "-Wl,--as-needed,-rpath,#{libraries}", *flags, "-D_GNU_SOURCE",
               "-I#{ROOT}/tests/gauntlet", source, "-o", name)
    end
    assert_linked "./calling", "./silent", "./old"
  end

  private

  def install
    execute!("cmake", "--install", BUILD, "--prefix", path("first"))
    path("moved").tap { File.rename(path("first"), _1) }
  end

  def build(source, *options)
    execute!("cmake", "-S", source, "-B", "out", "-G", "Ninja", *options)
    execute!("cmake", "--build", "out")
  end

  def needed(program) = execute!("readelf", "-d", program).out.scan(/NEEDED.*\[(.*)\]/).join(" ")

  def assert_linked(calling, silent, old)
    assert_equal "6 evaluated, started 1, same 1\n", execute!(calling).out
    assert_equal(["here"], chiri!("info", "--json").json["markers"].map { _1["name"] })
    assert_match(/libchiri\.so/, needed(silent))
    execute!(old, 200, env: { "CPUPROFILE" => "old.prof" })
    sampled { assert_operator share_under(stacks("old.prof"), "main", "spin"), :>, 0.8 }
  end
end
