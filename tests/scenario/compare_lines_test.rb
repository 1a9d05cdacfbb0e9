require_relative "support/scenario"

# diff by line and by file, of code that has moved.
class CompareLinesTest < Scenario
  # `functions` maps "FILE FUNCTION" to the cost of each line.
  def profile(name, functions)
    write(name, "events: Ir\n#{functions.map do |place, lines|
      "fl=#{place.split.first}\nfn=#{place.split.last}\n#{lines.map { "#{_1.join(" ")}\n" }.join}"
    end.join}")
  end

  # Self before and after, by row.
  def compare(key, before, after)
    profile("before", before)
    profile("after", after)
    compared(key)
  end

  def compared(key)
    chiri!("diff", "--json", "--by", key, "before", "after").json["rows"].to_h do |row|
      [row["name"], row.values_at("before", "after")]
    end
  end

  def release(folder)
    { "#{folder}/models/user.rb save" => { 3 => 100 }, "#{folder}/views/user.rb show" => { 3 => 200 },
      "#{folder}/app.rb run" => { 7 => 300 } }
  end

  def test_two_release_folders_are_one_program
    [%w[/srv/releases/20260101 /srv/releases/20260202], %w[/home/me/blue /ci/a/b/green]].each do |old, new|
      assert_equal({ "#{new}/models/user.rb" => [100, 100], "#{new}/views/user.rb" => [200, 200],
                     "#{new}/app.rb" => [300, 300] }, compare("file", release(old), release(new)))
      assert_equal [300, 300], compared("line")["#{new}/app.rb:7"]
      %w[file line].each { chiri!("diff", "--by", _1, "--fail-above", "0", "before", "after") }
    end
  end

  def test_files_with_one_base_name_stay_apart
    rows = compare("file", { "/gems/a-1/lib/version.rb a" => { 1 => 1 }, "/gems/b-1/lib/version.rb b" => { 1 => 2 },
                             "/app/models/user.rb save" => { 1 => 3 } },
                   { "/gems/a-2/lib/version.rb a" => { 1 => 1 }, "/gems/b-0/lib/version.rb b" => { 1 => 2 },
                     "/app/views/user.rb show" => { 1 => 3 } })
    assert_equal [[0, 3], [1, 1], [2, 2], [3, 0]], rows.values.sort
  end

  def test_inserted_and_deleted_lines_move_the_others
    before = { "a.c f" => { 10 => 900, 11 => 100, 12 => 500 }, "a.c g" => { 20 => 70 } }
    [[11, 12, 13, 21], [10, 12, 13, 21], [10, 11, 15, 23], [5, 6, 7, 15]].each do |lines|
      after = { "a.c f" => lines.first(3).zip([900, 100, 500]).to_h, "a.c g" => { lines.last => 70 } }
      assert_equal lines.zip([900, 100, 500, 70]).to_h { ["a.c:#{_1}", [_2, _2]] }, compare("line", before, after)
    end
  end

  def test_real_changes_still_show
    before = { "a.c f" => { 10 => 900, 11 => 100, 12 => 500 } }
    assert_equal({ "a.c:10" => [900, 100], "a.c:11" => [100, 900], "a.c:12" => [500, 500] },
                 compare("line", before, { "a.c f" => { 10 => 100, 11 => 900, 12 => 500 } }))
    assert_equal({ "a.c:10" => [900, 900], "a.c:11" => [0, 4000], "a.c:12" => [100, 100], "a.c:13" => [500, 500] },
                 compare("line", before, { "a.c f" => { 10 => 900, 11 => 4000, 12 => 100, 13 => 500 } }))
    assert_equal({ "a.c:10" => [900, 900], "a.c:11 (before)" => [100, 0], "a.c:11" => [500, 500] },
                 compare("line", before, { "a.c f" => { 10 => 900, 11 => 500 } }))
  end

  def test_a_recorded_script_with_a_comment_more
    lines = ["def work", "  3000.times { [] }", "  1000.times { {} }", "end", "work"]
    { "before" => lines, "after" => ["# Top.", *lines.dup.insert(2, "  # Middle.")] }.each do |name, source|
      record("ruby", "--disable-gems", write("#{name}s/app.rb", source.join("\n")),
             flags: %W[-m objects --exact -o #{name}])
    end
    assert_equal({ "#{path("afters/app.rb")}:3" => [3000, 3000], "#{path("afters/app.rb")}:5" => [1000, 1000] },
                 compared("line").transform_values { |pair| pair.map { _1.floor(-2) } }
                                 .select { |name, pair| name.include?("app.rb") && pair.max.positive? })
  end
end
