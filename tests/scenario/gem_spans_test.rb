# Chiri.span, and the names of SQL statements.
require_relative "support/gem_scenario"

class GemSpansTest < GemScenario
  ANY = {
    "SELECT * FROM t1 WHERE a = 'it''s' AND b2 = -1.5e+3 AND c = 0xFF AND d - 1 > .5" =>
      "SELECT * FROM t1 WHERE a = ? AND b2 = ? AND c = ? AND d - ? > ?",
    "SELECT a\n  FROM t -- it's\n WHERE b IN (1, 'x', NULL,-3) /* it's */ AND c IS NOT NULL AND d = true" =>
      "SELECT a FROM t WHERE b IN (?) AND c IS NOT NULL AND d = ?",
    "INSERT INTO t (a, b) VALUES (1, x'00'), (?, N'é'), ($2, '--')" => "INSERT INTO t (a, b) VALUES (?)",
    "SELECT 'never closed" => "SELECT ? ...",
    "SELECT #{"column, " * 500}a FROM t WHERE b = 1" => /\ASELECT column, .{900,980} FROM t WHERE b = \?\z/
  }.freeze
  STATEMENTS = {
    "PostgreSQL" => {
      %q(SELECT "a", 'c:\', E'it\'s', U&'x', $$it's$$, $q$ $$ $q$, a$b$ FROM "t" /* /* x */ y */ LIMIT $1) =>
        'SELECT "a", ?, ?, ?, ?, ?, a$b$ FROM "t" LIMIT ?',
      "SELECT a #> '{x}', ARRAY[1, 2], '1'::int" => "SELECT a #> ?, ARRAY[?], ?::int"
    },
    "Mysql2" => {
      %(SELECT `it's`, "x", 'it\\'s', _utf8'x', 1--1 FROM t # it's\nLIMIT 1) =>
        "SELECT `it's`, ?, ?, ?, ?-? FROM t LIMIT ?",
      %q(SELECT 'c:\', 'secret', 'd:\') => "SELECT ? ..."
    },
    "SQLite" => {
      %q(SELECT "t".*, [it's], 'c:\' FROM "t" WHERE "t"."a" = "secret" OR "secret" = b) =>
        %(SELECT "t".*, [it's], ? FROM "t" WHERE "t"."a" = ? OR ? = b),
      'UPDATE "t" SET "a" = "secret", "b" = ?2' => 'UPDATE "t" SET "a" = ?, "b" = ?',
      'INSERT INTO "t" ("a", "b") VALUES ("secret", 1)' => 'INSERT INTO "t" ("a", "b") VALUES (?)'
    },
    "Trilogy" => { 'SELECT "secret" # secret' => "SELECT ?" },
    "Other" => { 'SELECT "secret" # secret' => "SELECT ? ? ...", "SELECT [it's], 'secret'" => "SELECT ? ...",
                 "SELECT q'[it's]', 'secret'" => "SELECT ? ..." }
  }.transform_values { _1.merge(ANY) }.freeze

  def test_rack_keeps_tokens_and_addresses_out_of_names
    paths = %w[/reset/xY3_kq9-ZpLm2VbT7wQe /reset/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVP
               /reset/me@example.com]
    ask(<<~RUBY)
      app = Chiri::Rack.new(->(_) { [200, {}, []] })
      Chiri.profile { #{paths}.each { app.call("REQUEST_METHOD" => "GET", "PATH_INFO" => _1) } }
      answer
    RUBY
    assert_equal({ "GET /reset/:id" => 3 }, counts)
  end

  def test_statements_lose_their_literals_in_each_dialect
    cases = STATEMENTS.flat_map { |adapter, names| names.map { [adapter, _1, _2] } }
    ask(<<~RUBY)
      native = Chiri.const_get(:Native)
      Chiri.profile do
        #{cases.map { _1.first(2) }.inspect}.each_with_index do |(adapter, sql), index|
          Chiri.span(index) { 2.times { native.end_span(native.begin_statement(sql, adapter, false)) } }
        end
      end
      answer
    RUBY
    cases.each_with_index do |(adapter, _, name), index|
      found, count = counts("--span", index).except(index.to_s).first
      assert_operator name, :===, found, adapter
      assert_equal 2, count, found
    end
  end

  def test_a_span_gives_its_blocks_value_and_ends_however_that_does
    answers = ask(<<~RUBY)
      before = Chiri.span(:unrecorded) { 1 }
      result = Chiri.profile do
        failure { Chiri.span("raised") { Chiri.span("inner") { raise } } }
        catch(:out) { Chiri.span(:thrown) { throw :out } }
        entered = Queue.new
        Thread.new { Chiri.span("killed") { (entered << 1) && sleep } }.tap { entered.pop }.kill.join
        Chiri.span("forked") { Process.wait(fork { Chiri.span("child") {} }) }
        Chiri.span("a\\0<b>\\x1f") { 2 }
      end
      answer before, result.value, failure { Chiri.span(:bare) }, result.spans.to_h { [_1.name, _1.count] }
    RUBY
    assert_equal [1, 2], answers.first(2)
    assert_match(/ArgumentError.*needs a block/, answers[2])
    assert_equal(["raised", "inner", "thrown", "killed", "forked", "child", "a <b> "].to_h { [_1, 1] }, answers[3])
    assert_equal %w[inner raised], counts("--span", "raised").keys.sort
  end

  test_on(Rubies.fastest, "spans_follow_fibers_and_threads") do |ruby|
    ask(<<~RUBY, ruby)
      Point = Class.new
      def make(count) = count.times { Point.new }
      Chiri.profile(mode: :objects, exact: true) do
        fibers = %w[left right].map { |name| Fiber.new { Chiri.span(name) { make(1) && Fiber.yield; make(10) } } }
        fibers.each(&:resume)
        Chiri.span("outer") do
          fibers.each(&:resume)
          Enumerator.new { make(100) && (_1 << 1) }.next
          Thread.new { make(1000) }.join
          make(10_000)
        end
        make(1000)
      end
      answer
    RUBY
    assert_equal({ "left" => 11, "right" => 11, "outer" => 10_100, "[no label]" => 2000 },
                 rows("--by", "label:span", "--label", "class=Point").transform_values { _1["self"] })
  end

  def test_the_middleware_for_rack_makes_spans
    ask(<<~RUBY)
      app = Chiri::Rack.new(->(_) { [200, {}, []] })
      Chiri.profile { 3.times { app.call("REQUEST_METHOD" => "GET", "PATH_INFO" => "/users/\#{_1}") } }
      answer
    RUBY
    assert_equal({ "GET /users/:id" => 3 }, counts)
  end

  private

  def counts(*flags) = rows("--spans", *flags).transform_values { _1["count"] }
end
