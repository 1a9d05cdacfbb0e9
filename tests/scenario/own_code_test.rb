# --own, and what else tells the program's code from its libraries'.
require_relative "support/rails_app"
require_relative "support/scenario"

class OwnCodeTest < Scenario
  GEM = "vendor/bundle/ruby/3.1.0/gems/churn-1.2.0/lib".freeze

  def tool?(name) = execute("sh", "-c", "command -v #{name}").success?
  def source(name) = File.join(ROOT, "tests/programs", name)
  def line_of(name, mark) = File.readlines(source(name)).index { _1.include?(mark) } + 1
  def first_own(*flags) = rows("--own", *flags).values.first
  def tree(*flags) = chiri!("report", "--json", "--tree", *flags).json["rows"]

  def test_cxx_containers_are_charged_to_their_users
    summary = record(program("programs/own_code.cc")).err
    place = "own_code.cc:#{line_of("own_code.cc", "the hot line")}"
    assert_match(/^lines .*% at #{place}, in std::map<.*>::operator\[\]$/, summary)
    assert_includes summary, "chiri report --own\n"
    top = first_own
    assert_equal ["index_words", true], [top["name"], top["lines"].first["name"].end_with?(place)]
    assert_match(/\Astd::map<.*::operator\[\]\z/, top["lines"].first["callee"])
    assert_equal(top["self"], top["lines"].sum { _1["self"] })
    assert_equal(*[[], ["--own"]].map { |flags| rows(*flags).values.sum { _1["self"] } })
    assert_empty rows("--own").keys - ["index_words", "fill_table", "has_used", "main", "[outside own code]"]
    assert_match(/ #{place}, in std::map/, chiri!("report", "--own").out)
  end

  def test_an_inlined_lambda_is_own_code
    write "lambda.cc", <<~CXX
      #include <ctime>
      #include <thread>
      int main() { std::thread([] { for (volatile long i = 0; i % 100000 || std::clock() < 50000;) i = i + 1; }).join(); }
    CXX
    execute! "c++", "-O2", "-g", "-pthread", "lambda.cc", "-o", "app"
    record "./app"
    assert_match(/\Amain::.*operator\(\)\z/, first_own["name"])
    assert_equal ["lambda.cc", 3], [File.basename(first_own["file"]), first_own["first_line"]]
  end

  def test_projects_may_be_in_folders_that_have_the_names_of_libraries
    gem = "#{GEM}/churn.rb"
    %w[gems/shop-2024 lib/shop].each do |project|
      write "#{project}/#{gem}", "def spin = 500_000.times { |i| i.to_s }\n"
      write "#{project}/page.soap.rb", "def render = spin\n"
      write "bin/main.rb", "require './#{project}/#{gem}'\nrequire './#{project}/page.soap'\nrender\n"
      record "ruby", "--disable-gems", path("bin/main.rb")
      assert_equal ["Object#render", "<main>"], rows("--own").keys.first(2), project
    end
  end

  def test_a_heap_has_an_owner_outside_the_templates
    record program("programs/own_code.cc"), flags: %w[-m heap]
    assert_equal "fill_table", first_own("--metric", "peak_bytes")["name"]
  end

  def test_a_program_without_debug_information_goes_by_names
    record program("programs/own_code.cc", "-g0", "-O0")
    assert_equal "index_words", first_own["name"]
  end

  def test_inlined_functions_are_marked_and_trees_begin_at_main
    record program("programs/own_code.cc")
    inlined = rows.values.find { _1["name"].match?(/\Astd::map<.*::operator\[\]\z/) }
    assert_equal [true, nil], [inlined["inlined"], rows["index_words"]["inlined"]]
    assert_includes chiri!("report", "--limit", "0").out, "#{inlined["name"]} (inlined)"
    assert_includes chiri!("report", "--tree").out, "#{inlined["name"]} (inlined)"
    assert_equal(%w[main _start], [tree, tree("--frames", "all")].map { _1.first["name"] })
    assert_equal(rows.values.sum { _1["self"] }, tree.sum { _1["self"] })
  end

  def test_rust
    skip "rustc is not installed" unless tool?("rustc")
    execute! "rustc", "-O", "-g", "--edition", "2021", source("own_code.rs")
    record "./own_code"
    assert_equal "own_code::count_words", first_own["name"]
    assert_equal "own_code::main", tree.first["name"]
    assert_includes chiri!("annotate", "mix_numbers").out, "in the async body"
  end

  def test_go
    skip "go is not installed" unless tool?("go")
    execute! "go", "build", "-trimpath", "-o", "app", source("own_code.go"), env: { "GOCACHE" => "#{BUILD}/go-cache" }
    run = chiri("record", "--", "./app")
    skip "perf events are not allowed here" if run.err.include?("perf_event_paranoid")
    assert_equal ["main.sortWords", "sort.Strings"], [first_own["name"], first_own["lines"].first["callee"]]
  end

  def test_crystal
    skip "crystal is not installed" unless tool?("crystal")
    execute! "crystal", "build", source("own_code.cr"), "-o", "app", env: { "CRYSTAL_CACHE_DIR" => path("cache") }
    record "./app"
    assert_equal "Index#count_words", first_own["name"]
    assert_equal "__crystal_main", tree.first["name"]
  end

  def test_annotate_finds_a_crystal_method_that_lost_its_type
    write "input", "main;hash.cr:upsert 5\nmain;big_table.cr:upsert 3\nmain;app.cr:step 2\n"
    { "Hash#upsert" => "hash.cr", "Store::BigTable(Int32)#upsert" => "big_table.cr",
      "Mixer.step" => "app.cr" }.each do |wanted, file|
      assert_match(/\A#{file}:/, chiri!("annotate", wanted, "input").out)
    end
    assert_match(/ambiguous/, chiri("annotate", "Other#upsert", "input").err)
  end

  def record_ruby
    write "#{GEM}/churn.rb", "module Churn\n  def self.spin(count) = count.times { |i| i.to_s }\nend\n" \
                             "Churn.spin(300_000)\n"
    write "app/models/post.rb", "class Post\n  def comments = Churn.spin(1_500_000)\nend\n"
    write "main.rb", "require 'churn'\nrequire './app/models/post'\nPost.new.comments\n"
    record "ruby", "--disable-gems", "-I", GEM, "main.rb"
  end

  def test_ruby_goes_past_gems
    assert_match(/^lines .*% at post.rb:2, in Churn.spin$/, record_ruby.err)
    assert_equal ["Post#comments", "Churn.spin"], [first_own["name"], first_own["lines"].first["callee"]]
    assert_match(%r{main.rb:1, in <top \(required\)> churn/churn.rb}, chiri!("report", "--own").out)
    assert_match(%r{ churn/churn.rb:2 }, chiri!("report", "--by", "line", env: { "COLUMNS" => "100" }).out)
  end

  def test_a_path_says_what_is_own
    record_ruby
    { "app/models" => "Post#comments", "." => "Post#comments", "main.rb" => "<main>",
      "churn" => "block in Churn.spin" }.each do |own, name|
      assert_equal name, rows("--own=#{own}").keys.first, own
    end
    run = chiri("report", "--own=app/views")
    assert_equal [1, true], [run.status, run.err.include?('no function of the profile is in "app/views"')]
  end

  def test_filters_match_gems_and_paths
    record_ruby
    totals = ->(*flags) { chiri!("report", "--json", *flags).json["total"] }
    ["churn", "churn.rb", "gems/churn"].each { assert_equal totals["--focus", "Churn.spin"], totals["--focus", _1] }
    assert_equal totals["--focus", "Post#comments"], totals["--focus", "app/models", "--focus", "Churn"]
    assert_equal 0, totals["--focus", "vendor"]
    assert_empty rows("--hide", "churn").keys.grep(/Churn/)
  end

  def test_an_imported_profile_has_python_frames_and_waits_that_are_not_own
    frames = [{ name: "serve", file: "/srv/app.py", line: 3 }, { name: "wait", file: "/usr/lib/python3.11/queue.py" },
              { name: "[parked]" }]
    profile = { type: "sampled", name: "main", unit: "none", samples: [[0, 1, 2], [0]], weights: [5, 1] }
    write "input", JSON.generate("$schema": "https://www.speedscope.app/file-format-schema.json",
                                 shared: { frames: }, profiles: [profile])
    assert_equal({ "serve" => 6 }, rows("--own", "input").transform_values { _1["self"] })
    assert_equal %w[wait serve], rows("--frames", "python", "input").keys
    assert_includes rows("--by", "category", "input").keys, "Python interpreted"
  end

  def test_only_reserved_names_are_a_librarys
    write "input", "_start;main;_load;__strdup;_int_malloc 5\n"
    assert_equal "_load", first_own("input")["name"]
  end

  def test_a_profile_with_no_own_code_says_so
    write "input", "_start;std::sort 5\n"
    assert_match(/--own=PATH/, chiri("report", "--own", "input").err)
  end

  def test_rails_leads_with_a_template
    skip RailsApp::MISSING unless RailsApp.installed?
    record(*RailsApp.script_command("-e", "def load = 20.times { Requests.get('/posts') }; load"), env: RailsApp.env)
    assert_equal "posts/_post.html.erb", first_own("--focus", "ActionController::Metal#dispatch")["name"]
  end
end
