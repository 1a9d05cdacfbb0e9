# Spends its time in a method that is inlined into another.
class Grid
  @[AlwaysInline]
  def step(sum : UInt64)
    (sum &* sum &+ 1) % 1_000_003
  end

  @[NoInline]
  def walk(count : Int32)
    sum = 1_u64
    count.times { sum = step(sum) }
    sum
  end
end

puts Grid.new.walk(30_000_000 + ARGV.size)
