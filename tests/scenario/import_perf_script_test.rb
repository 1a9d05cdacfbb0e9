# What perf script prints, with any fields.
require_relative "support/formats"

class ImportPerfScriptTest < Scenario
  include Formats

  # Each of these needs something recorded that perf record does not take by itself.
  RECORDED = %w[-d --phys-data --data-page-size --code-page-size -W --sample-cpu -k monotonic -I
                --user-regs].freeze
  OTHER_FIELDS = "pid,cpu,misc,tod,time,period,event,trace,flags,addr,data_src,weight,ins_lat,symoff," \
                 "iregs,uregs,brstack,brstackoff,callindent,insnlen,insn,synth,phys_addr,data_page_size," \
                 "code_page_size,ipc,metric".freeze
  WITH_THREADS = [OTHER_FIELDS, "event", "time", "period", "tod,event", "period,event,addr", "time,weight",
                  "event,data_src", "cpu,phys_addr", "misc,insn", "event,code_page_size",
                  "time,uregs"].map { "comm,tid,ip,sym,#{_1}" }.freeze
  WITHOUT_THREADS = %w[ip,sym comm,ip,sym tid,ip,sym time,ip,sym period,ip,sym event,ip,sym,insn].freeze

  def perf(*words) = execute!("perf", *words, env: { "HOME" => folder }).out
  def script(fields) = write("script.txt", perf("script", "-i", "perf.data", "-F", fields))

  def perf_record(*flags)
    probe = execute("perf", "stat", "-e", "task-clock", "true")
    skip "perf events are not allowed here" if probe.err.match?(/perf_event_paranoid|not permitted/)
    perf("record", "-q", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 1000, *RECORDED, *flags, "--",
         program("programs/perf_thread_names.cc"))
  end

  def counts(by, file)
    run = chiri!("report", "--json", "--metric", "samples", "--by", by, file)
    assert_empty run.err
    run.json["rows"].to_h { [_1["name"], _1["self"]] }
  end

  def own_functions(file) = counts("function", file).select { |name, _| name.match?(/\Aadd\z|heavy</) }.values

  def assert_any_fields_read_as_perf_data_does
    functions = own_functions("perf.data")
    threads = counts("thread", "perf.data")
    assert_equal [2, 6], [functions.size, threads.keys.map { _1[/\d+(?=\)\z)/] }.uniq.size]
    WITH_THREADS.each { assert_equal threads, counts("thread", script(_1)), _1 }
    (WITH_THREADS + WITHOUT_THREADS).each { assert_equal functions, own_functions(script(_1)), _1 }
  end

  def test_any_fields_without_call_chains
    perf_record
    assert_any_fields_read_as_perf_data_does
  end

  def test_any_fields_with_call_chains
    perf_record("-g")
    assert_any_fields_read_as_perf_data_does
  end

  def test_fields_that_take_hardware_or_a_newer_perf
    heading = "             app     101 cycles: "
    frame = "     55550000118d add"
    ["#{heading} /a.slice#{frame} (/app+0x118d)", "#{heading}#{frame} 0x122d/0x1189/P/-/-/0//- ",
     "#{heading}#{frame} (/app)main+0x4 (/app)/add+0x0 (/app)/P/-/-/0//- ",
     "#{heading}#{frame}\t\tmovq %rax, %rdx", "#{heading}#{frame} \t IPC: 0.37 (3/8) ",
     "#{heading}#{frame}\n\tface+4:\n\t00005555000011ed\tinsn: 41 b9   \t# MISPRED",
     "#{heading}#{frame}\n  app.c:9 insn: 48 01\n|9        case 1: done:",
     "#{heading}  call   #{frame} (/app) =>      555500001229 main (/app)",
     "VM:   77 VCPU:001 #{heading}#{frame}", "#{heading}#{frame}\n#{heading[0, 25]}\tmetric: 0.37  insn per cycle",
     "#{heading}#{frame}\n      BPF output: 0000: 48 69  Hi\n                  0008: 00  .\n      BPF string: \"Hi\"",
     "#{heading}prev_comm=a ==> next_prio=120#{frame}",
     "app     101 cycles: \n\t    55550000118d add\nmain+0x4/add+0x0/P/-/-/0//- "].each do |text|
      run = chiri!("export", "-f", "folded", "-", stdin: "#{text}\n" * 2)
      assert_equal ["add 2\n", ""], [run.out, run.err], text
    end
    assert_refused(/line 1: .*add dso to -F/, "#{heading}#{frame}main+0x4/add+0x0/P/-/-/0//- \n")
  end

  def test_the_fields_after_a_call_chain_are_no_heading
    ["insn: 48 83 c0 01", "insn: 90", "ilen: 4 insn: 48 83 c0 01", "ilen: 4", "4K insn: 48 01"].each do |trailer|
      ["", "\n"].each do |gap|
        write("input", "app 101 U     \n\t            1247 add\n #{trailer}\n#{gap}" * 2)
        assert_equal({ "app (101)" => 2 }, counts("thread", "input"), trailer)
      end
    end
  end

  def test_text_without_symbols_says_what_to_add
    run = chiri!("export", "-f", "folded", "-", stdin: "             app     101 \n" * 3)
    assert_equal "[no stack] 3\n", run.out
    assert_match(/-F \+ip,\+sym/, run.err)
  end

  def sample(event, function, period = 1000) = "app 100 100.001000: #{period} #{event}:\n\t1140 #{function} (/app)\n\n"

  def test_kinds_of_core_are_one_metric
    [%w[cpu_atom/cycles/P cpu_core/cycles/P], %w[cpu_atom/cycles:u/ cpu_core/cycles:u/],
     %w[armv8_cortex_a53/cycles/ armv8_cortex_a72/cycles/]].each do |small, big|
      write("input", sample(small, "start") + (sample(big, "hot") * 3))
      assert_equal({ "cycles" => ["count", 4000], "samples" => ["count", 4] }, metrics("input"))
      assert_equal({ "hot" => 3000, "start" => 1000 }, selves("input"))
      assert_equal [big[/\w+/], small[/\w+/]], selves("--by", "label:core", "input").keys
    end
    write("input", sample("cpu_atom/event=0x3c/", "start") + sample("cpu_core/event=0x3c/", "hot"))
    assert_equal 4, metrics("input").size
  end

  def test_the_default_event_is_not_whichever_sampled_first
    faults = sample("page-faults", "touch", 1)
    assert_equal %w[hot], selves(write("input", (faults * 2) + sample("cpu-clock", "hot"))).keys
    assert_equal %w[hot], selves(write("input", faults + (sample("branches", "hot") * 2))).keys
    header = "# event : name = page-faults, , type = 1\n# event : name = cpu-clock, , type = 1\n"
    assert_equal %w[touch], selves(write("input", header + sample("cpu-clock", "hot") + faults)).keys
  end

  def test_deferred_call_chains_join_their_samples
    kernel = "\tffffffff81000010 sys_read ([kernel.kallsyms])\n"
    start = "app 7 1.000001: 5 cycles:\n"
    write("input", "#{start}#{kernel}\tb00000006 (cookie) ([unknown])\n\n" \
                   "app 7 1.000002: DEFERRED CALLCHAIN [cookie: b00000006]\n" \
                   "\t7f10 read (/libc.so)\n\t1140 main (/app)\n\n" \
                   "#{start}#{kernel}\tc00000006 (cookie) ([unknown])\n")
    assert_equal({ "main;read;sys_read" => 5, "[truncated];sys_read" => 5 }, folded("input"))
  end
end
