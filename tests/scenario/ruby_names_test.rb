# Each row names code that exists, and has the same name in every process.
require_relative "support/ruby_scenario"

class RubyNamesTest < RubyScenario
  NAMES = File.join(ROOT, "tests/programs/ruby_names.rb").freeze
  SYSTEM = Rubies.interpreters.first

  TEMPLATES = <<~RUBY.freeze
    require "action_view"
    require "erb"
    require "tilt"
    def spin = count_to(300_000)
    ActionView::Base.with_empty_template_cache.with_view_paths(["app/views"]).render(template: "users/index")
    Tilt.new("mail.erb").render
    ERB.new(File.read("mail.erb")).tap { _1.filename = "report.erb" }.result(binding)
  RUBY

  def callers_of_spin = stacks("--frames", "ruby").filter_map { |all, _| all[all.index("Object#spin")&.pred || next] }

  def assert_names_are_as_written(ruby, flags)
    record_ruby(ruby, NAMES, flags:)
    assert_equal File.read(NAMES).scan(/\S # (.*)/).flatten.sort, callers_of_spin.uniq.sort
    assert_includes rows("--by", "function").keys, "List#visit"
  end

  test_on(Rubies.interpreters, "sampled_methods_have_names_that_exist") { assert_names_are_as_written(_1, %w[-F 4000]) }

  test_on Rubies.fastest | Rubies.fastest(Rubies.old), "allocating_methods_have_names_that_exist" do |ruby|
    assert_names_are_as_written(ruby, %w[-m objects --exact])
  end

  test_on Rubies.interpreters, "traced_methods_have_names_that_exist" do |ruby|
    record_ruby(ruby, write("app.rb", File.read(NAMES).sub("300_000", "1")), flags: %w[-m calls])
    expected = [*File.read(NAMES).scan(/\S # (.*)/).flatten.grep_v(/\Ablock/), "List#visit"]
    assert_equal expected.sort, callers_of_spin.uniq.sort
  end

  def test_templates_are_named_by_their_files
    write("app/views/users/index.html.erb", %(<% spin %><%= render "users/row" %>))
    write("app/views/users/_row.html.erb", "<% [1].each do spin end %>")
    write("mail.erb", "<% spin %>")
    record(SYSTEM.path, "-I#{ROOT}/tests/gauntlet", "-rgauntlet", write("app.rb", TEMPLATES), flags: %w[-F 4000])
    assert_equal ["block in users/_row.html.erb", "mail.erb", "report.erb", "users/index.html.erb"],
                 callers_of_spin.uniq.sort
    assert_empty rows.keys.grep(/_erb_|__tilt_\d/)
  end

  def test_a_shared_line_names_the_functions_that_spent_something_on_it
    file = write("app.rb", <<~RUBY)
      def few = 10.times { Object.new }; def many = 1000.times { Object.new }
      def light = [Object.new]; def heavy = [Object.new, Object.new, Object.new]
      few; many; light; 100.times { heavy }
    RUBY
    record_ruby(SYSTEM, file, flags: %w[-m objects --exact])
    by_line = %w[--by line --label class=^Object$]
    lines = rows(*by_line).values_at("#{file}:1", "#{file}:2").map { _1.values_at("self", "function") }
    assert_equal [[1010, "block in Object#many"], [301, "Object#heavy"]], lines
    assert_match(/app.rb:2 +Object#heavy, Object#light$/, chiri!("report", *by_line).out)
    assert_equal "Object#light", rows(*by_line, "--focus", "light").dig("#{file}:2", "function")
    assert_match(/app.rb:2 in Object#light$/, chiri!("report", "--tree", "--limit", "0", *by_line).out)
  end
end
