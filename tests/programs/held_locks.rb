# hold_long and hold_short take turns to keep a thread waiting: for a Mutex, a Monitor or the GVL, as
# the argument says. It prints the milliseconds for which each did.
require "monitor"

TIMES = Hash.new(0)

def now_ms = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
def cpu_ms = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :float_millisecond)

def hold_long(busy)
  deadline = cpu_ms + 30
  busy ? (nil while cpu_ms < deadline) : sleep(0.045)
end

def hold_short(busy)
  deadline = cpu_ms + 10
  busy ? (nil while cpu_ms < deadline) : sleep(0.015)
end

def timed(name, busy)
  start = now_ms
  send(name, busy)
  TIMES[name] += now_ms - start
end

def take_turn(lock, name)
  waiter = lock.synchronize do
    Thread.new { lock.synchronize { nil } }.tap do |thread|
      Thread.pass until thread.stop?
      timed(name, false)
    end
  end
  waiter.join
end

# The priority makes the turn last 800 ms.
def keep_gvl(name)
  queue = Queue.new
  waiter = Thread.new { queue.pop }
  sleep 0.001 until waiter.stop?
  Thread.current.priority = 3
  queue << 1
  timed(name, true)
  waiter.join
end

lock = { "mutex" => Mutex.new, "monitor" => Monitor.new }[ARGV[0]]
5.times { %i[hold_long hold_short].each { lock ? take_turn(lock, _1) : keep_gvl(_1) } }
puts "{#{TIMES.map { |name, milliseconds| "\"Object##{name}\": #{milliseconds}" }.join(", ")}}"
