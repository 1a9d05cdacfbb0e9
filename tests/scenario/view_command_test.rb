require_relative "support/scenario"

# Where chiri view writes, and how it finds a browser.
class ViewCommandTest < Scenario
  HEADLESS = { "BROWSER" => nil, "DISPLAY" => nil, "WAYLAND_DISPLAY" => nil, "WSL_DISTRO_NAME" => nil }.freeze

  def setup
    write("profile.chiri", "main;work 3\n")
    File.chmod(0o755, write("bin/xdg-open", "#!/bin/sh\nprintf '%s\\n' \"$@\" > #{path("opened")}\n"))
  end

  # The command does not wait for a browser that takes its time.
  def opened
    100.times { File.size?(path("opened")) ? break : sleep(0.1) }
    File.readlines(path("opened"), chomp: true)
  end

  def test_without_a_browser_it_prints_the_path
    run = chiri!("view", env: HEADLESS)
    assert_equal "#{path("profile.html")}\n", run.out
    assert_match(/no browser/, run.err)
    assert_match(/\A<!DOCTYPE html>/, File.binread(path("profile.html")))
  end

  def test_it_opens_the_page_on_a_desktop
    run = chiri!("view",
                 env: HEADLESS.merge("DISPLAY" => ":99", "PATH" => "#{path("bin")}:#{ENV.fetch("PATH")}"))
    assert_equal [[path("profile.html")], ""], [opened, run.err]
  end

  def test_the_path_reaches_the_chosen_browser_as_one_word
    name = "a b;$(touch x).html"
    chiri!("view", "-o", name, env: HEADLESS.merge("BROWSER" => "no-such-browser:bin/xdg-open %s --new"))
    assert_equal [path(name), "--new"], opened
    refute_path_exists path("x")
  end

  def test_it_reads_and_writes_pipes
    assert_match(%r{</html>\n\z}, chiri!("view", "-o", "-", "-", stdin: "main 1\n", env: HEADLESS).out)
    assert_empty Dir[path("*.html")]
  end

  def test_it_does_not_overwrite_the_profile
    run = chiri("view", "-o", "./profile.chiri", env: HEADLESS)
    assert_equal [2, "main;work 3\n"], [run.status, File.read(path("profile.chiri"))]
    assert_match(/is the profile itself/, run.err)
  end

  def test_a_bad_profile_leaves_the_last_page_alone
    write("profile.html", "earlier")
    write("profile.chiri", "\0\1\2\3")
    assert_equal [1, "earlier"], [chiri("view", env: HEADLESS).status, File.read(path("profile.html"))]
  end
end
