# A stack machine that boxes every number, with its work labelled by opcode. Argument: iterations.
#
#   chiri record -m cpu,objects -- ruby examples/boxed_vm.rb
#   chiri report --by label:op --metric cpu
#   chiri report --by label:op --metric objects
require "chiri"

class I32
  attr_accessor :value
end

class F32
  attr_accessor :value
end

class Frame
  attr_accessor :pc
end

class Machine
  PROGRAM = [[:push, 7], [:add], [:push, 31], [:mul], [:dup], [:float], [:drop], [:scramble]].freeze

  def initialize
    @frame = Frame.new
    @stack = [i32(1)]
  end

  def run(iterations)
    iterations.times do
      @frame.pc = 0
      step(@frame) while @frame.pc < PROGRAM.size
    end
    Chiri.label(:op, nil)
    @stack.last.value
  end

  private

  def step(frame)
    opcode, operand = PROGRAM[frame.pc]
    Chiri.label(:op, opcode) # holds until the next one, and allocates nothing
    frame.pc += 1
    case opcode
    when :push then @stack << i32(operand)
    when :add then @stack << i32(@stack.pop.value + @stack.pop.value)
    when :mul then @stack << i32(@stack.pop.value * @stack.pop.value)
    when :scramble then @stack << i32(@stack.pop.value ^ 0x5bd1e995)
    when :float then @stack << f32(@stack.pop.value)
    when :dup then @stack << @stack.last
    when :drop then @stack.pop
    end
  end

  def i32(number)
    box = I32.new
    box.value = number & 0xffffffff
    box
  end

  def f32(number)
    box = F32.new
    box.value = number.to_f
    box
  end
end

puts Machine.new.run(Integer(ARGV.fetch(0, 1_000_000)))
