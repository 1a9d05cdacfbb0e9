# Threads that are stuck in each way. It prints a line once they are, and with an argument then spins.
require "monitor"

LOCK = Mutex.new
MONITOR = Monitor.new
READER, WRITER = IO.pipe

def holder = LOCK.synchronize { READER.read(1) }
def victim = LOCK.synchronize { nil }
def pool_worker(queue) = queue.pop
def asleep = sleep
def spin = loop { nil }

def lock_both(first, second, ready)
  first.synchronize do
    ready.pop
    second.synchronize { nil }
  end
end

def stuck(&) = Thread.new(&).tap { |thread| Thread.pass until thread.stop? }

stuck { holder }
stuck { victim }
queue = Queue.new
3.times { stuck { pool_worker(queue) } }
stuck { asleep }
ready = Queue.new
other = Mutex.new
pair = [stuck { lock_both(other, MONITOR, ready) }, stuck { lock_both(MONITOR, other, ready) }]
2.times { ready << true }
Thread.pass until ready.empty? && pair.all?(&:stop?)
$stdout.syswrite("ready\n")
ARGV.empty? ? READER.read(1) : spin
