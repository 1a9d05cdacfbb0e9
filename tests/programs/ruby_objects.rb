# Makes objects in each way that the VM has. A comment gives what its line makes in one round.
Point = Struct.new(:x, :y)

class Pair
  def initialize(first)
    @first = [first] # 1 Array
  end

  %i[left right].each do |side|
    define_method(side) { Point.new(side, 0) } # 2 Point
  end
end

def returned_hash(value)
  { key: value } # 1 Hash
end

def returned_range(value)
  0..value # 1 Range
end

def literals(value)
  value += 1
  text = "literal" # 1 String
  list = [1, 2, 3] # 1 Array
  table = { 1 => 2 } # 1 Hash
  [ # 1 Array
    text,
    list,
    table,
    value
  ]
end

def in_c_methods(value)
  digits = value.to_s # 1 String
  digits.dup # 1 String
  digits + digits # 1 String
end

def in_block
  3.times do
    Object.new # 3 Object
  end
end

def round(number)
  pair = Pair.new(number) # 1 Pair
  pair.left
  pair.right
  returned_hash(number)
  returned_range(number)
  literals(number)
  in_c_methods(number)
  in_block
  -> { number } # 1 Proc
end

Integer(ARGV[0]).times { round(_1) }
