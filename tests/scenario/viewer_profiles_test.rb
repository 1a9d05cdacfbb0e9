require_relative "../viewer/viewer_scenario"

# The HTML report on each kind of profile, and on odd ones.
class ViewerProfilesTest < ViewerScenario
  COUNT = [%w[samples count]].freeze
  HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!--", "=cmd()",
             "\"'&amp${x}", "__proto__"].freeze

  def counted(stack, *values, **more) = { stack:, values:, **more }
  def numbers = functions.transform_values { |pair| pair.map { _1.delete(",").to_i } }
  def reported(*flags) = rows(*flags).transform_values { _1.values_at("self", "total") }

  def test_names_stay_text
    write("<title><b>.txt", "#{HOSTILE.map { "main;#{_1} 1\n" }.join}main;\e[31mred\xFF 1\n".b)
    view("<title><b>.txt")
    assert_equal [*HOSTILE, "\\x1b[31mred\\xff", "main"].sort, functions.keys.sort
    assert_equal "<title><b>.txt · chiri", browser.evaluate("document.title")
  end

  def test_threads_labels_markers_notes_and_source_stay_text
    name = HOSTILE.first
    make_profile(functions: { name => { file: write("<i>.c", "#{name}\n") } }, warnings: [name],
                 samples: [ran([[name, 1]], 0...10, labels: { name => name })], markers: [[0, name]])
    view
    assert_equal [name, name], [frame_at(0.5, 1), text(".warnings p")]
    press "4"
    assert_equal name, table("listing").last.last
    press "3", "5"
    assert_equal 0, browser.evaluate("document.querySelectorAll('body script, img, i').length")
  end

  def test_ruby_and_native_frames_can_be_chosen
    make_profile(metrics: COUNT, functions: { "App#run" => RUBY, "App#step" => RUBY, "vm_exec" => PLUMBING },
                 samples: [counted(%w[main vm_exec App#run vm_exec App#step memcpy], 5),
                           counted(%w[main vm_exec App#run vm_exec], 3), counted(%w[main], 2)])
    view
    assert_equal(%w[main App#run App#step memcpy], (1..4).map { frame_at(0.1, _1) })
    refute_equal color_at(0.1, 1), color_at(0.1, 2)
    assert_equal [3, 3], numbers["vm_exec"]
    pick "Frames", "All frames"
    assert_equal [3, 8], numbers["vm_exec"]
    pick "Frames", "Ruby frames"
    assert_equal({ "App#step" => [5, 5], "App#run" => [3, 8], "[not in Ruby]" => [2, 2] }, numbers)
  end

  def test_random_profiles_give_the_numbers_of_the_terminal_report
    random = Random.new(7)
    functions = { "r1" => RUBY, "r2" => RUBY, "p1" => PLUMBING, "p2" => PLUMBING, "a1" => ALLOCATOR,
                  "n1" => {}, "n2" => {}, "[gc]" => { kind: 4 }, "[kernel]" => { kind: 4 } }
    samples = Array.new(300) do
      counted(Array.new(random.rand(1..7)) do
                functions.keys.sample(random:)
              end, random.rand(50), random.rand(50))
    end
    make_profile(metrics: [*COUNT, %w[alloc_count count]], functions:, samples:)
    view
    { "mixed" => "Ruby and native", "ruby" => "Ruby frames", "native" => "Native frames",
      "all" => "All frames" }
      .to_a.product(%w[samples alloc_count]) do |(frames, title), metric|
      pick "Frames", title
      pick "Metric", metric
      assert_equal reported("--frames", frames, "--metric", metric), numbers, "#{frames} frames, #{metric}"
    end
  end

  def test_memory_is_charged_to_the_allocators_caller_unless_asked
    make_profile(metrics: [%w[alloc_bytes bytes]], functions: { "xmalloc" => ALLOCATOR },
                 samples: [counted(%w[main grow xmalloc], 2048, labels: { class: "Array" })])
    view
    assert_equal [{ "grow" => "2.00 KiB" }, { "Array" => "2.00 KiB" }],
                 [listed("Most self"), listed("By class")]
    assert_empty browser.texts("#timeline")
    browser.click("text=Allocator frames")
    assert_equal({ "xmalloc" => "2.00 KiB" }, listed("Most self"))
  end

  def test_a_range_is_not_applied_to_a_metric_without_times
    make_profile(metrics: [*TIME, %w[live_bytes bytes]],
                 samples: [ran(%w[work], 0...100), counted(%w[leak], 0, 0, 512)])
    view("--metric", "live_bytes", fragment: "#range=0,#{50 * MS}")
    assert_equal "512 B", total
    assert_match(/not applied/, text(".caveat"))
  end

  def test_states_colour_the_timeline_and_a_range_takes_its_part_of_a_long_wait
    wait = counted(%w[main sleep], 800 * MS, labels: { state: "sleep" }, times: [1000 * MS], thread: 1)
    make_profile(metrics: [%w[wall nanoseconds]],
                 samples: [ran(%w[main], 0...200, labels: { state: "running" }), wait])
    view(fragment: "#range=#{100 * MS},#{400 * MS}")
    assert_equal({ "sleep" => "200 ms", "running" => "100 ms" }, listed("By state"))
    assert_equal %w[running sleep], browser.texts(".states > span")
    running, asleep, later = [0.1, 0.3, 0.9].map { browser.pixel(TIMELINE, _1, 20) }
    assert_equal asleep, later
    refute_equal running, asleep
  end

  def test_waits_for_locks_are_listed_by_holder
    record(program("programs/held_locks.c"), "sleeping", flags: %w[-m wall])
    view
    assert_equal "hold_long", listed("By holder").keys.first
  end

  def test_calls_are_shown_and_not_summed_over_callees
    make_profile(metrics: [["time", "nanoseconds", EXACT], ["calls", "count", EXACT | COUNTS_CALLS]],
                 samples: [counted(%w[main], MS, 1), counted(%w[main fib], MS, 2),
                           counted(%w[main fib fib], MS, 1500)])
    view
    select_function "fib"
    assert_equal [%w[fib 1,502], %w[main 1]], table("functions").map { _1.values_at(-2, 4) }
    assert_equal({ "main" => "2×", "fib" => "1,500×" }, listed("Callers"))
    press "h"
    assert_equal([["main", "3.00 ms", "1"]], table("functions").map { _1.values_at(-2, 0, 4) })
  end

  def test_a_profile_of_edges_has_callers_but_no_invented_stacks
    write("callgrind.out", "events: Ir\nfn=main\n1 10\ncfn=a\ncalls=1 1\n1 70\ncfn=b\ncalls=1 1\n1 20\n" \
                           "fn=a\n1 40\ncfn=b\ncalls=3 1\n1 30\nfn=b\n1 50\n")
    view("callgrind.out")
    assert_equal %w[Functions Source Info], browser.texts("[role=tab]")
    assert_equal({ "b" => [50, 50], "a" => [40, 70], "main" => [10, 100] }, numbers)
    select_function "b"
    assert_equal({ "a" => "3×", "main" => "1×" }, listed("Callers"))
  end

  def test_source_lines_have_costs_that_follow_the_range
    file = write("work.c", "void work(void)\n{\n\tfirst();\n\tsecond();\n}\n")
    make_profile(functions: { work: { file: } },
                 samples: [ran([["work", 3]], 0...30), ran([["work", 4], ["work", 4], "leaf"], 30...100)])
    costs = -> { table("listing").reject { _1[1].empty? }.map { _1.values_at(0, 1, 3, 4) } }
    view(fragment: "#tab=source")
    assert_equal [["30.0 ms", "30.0 ms", "3", "        first();"], ["", "70.0 ms", "4", "        second();"]],
                 costs.call
    browser.open(path("page.html"), "#tab=source&range=#{20 * MS},#{40 * MS}")
    assert_equal(["10.0 ms"] * 2, costs.call.map { _1[1] })
    view("--no-code", fragment: "#tab=source")
    assert_equal([""] * 2, costs.call.map(&:last))
  end

  def test_a_moved_source_is_found_through_a_map
    make_profile(functions: { work: { file: "/gone/work.c" } }, samples: [ran([["work", 1]], 0...5)])
    write("here/work.c", "found();\n")
    view(fragment: "#tab=source")
    assert_match(/--source-map/, text("#listing .caveat"))
    view("--source-map", "/gone=#{path("here")}", fragment: "#tab=source")
    assert_equal "found();", table("listing").last.last
  end

  def test_a_recorded_program_has_its_assembly
    record(program("workloads/harmonic.c"))
    view("--metric", "samples")
    select_function "two_divisions"
    press "a", "Home" # it opens at the hottest row, and draws only the rows in view
    code = table("listing")
    assert(code.any? { _1.last.match?(/\A(v?divsd|fdiv) /) })
    assert(code.any? { _1.last.include?("sum += 1.0 / square(k)") })
    press "End"
    costs = (code + table("listing")).reject { _1[3].empty? }.uniq.sum { _1[1].delete(",").to_i }
    assert_equal rows("--metric", "samples")["two_divisions"]["total"], costs
  end

  def test_very_deep_and_very_wide_profiles_make_few_elements
    write("odd.txt", "#{Array.new(5000) { "f#{_1}" }.join(";")} 50000\n#{Array.new(20_000) do
                                                                           "g#{_1} 1\n"
                                                                         end.join}")
    view("odd.txt")
    assert_equal "f9", frame_at(0.5, 10)
    press "3", "End", "2", "End"
    assert_equal "f4998", table("functions").last[-2]
    assert_operator browser.evaluate("document.querySelectorAll('*').length"), :<, 2000
  end

  def test_an_empty_profile_says_so
    make_profile
    view
    assert_equal "Nothing to show", text(".placeholder h2")
    press "2", "3", "4", "a", "5", "i", "r"
  end

  def test_filters_of_the_command_line_are_named
    write("in.txt", "main;a 3\nmain;b 4\n")
    view("--focus", "^a$", "in.txt")
    assert_equal ["3", "Written with --focus ^a$"], [total, text(".filters span")]
  end
end
