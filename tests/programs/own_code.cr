# Nearly all time is spent inside the standard library, most of it for Index#count_words.
class Index
  @[NoInline]
  def count_words
    counts = Hash(String, Int32).new(0)
    300_000.times { |i| counts[(i % 1000).to_s] += 1 }
    counts.size
  end
end

class Mixer
  @[AlwaysInline]
  def step(state : UInt64, i : UInt64)
    (state &* 6364136223846793005_u64) % (i | 1) # in the inlined method
  end

  @[NoInline]
  def run
    state = 1_u64
    1_000_000_u64.times { |i| state = step(state, i) &+ 1 }
    state
  end
end

puts Index.new.count_words, Mixer.new.run
