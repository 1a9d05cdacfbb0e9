# Keeps some objects and drops others, across compaction and a fork. It prints the bytes of the kept
# strings as Ruby counts them.
require "objspace"

class Kept; end
class Dropped; end
class Replaced; end
class InChild; end

def make_with_gaps(count) = Array.new(count) { Array.new(9) { Dropped.new } && Kept.new }
def make_strings(count) = Array.new(count) { |index| "x".ljust(index) }
def addresses(objects) = objects.map { ObjectSpace.dump(_1)[/0x\h+/] }

# A thread's stacks end with it, and so keep nothing alive by chance.
def apart(&) = Thread.new(&).value

kept = apart { make_with_gaps(5000) }
before = addresses(kept)
3.times do
  apart { Array.new(20_000) { Replaced.new } && nil }
  GC.compact
end
abort "nothing has moved" if addresses(kept) == before
apart { kept.slice!(3000..) && nil }
strings = apart { make_strings(1000) }

Process.wait(fork do
  kept.concat(apart { Array.new(1400) { InChild.new }.each_slice(2).map(&:first) })
  GC.compact
end)

GC.disable
apart { 1000.times { Dropped.new } }
puts(strings.sum { ObjectSpace.memsize_of(_1) })
