# Does everything at once that makes a Ruby VM hard to sample: threads that come and go, fibers,
# compaction, eval, exceptions, work without the GVL, forks, and at the end Ractors.
# Argument: seconds. Needs the extension programs/without_gvl.c. Checks its own results, and prints ok.
Warning[:experimental] = false
GC.auto_compact = true

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
def check(condition) = condition || abort("FAIL #{caller_locations(1, 1).first}")
def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
def descend(depth) = depth.zero? ? fib(12) : [depth].map { descend(_1 - 1) }.first

def use_fibers
  numbers = Enumerator.new { |consumer| loop { consumer << fib(8) } }
  check(Array.new(20) { numbers.next }.sum == 420)
  check(Array.new(20) { Fiber.new { Fiber.yield(descend(3)) }.resume }.uniq == [144])
end

def use_eval
  name = "made_#{rand(1 << 30)}"
  made = Class.new { define_method(:defined) { "#{name}x" =~ /x/ && fib(10) } }
  made.class_eval("def #{name} = [1].sum { defined }", "#{name}.rb", 1) # rubocop:disable Style/EvalWithLocation
  check(Array.new(40) { made.new.public_send(name) }.uniq == [55])
end

def use_exceptions
  check(catch(:out) { 10.times { throw :out, _1 if _1 == 7 } } == 7)
  Integer("none")
rescue ArgumentError
  check(binding.local_variables.empty?)
end

def use_threads = check(Array.new(3) { Thread.new { descend(20) } }.map(&:value).uniq == [144])
def use_no_gvl = burn_without_gvl(3, false)
def use_heap = check(Array.new(5_000) { "item #{_1}" }.each_slice(10).map(&:first).last == "item 4990")

def use_fork
  child = fork do
    %i[use_fibers use_eval use_heap use_threads].each { send(_1) }
    GC.compact
    rand < 0.5 ? exit(0) : exit!(0)
  end
  status = Process.wait2(child).last
  abort "FAIL: #{status}" unless status.success?
end

def use_ractors
  ractors = Array.new(3) { Ractor.new { Array.new(300) { descend(5) + Array.new(200) { +"" }.size }.uniq } }
  check(ractors.map { _1.respond_to?(:value) ? _1.value : _1.take }.uniq == [[344]])
end

seconds = Float(ARGV.fetch(0))
deadline = now + (seconds * 0.85)
workers = %i[use_fibers use_eval use_exceptions use_threads use_no_gvl use_heap].map do |work|
  Thread.new do
    while now < deadline
      send(work)
      Thread.pass
    end
  end
end
while now < deadline
  check(descend(300) == 144)
  use_fork
  GC.compact
end
workers.each(&:join)

# Ruby itself cannot yet compact, or fork, safely beside Ractors.
GC.auto_compact = false
deadline = now + (seconds * 0.15)
use_ractors while now < deadline
puts "ok"
