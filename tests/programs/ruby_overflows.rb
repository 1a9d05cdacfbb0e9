# Overflows the machine stack in the way that ARGV names, in five places. After each it makes 100 calls of
# Object#after and 100 of After, and prints what it rescued and how many calls its own TracePoint saw.
class After; end

def after = After.new
def nest(*first) = 100_000.times.inject([]) { |inner, _| [*first, inner] }

def count_down
  @depth += 1
  [1].map { count_down }
ensure
  @depth -= 1
end

def rescued
  yield
rescue SystemStackError => e
  seen = 0
  TracePoint.new(:call) { seen += 1 if _1.method_id == :after }.enable { 100.times { after } }
  puts "#{e.class} #{seen}"
end

@depth = 0
overflow = {
  "calls" => -> { nest.method(:hash) },
  "objects" => -> { -> { Marshal.load("\x04\b#{"[\x06" * 200_000}0") } }, # rubocop:disable Security/MarshalLoad
  "safe_points" => -> { nest(1).method(:inspect) },
  "blocks" => -> { method(:count_down) }
}.fetch(ARGV.first).call
# Ruby crashes or hangs if the overflow comes while it adds a page to its heap. These keep enough half-empty ones.
@kept = Array.new(60_000) { [] }.each_slice(100).map(&:first)
GC.start
GC.disable
Thread.report_on_exception = false
rescued(&overflow)
Thread.new { rescued(&overflow) }.join
Fiber.new { rescued(&overflow) }.resume
rescued { Thread.new(&overflow).join }
rescued { Fiber.new { overflow.call }.resume }
