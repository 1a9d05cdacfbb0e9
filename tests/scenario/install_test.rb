# chiri, installed outside the checkout, does its main job.
require_relative "support/scenario"

class InstallTest < Scenario
  def test_a_prefix_with_spaces_works_after_it_has_moved
    execute!("cmake", "--install", BUILD, "--prefix", path("first place"))
    File.rename(path("first place"), path("second place"))
    assert_profiles path("second place")
  end

  def test_the_deb_holds_a_working_chiri
    execute!("cpack", "--config", File.join(BUILD, "CPackConfig.cmake"), "-B", folder)
    package = Dir[path("chiri_*.deb")].first
    assert_match(/libdw1.*libzstd1/, execute!("dpkg-deb", "--field", package, "Depends").out)
    execute!("dpkg-deb", "--extract", package, "root")
    assert_profiles path("root/usr")
    %w[share/man/man1/chiri.1 share/bash-completion/completions/chiri share/zsh/site-functions/_chiri
       share/fish/vendor_completions.d/chiri.fish include/chiri/chiri.h]
      .each { assert_path_exists path("root/usr/#{_1}") }
  end

  def test_the_manual_has_every_command_and_option
    page = execute!("groff", "-man", "-Tascii", "-P-cbou", "-ww", stdin: chiri!("manual").out)
    assert_empty page.err
    commands = chiri!("--help").out[/Commands:\n(.*?)\n\n/m, 1].scan(/^ +(\w+)/).flatten
    assert_operator commands.size, :>=, 11
    commands.each do |command|
      help = chiri!(command, "--help").out
      assert_includes help, "Examples:", command
      ["chiri #{command}", *help.scan(/^ +(?:-\w, )?(--[\w-]+)/).flatten].each { assert_includes page.out, _1 }
    end
  end

  def test_bash_completes_commands_options_and_values
    write("completions", chiri!("completions", "bash").out)
    script = 'source completions; COMP_WORDS=(chiri "$@"); COMP_CWORD=$#; _chiri; echo "${COMPREPLY[*]}"'
    { %w[rec] => "record", %w[record --ex] => "--exact", %w[record -m he] => "heap" }.each do |words, completed|
      assert_equal completed, execute!("bash", "-c", script, "bash", *words).out.chomp
    end
  end

  def test_fish_completes_commands_options_and_values
    write("completions", chiri!("completions", "fish").out)
    { "rec" => "record", "record --ex" => "--exact", "record -m he" => "heap" }.each do |words, completed|
      answer = execute!("fish", "--no-config", "-c", "source completions; complete -C 'chiri #{words}'",
                        env: { "HOME" => folder })
      assert_equal [completed], answer.out.lines.map { _1.split.first }
    end
  end

  def test_zsh_completes_commands_options_and_values
    write("functions/_chiri", chiri!("completions", "zsh").out)
    write(".zshrc", <<~ZSH)
      fpath=(#{path("functions")} $fpath); autoload compinit; compinit -u -D
      chiri() { print -r -- "ran $*." }
    ZSH
    script = "zmodload zsh/zpty; zpty shell zsh -d -i; zpty -w shell $1; " \
             'zpty -r shell answer "*ran *.*"; print -r -- $answer'
    answer = execute!("zsh", "-fc", script, "zsh", "chiri rec\t--ex\t-m he\t",
                      env: { "ZDOTDIR" => folder, "TERM" => "xterm" })
    assert_includes answer.out, "ran record --exact -m heap."
  end

  private

  def assert_profiles(prefix)
    installed = File.join(prefix, "bin/chiri")
    execute!(installed, "record", "--", program("programs/spin.c"), 200)
    assert_ms 200, stacks, "main", "spin"
    execute!(installed, "record", "--", "ruby", File.join(ROOT, "tests/workloads/fib.rb"), 32)
    sampled { assert_operator share_under(stacks, "Object#fib"), :>, 0.3 }
    execute!(installed, "record", "-m", "heap", "--exact", "--", gauntlet("deep_recursion"))
    assert_equal 100, value_under(stacks("--metric", "alloc_count"), "work_at_bottom")
  end
end
