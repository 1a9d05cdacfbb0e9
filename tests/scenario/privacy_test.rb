require "zlib"
require_relative "support/gem_scenario"

# Who may read what chiri writes, and the secrets that are in none of it.
class PrivacyTest < GemScenario
  FORMATS = %w[folded pprof callgrind speedscope firefox svg dot csv html].freeze
  ARGUMENTS = ["--password=hunter2", "--token", "hunter2 hunter2", "postgres://me:hunter2@db/x", "--jobs=4"].freeze
  MASKED = "--password=*** --token '***' postgres://me:***@db/x --jobs=4".freeze

  def setup = (@umask = File.umask(0o022))
  def teardown = File.umask(@umask)

  def test_derived_files_are_as_private_as_their_profile
    write("shared", "main;work 3\n")
    { 0o600 => "600", 0o640 => "640", 0o644 => "644" }.each do |profile_mode, expected|
      File.chmod(profile_mode, write("profile.chiri", "main;work 3\n"))
      chiri!("export", "-f", "svg", "-o", "out.svg")
      chiri!("view", "--no-open", "-o", "out.html")
      chiri!("diff", "--html", "out.diff", "shared", "profile.chiri")
      chiri!("shell", stdin: "web out.web\n", env: { "BROWSER" => "true" })
      execute!("sh", "-c", '"$0" export -f folded > out.txt; "$0" view -o - > out.page', CHIRI)
      outputs = Dir[path("out.*")]
      assert_equal [expected] * 6, outputs.map { mode(_1) }
      FileUtils.rm(outputs)
    end
  end

  def test_files_without_one_profile_behind_them_are_private
    chiri!("export", "-f", "svg", "-o", "piped", "-", stdin: "main 1\n")
    chiri!("merge", "-o", "merged", "-", stdin: "main 1\n")
    chiri!("stat", "-o", write("figures", "earlier"), "--", "true")
    assert_equal(%w[600] * 3, %w[piped merged figures].map { mode(_1) })
  end

  def test_the_gem_writes_private_files
    write("out.svg", "earlier")
    execute!(*script(SYSTEM_RUBY, <<~RUBY, feature: "chiri/ruby_prof"))
      Chiri.profile { fib(15) }.export(:svg, "out.svg")
      result = RubyProf::Profile.profile { fib(3) }
      RubyProf::MultiPrinter.new(result, %i[flat tree]).print(profile: "out")
    RUBY
    assert_equal(%w[600] * 3, Dir[path("{out,callgrind}.*")].map { mode(_1) })
  end

  def test_the_gperftools_drop_in_writes_private_files
    write("cpu.prof", "earlier")
    execute!("env", "LD_PRELOAD=#{BUILD}/libchiri-gperftools.so", "CPUPROFILE=cpu.prof", "HEAPPROFILE=app", "true")
    assert_equal(%w[600 600], Dir[path("{cpu.prof,app.*.heap}")].map { mode(_1) })
  end

  def test_a_launched_program_keeps_its_secrets
    FileUtils.mkdir(path("tmp"))
    run = record("sh", "-c", "cat tmp/*/recording > kept", *ARGUMENTS, env: { "TMPDIR" => path("tmp") })
    assert_equal "sh -c 'cat tmp/*/recording > kept' #{MASKED}", command
    assert_includes File.binread(path("kept")), MASKED
    refute_includes run.err + File.binread(path("kept")), "hunter2"
    refute_leaked
  end

  def test_an_attached_program_keeps_its_secrets
    IO.popen(["sh", "-c", "echo; read x", *ARGUMENTS], "r+") do |shell|
      shell.gets
      run = chiri("record", "-d", "0.1", "-p", shell.pid)
      skip run.err if run.err.include?("perf_event")
    end
    assert_equal "sh -c 'echo; read x' #{MASKED}", command
  end

  def test_a_program_that_profiles_itself_keeps_its_secrets
    execute!(*script(SYSTEM_RUBY, 'Chiri.profile { fib(15) }.save("profile.chiri")'), *ARGUMENTS)
    assert_match(/app\.rb #{Regexp.escape(MASKED)}\z/, command)
  end

  def test_stat_keeps_secrets
    [[], ["--json"]].each do |flags|
      text = chiri!("stat", *flags, "--", "true", *ARGUMENTS).then { _1.out + _1.err }
      assert_includes text, "postgres://me:***@db/x"
      refute_includes text, "hunter2"
    end
  end

  def test_a_stored_profile_loses_its_secrets
    FileUtils.cp(File.join(ROOT, "tests/samples/with-secrets.chiri"), path("profile.chiri"))
    assert_equal "true #{MASKED}", command
    refute_leaked
  end

  def test_imported_files_lose_their_secrets
    ["cmd: ./app --password hunter2\nevents: Ir\nfn=main\n1 10\n",
     %(process 7:"python app.py --password=hunter2";main 3\n),
     "load (https://me:hunter2@host/app.js?token=hunter2:3) 3\n"].each do |text|
      write("profile.chiri", text)
      refute_leaked
    end
  end

  def test_perf_data_loses_its_secrets
    run = execute("perf", "record", "-N", "-e", "cpu-clock:u", "-o", "profile.chiri", "--", "true", *ARGUMENTS)
    skip run.err unless run.success?
    assert_includes command, MASKED
    refute_leaked
  end

  private

  def mode(name) = format("%o", File.stat(File.expand_path(name, folder)).mode & 0o777)
  def command = chiri!("info", "--json").json.dig("facts", "command")

  def refute_leaked
    FORMATS.each do |format|
      output = chiri!("export", "-f", format).out.b
      output += Zlib.gunzip(output[%r{type="text/plain">(.*?)</script>}m, 1].unpack1("m")) if format == "html"
      refute_includes output.start_with?("\x1f\x8b".b) ? Zlib.gunzip(output) : output, "hunter2", format
    end
  end
end
