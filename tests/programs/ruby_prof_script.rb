# A usual ruby-prof script. It prints what does not depend on time, so both profilers must agree.
require "json"
require "ruby-prof"
require "stringio"

module Leaf
  def self.touch = 1
end

class Work
  def self.start = Leaf.touch
  def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
  def ping(n) = n.zero? ? raise("bottom") : pong(n - 1)
  def pong(n) = ping(n)

  def all
    fib(10)
    3.times { Work.start }
    ping(3)
  rescue RuntimeError
    nil
  end
end

def describe(thread)
  thread.methods.to_h do |method|
    edges = method.call_trees.callers.to_h { [_1.parent.target.full_name, _1.called] }
    place = [File.basename(method.source_file), method.line] if method.klass_name == "Work"
    [method.full_name,
     [method.called, method.recursive?, method.klass_name, method.method_name, place, edges]]
  end
end

def printed(printer, result)
  text = StringIO.new.tap { printer.new(result).print(_1, min_percent: 0) }.string
  text.lines.grep(/%self.*calls|Work#fib/).map do
    _1.gsub(/ *\d+\.\d+/) do |number|
      "#" * number.size
    end[0, 112]
  end.sort
end

def with_block(work) = RubyProf.profile { work.all }

def with_pauses(work)
  RubyProf.measure_mode = RubyProf::PROCESS_TIME
  RubyProf.start
  work.fib(5)
  RubyProf.pause
  RubyProf.resume
  work.fib(5)
  RubyProf.stop
end

def with_exclusions(work)
  profile = RubyProf::Profile.new(measure_mode: RubyProf::WALL_TIME, include_threads: [Thread.current])
  profile.exclude_methods!(Integer, :times, :<)
  profile.exclude_singleton_methods!(Work, :start)
  profile.start
  Thread.new { work.fib(3) }.join
  work.all
  profile.stop
end

results = %i[with_block with_pauses with_exclusions].map { send(_1, Work.new) }
RubyProf.measure_mode = RubyProf::WALL_TIME
RubyProf::CallTreePrinter.new(results.first).print(path: ".", profile: "profile")
puts JSON.generate(
  threads: results.map { |result| result.threads.map { describe(_1) } },
  modes: results.map(&:measure_mode_string),
  is_main_thread: results.first.threads.first.id == Thread.current.object_id,
  flat: printed(RubyProf::FlatPrinter, results.first).map { _1[0, 80] },
  graph: printed(RubyProf::GraphPrinter, results.first),
  callgrind: File.read("callgrind.out.#{Process.pid}").scan(/^(?:events: |c?fn=|calls=)\S+/).sort
)
