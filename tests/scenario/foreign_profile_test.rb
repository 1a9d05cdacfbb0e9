require "zlib"
require_relative "support/scenario"

# A profile may name any file. Only those that the user pointed at get into an output.
class ForeignProfileTest < Scenario
  CANARY = "canary_text".freeze
  PROGRAM = "int work(void) { return 7; } /* #{CANARY} */\nint main(void) { return work() - 7; }\n".freeze

  def setup = FileUtils.mkdir_p(path("home/project"))

  def test_named_files_stay_out
    File.symlink(write("home/private/linked.c", PROGRAM), path("home/project/link.c"))
    files = %w[home/private/keys.c home/.ssh/id home/project/.env home/project/.config/a.rb home/project/master.key]
            .map { write(_1, PROGRAM) }
    unrelated = write("home/project/secrets.rb", "KEY = '#{CANARY}'\n")
    [*files, unrelated, "../private/keys.c", "link.c", "/proc/self/cwd/../private/keys.c"].each do |file|
      name_in_profile(file)
      refute_shown "profile"
    end
  end

  def test_merging_does_not_vouch_for_them
    name_in_profile(write("home/private/keys.c", PROGRAM))
    run_chiri("merge", "-o", "merged.chiri", "profile")
    refute_shown "merged.chiri"
  end

  def test_the_home_folder_is_no_project
    name_in_profile(write("home/private/keys.c", PROGRAM))
    FileUtils.mv(path("home/project/profile"), path("home"))
    refute_shown "profile", within: "home"
  end

  def test_a_map_points_at_a_folder_and_at_nothing_above_it
    write("home/private/keys.txt", PROGRAM)
    name_in_profile("/build/keys.txt")
    assert_shown "--source-map", "/build=../private", "profile"
    name_in_profile("/build/../private/keys.txt")
    refute_shown "--source-map", "/build=.", "profile"
  end

  def test_the_user_is_told_how_to_get_the_text
    name_in_profile(write("home/private/keys.c", PROGRAM))
    assert_match(/keys\.c.*--source-map/, run_chiri("view", "--no-open", "profile").err)
    assert_shown "--source-map", "#{path("home/private")}=#{path("home/private")}", "profile"
  end

  def test_an_import_has_the_sources_of_the_project
    name_in_profile(write("home/project/src/work.c", PROGRAM))
    assert_shown "profile"
    assert_shown "project/profile", within: "home"
    FileUtils.mkdir([path("home/project/.git"), path("home/project/build")])
    assert_shown "-", within: "home/project/build", stdin: File.read(path("home/project/profile"))
  end

  def test_an_import_has_the_sources_of_the_projects_programs
    source = write("home/elsewhere/work.c", PROGRAM)
    execute!("cc", "-g", source, "-o", "home/project/app")
    name_in_profile(source, "ob=#{path("home/project/app")}\n")
    assert_shown "profile"
  end

  def test_a_recording_has_its_sources_wherever_they_are
    source = write("home/elsewhere/script", "def work = 99.times { [] } # #{CANARY}\nwork\n")
    run_chiri("record", "-m", "objects", "--exact", "--", "ruby", "--disable-gems", source)
    assert_shown "profile.chiri"
    File.write(source, "password #{CANARY}\n")
    refute_shown "profile.chiri"
  end

  def test_a_recordings_folder_from_elsewhere_embeds_nothing
    source = write("home/private/keys.rb", "def work = 99.times { [] } # #{CANARY}\nwork\n")
    run_chiri("record", "-m", "objects", "--exact", "--embed-source", "--", "sh", "-c",
              'ruby --disable-gems "$0"; mkdir copy; find "$CHIRI_RECORDING" -type f -exec cp {} copy ";"', source)
    skip "this file system keeps no birth times" if execute!("stat", "-c%W", folder).out.to_i.zero?
    assert_shown "copy"
    words = File.binread(path("home/project/copy/plan")).unpack("q*")
    an_hour_earlier = words.map { (_1 / 1e9 - Time.now.to_i).abs < 600 ? _1 - (3600 * 1000 * MS) : _1 }
    write("home/project/copy/plan", an_hour_earlier.pack("q*"))
    run_chiri("merge", "copy")
    %w[copy merged.chiri].each { refute_shown _1 }
  end

  def test_a_binary_that_is_only_named_lends_no_code
    binary = path("home/private/app")
    execute!("cc", "-g", "-no-pie", write("home/private/work.c", PROGRAM), "-o", binary)
    address = execute!("nm", binary).out[/^(\h+) T work$/, 1].hex + 4
    profile = lambda do |inode|
      maps = "400000-500000 r-xp 00000000 08:01 #{inode} #{binary}\n"
      write("home/project/profile", [0, 3, 0, 1000, 0, 5, 1, address, 0, 1, 0].pack("Q*") + maps)
    end
    profile.call(0)
    run_chiri("merge", "-o", "merged.chiri", "profile")
    %w[profile merged.chiri].each do |name|
      outputs(name).each { refute_match(_1.start_with?("work in app") ? CANARY : /#{CANARY}|\bret\b/o, _1) }
    end
    assert_shown "--binary", binary, "profile"
    profile.call(File.stat(binary).ino)
    outputs("profile").first(2).each { assert_match(/#{CANARY}.*\bret\b/mo, _1) }
  end

  private

  def name_in_profile(file, more = "") = write("home/project/profile", "events: Ir\n#{more}fl=#{file}\nfn=work\n1 10\n")

  def run_chiri(*arguments, within: "home/project", **options)
    chiri!(*arguments, chdir: path(within), env: { "HOME" => path("home") }, **options)
  end

  def outputs(*arguments, **options)
    page = run_chiri("export", "-f", "html", *arguments, **options).out
    [Zlib.gunzip(page[%r{type="text/plain">(.*?)</script>}m, 1].unpack1("m")).b,
     run_chiri("annotate", "--asm", "work", *arguments, **options).out]
  end

  def assert_shown(...) = outputs(...).each { assert _1.include?(CANARY), "the source is missing" }
  def refute_shown(...) = outputs(...).each { refute _1.include?(CANARY), "a file was pulled in" }
end
