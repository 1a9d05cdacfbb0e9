# The BPF copier, and what chiri does without it. Only BPF copies all of deep_stack.c's stacks.
require_relative "support/scenario"
require_relative "support/perf_events"

class BpfTest < Scenario
  include PerfEvents

  RECORD = %w[record --source kernel --].freeze
  IN_NAMESPACE = %w[unshare --pid --fork --mount-proc].freeze

  def setup = need_perf_events
  def deep = program("programs/deep_stack.c")

  def need_namespaces
    skip "this user may not make namespaces" unless execute(*IN_NAMESPACE, "true").success?
  end

  def assert_whole_stacks
    found = stacks
    { "main" => "main_leaf", "other_thread" => "thread_leaf" }.each do |root, leaf|
      assert_operator value_under(found, leaf), :>, 0
      sampled do
        assert_operator value_under(found, root, *["descend"] * 16, "untouched", leaf), :>=,
                        0.97 * value_under(found, leaf)
      end
    end
  end

  def assert_cut_stacks
    found = stacks
    assert_ms 100, found, "main_leaf", within: 0.4
    assert_equal 0, value_under(found, "descend", "main_leaf") if X86_64
  end

  def test_the_used_stack_is_copied_across_pages_that_are_absent
    need_bpf
    chiri!(*RECORD, deep, "spin")
    assert_whole_stacks
    assert_ms 100, stacks, "thread_leaf"
  end

  def test_a_signal_stack_leads_to_the_stack_that_it_interrupted
    need_bpf
    chiri!(*RECORD, gauntlet("alternate_stack"))
    sampled { assert_operator share_under(stacks, "main", "raise", "work_in_handler"), :>, 0.9 }
  end

  def test_a_stack_that_is_too_deep_to_copy_keeps_its_root
    need_bpf
    chiri!("record", "-F", "200", *RECORD.drop(1), gauntlet("deep_recursion"))
    found = stacks
    assert_operator value_under(found, "work_at_bottom"), :>, 0
    assert_equal value_under(found, "work_at_bottom"),
                 value_under(found, "_start", "main", "descend", "[frames omitted]", "descend", "work_at_bottom")
  end

  def test_ids_are_those_of_chiris_own_pid_namespace
    need_bpf
    need_namespaces
    execute!(*IN_NAMESPACE, CHIRI, *RECORD, "sh", "-c", "echo $$ >pid; exec #{deep} spin")
    assert_whole_stacks
    assert_match(/\b#{File.read(path("pid")).to_i}\b/, rows("--by", "process", "--focus", "main_leaf").keys.first)
    [[], IN_NAMESPACE].each do |outer|
      execute!(*outer, CHIRI, *RECORD, *IN_NAMESPACE, deep, "spin")
      assert_whole_stacks
    end
  end

  def test_samples_that_find_the_ring_full_are_counted
    need_bpf
    run = record("sh", "-c", "kill -STOP $PPID; #{deep} faults; kill -CONT $PPID",
                 flags: %w[-e page-faults --interval 1])
    assert_match(/samples were lost/, run.err)
    assert_includes 3000..4500, facts["lost_samples"]
    assert_in_delta facts["minor_faults"], value_under(stacks), 200
  end

  def test_the_ring_is_no_part_of_the_programs_memory
    need_bpf
    chiri!(*RECORD, "true")
    assert_operator facts["peak_resident_bytes"], :<, 6 << 20
  end

  def test_the_program_goes_with_a_chiri_that_is_killed
    need_bpf
    skip "only root may ask for a BPF program by its id" unless Process.uid.zero?
    Open3.popen2({ "TMPDIR" => folder }, CHIRI, *RECORD, "sh", "-c", "echo; cat", chdir: folder) do |_, out, recorder|
      out.gets
      id = Dir["/proc/#{recorder.pid}/fdinfo/*"].filter_map { prog_id(_1) }.first
      assert_predicate execute(deep, "is-loaded", id), :success?
      Process.kill("KILL", recorder.pid)
      assert((1..3000).any? { sleep(0.02) && !execute(deep, "is-loaded", id).success? }, "it is still loaded")
    end
  end

  def prog_id(file)
    File.read(file)[/^prog_id:\s*(\d+)/, 1]
  rescue Errno::ENOENT
    nil
  end

  def test_a_kernel_without_btf_gets_perfs_copies
    need_bpf
    need_namespaces
    execute!("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh",
             CHIRI, *RECORD, deep, "spin")
    assert_cut_stacks
  end

  # Only one of the command's files differs, so the others are taken from the build that is there.
  def test_a_build_without_clang_gets_perfs_copies
    skip "the build's objects are not here" unless File.exist?(File.join(BUILD, "build.ninja"))
    object = "CMakeFiles/chiri_tool.dir/src/tool/sources/kernel/copier.c.o"
    configured = execute!("cmake", "-S", ROOT, "-B", "plain", "-G", "Ninja", "-DCHIRI_WERROR=ON",
                          "-DCHIRI_CLANG=#{path("no-clang")}")
    assert_match(/BPF copier is left out/, configured.out)
    refute_match(/libbpf|-lbpf|copier\.o/, File.read(path("plain/build.ninja")))
    execute!("ninja", "-C", "plain", object)
    link = execute!("ninja", "-C", BUILD, "-t", "commands", "-s", "chiri").out
    link = link.sub(object, path("plain/#{object}")).sub("-o chiri", "-o #{path("chiri")}")
               .gsub(/\S*(libbpf\.so|-lbpf|--dependency-file)\S*/, "")
    execute!("sh", "-c", "cd #{BUILD} && #{link}")
    execute!(path("chiri"), *RECORD, deep, "spin")
    assert_cut_stacks
  end
end
