# Spends known times running and in each kind of wait, and prints the milliseconds that each really
# took.
require_relative "../gauntlet/gauntlet"

ROUNDS = 21
SLICE_MS = 15
LONG_MS = 300
TIMES = Hash.new(0)

def now_ms = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)

def timed(name)
  start = now_ms
  yield
  TIMES[name] += now_ms - start
end

# Unlike burn_ms it seldom asks the kernel, whose time is only placed to within some ticks.
def spend_running
  deadline = thread_cpu_ms + (LONG_MS / 3)
  count_to(50_000) while thread_cpu_ms < deadline
end

def spend_sleeping = sleep(SLICE_MS / 1000.0)
def spend_on_lock(mutex) = mutex.lock.unlock
def spend_on_pipe(reader) = reader.read(1)

def wait_in_turn
  3.times do
    timed(:spend_running) { spend_running }
    (ROUNDS / 3).times { timed(:spend_sleeping) { spend_sleeping } }
  end
  mutex = Mutex.new
  reader, writer = IO.pipe
  helper = Thread.new do
    mutex.synchronize { sleep LONG_MS / 1000.0 }
    ROUNDS.times { sleep(SLICE_MS / 1000.0) && writer.write(".") }
  end
  sleep 0.001 until mutex.locked? || !helper.alive?
  timed(:spend_on_lock) { spend_on_lock(mutex) }
  ROUNDS.times { timed(:spend_on_pipe) { spend_on_pipe(reader) } }
  helper.join
end

wait_in_turn
puts "{#{TIMES.map { |name, milliseconds| "\"#{name}\": #{milliseconds}" }.join(", ")}}"
