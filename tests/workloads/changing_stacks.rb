# Seeded stacks that differ in a frame or two from the one before, while methods are freed and others
# take their addresses. Prints how often each stack, as its steps' names and lines, called allocate_once.
RANDOM = Random.new(16)
COUNTS = Hash.new(0)
SLOTS = 9

def go(path, rest)
  return send(rest.first, path, rest.drop(1)) if rest.any?

  COUNTS[path.join(";")] += 1
  allocate_once
end

# Each is on one line, for which HERE stands.
BODIES = [
  "go([*path, HERE], rest)",
  "[1].each { go([*path, HERE, HERE], rest) }",
  "proc { go([*path, HERE, HERE], rest) }.call",
  "binding; proc { [1].each { go([*path, HERE, HERE, HERE], rest) } }.call",
  "'x' =~ /x/; go([*path, HERE], rest)",
  "Fiber.new { go([HERE], rest) }.resume"
].freeze

# The methods that this makes all have the same code.
def define_from_block(name)
  Object.define_method(name) { |path, rest| go([*path, "#{name}:#{__LINE__}"], rest) }
end

def define(slot, number)
  name = "step#{number}"
  return define_from_block(name) unless BODIES[slot]

  body = BODIES[slot].gsub("HERE", "\"#{name}:\#{__LINE__}\"")
  lines = ["def #{name}(path, rest)", "if $first", body, "else", body, "end end"]
  Object.class_eval(lines.join("\n"), "steps.rb", number)
end

def collect
  case RANDOM.rand(6)
  when 0 then GC.compact
  when 1, 2 then GC.start(immediate_sweep: RANDOM.rand(2).zero?)
  end
  GC.start(full_mark: false) if RANDOM.rand(2).zero?
end

names = Array.new(SLOTS) { define(_1, _1 + 1) }
route = Array.new(8) { RANDOM.rand(SLOTS) }
visit = lambda do
  $first = RANDOM.rand(4).positive? # rubocop:disable Style/GlobalVars
  go([], names.values_at(*route))
end

(SLOTS + 1..SLOTS + 40).each do |number|
  6.times do
    route[RANDOM.rand(route.size)] = RANDOM.rand(SLOTS)
    visit.call
  end
  # Three cycles make a method old.
  RANDOM.rand(5).times do
    GC.start(full_mark: false)
    visit.call
  end
  slot = route.sample(random: RANDOM)
  Object.remove_method(names[slot])
  collect
  names[slot] = define(slot, number)
  visit.call
end

# Whole crowds, young and then old, so that some of the next are sure to get their addresses.
8.times do |round|
  crowd = Array.new(300) { define_from_block("step#{(1000 * (round + 1)) + _1}") }
  (round.odd? ? 4 : 0).times { GC.start(full_mark: false) }
  crowd.each_slice(30) { go([], _1) }
  crowd.each { Object.remove_method(_1) }
  GC.start(full_mark: round.odd?)
  GC.start(full_mark: false) if round > 3
end
COUNTS.each { |stack, count| puts "#{stack} #{count}" }
