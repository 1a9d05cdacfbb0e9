# The gem, installed outside the checkout, does its main job.
require "socket"
require_relative "support/scenario"

class GemInstallTest < Scenario
  GEMSPEC = File.join(ROOT, "chiri.gemspec")

  def test_a_built_gem_installs_into_a_folder_with_spaces
    build_gem
    env = environment("GEM_HOME" => path("my gems"))
    execute!("gem", "install", "--local", "--no-document", "chiri.gem", env:)
    assert_profiles [path("my gems/bin/chiri")], ["ruby"], env
  end

  def test_a_gemfile_installs_it_from_a_git_url_in_spite_of_unsuitable_optional_libraries
    commit_sources path("origin")
    write("Gemfile", %(gem "chiri", git: "file://#{path("origin")}"\n))
    write("old/Zydis/Zydis.h", "#define ZYDIS_VERSION 3\n#define ZYDIS_VERSION_MAJOR(version) (version)\n")
    write("old/capstone/capstone.h", "#define CS_API_MAJOR 3\n")
    write("old/curl/curl.h", "")
    env = environment("BUNDLE_PATH" => path("bundle"), "CPATH" => path("old"))
    execute!("bundle", "install", env:)
    FileUtils.remove_entry(path("origin"))
    assert_profiles %w[bundle exec chiri], %w[ruby -rbundler/setup], env

    execute!(*%w[bundle exec chiri record --], program("programs/spin.c"), 100, env:)
    assert_match(/built without (Zydis|Capstone)/, execute!(*%w[bundle exec chiri annotate --asm spin], env:).out)
    assert_match(/\bret\b/, chiri!("annotate", "--asm", "--all", "spin").out)
    TCPServer.open("127.0.0.1", 0) do |server|
      run = execute(*%W[bundle exec chiri record --every 1 --push http://127.0.0.1:#{server.addr[1]} -- true], env:)
      assert_includes run.err, "built without libcurl"
    end
  end

  def test_missing_libraries_are_named_as_packages
    build_gem
    %w[libdw libelf zlib libedit ncursesw].each do
      write("pc/#{_1}.pc", "Name: x\nDescription: x\nVersion: 1\n")
    end
    env = environment("GEM_HOME" => path("gems"), "PKG_CONFIG_LIBDIR" => path("pc"))
    run = execute("gem", "install", "--local", "chiri.gem", env:)
    refute_predicate run, :success?
    assert_includes run.out + run.err, "apt-get install libjansson-dev libzstd-dev\n"
  end

  def test_missing_tools_are_named_as_packages
    run = execute("env", "PATH=#{folder}", RbConfig.ruby, File.join(ROOT, "gem/ext/chiri/extconf.rb"))
    refute_predicate run, :success?
    assert_includes run.err, "apt-get install gcc libc6-dev make cmake pkg-config\n"
  end

  private

  def build_gem = execute!("env", "-C", ROOT, "gem", "build", "--output", path("chiri.gem"), "chiri.gemspec")

  # The installations share one unoptimised compilation of the C sources.
  def environment(more)
    { "HOME" => folder, "CFLAGS" => "-O0", "CMAKE_C_COMPILER_LAUNCHER" => "ccache",
      "CCACHE_BASEDIR" => folder, "CCACHE_DIR" => File.join(BUILD, "gem-ccache"), "RUBYLIB" => nil, **more }
  end

  # The working tree may differ from the checkout's last commit, or have no repository at all.
  def commit_sources(repository)
    ["chiri.gemspec", *Gem::Specification.load(GEMSPEC).files].each do |name|
      FileUtils.mkdir_p(File.dirname(File.join(repository, name)))
      FileUtils.cp(File.join(ROOT, name), File.join(repository, name), preserve: true)
    end
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    [%w[init], %w[add .], %w[commit -m Sources]].each { execute!(*git, *_1, env: { "HOME" => folder }) }
  end

  def assert_profiles(command, ruby, env)
    execute!(*command, "record", "--", program("programs/spin.c"), 200, env:)
    assert_ms 200, stacks, "main", "spin"
    execute!(*command, "record", "--", "ruby", "-I#{ROOT}/tests/gauntlet", "-rgauntlet", "-e",
             "burn_ms(200)", env:)
    assert_ms 200, stacks, "Object#burn_ms"
    table = execute!(*ruby, "-rchiri/auto", File.join(ROOT, "tests/workloads/fib.rb"), env:).err
    assert_match(/ 21891 .* Object#fib/, table)
  end
end
