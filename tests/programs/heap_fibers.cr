# Keeps 4,000,000 bytes of numbers, and runs 50 fibers, each of which reserves 8 MiB for its stack.
numbers = Array(Int32).new(1_000_000, 1)
done = Channel(Int32).new
50.times { |index| spawn { done.send(numbers[index]) } }
puts Array.new(50) { done.receive }.sum
