# Leaves methods in every way that Ruby has, 10 times each. After each, `landed` is called from the
# method that the control came back to.
def landed = nil
def raiser = [1].each { raise "out" if _1 }
def thrower = [1].each { throw :out if _1 }
def yielder = [1].each { yield _1 }

def by_raise
  raiser
rescue RuntimeError
  landed
end

def by_error_in_c
  [1].map { Integer("x") }
rescue ArgumentError
  landed
end

def by_throw
  catch(:out) { thrower }
  landed
end

def by_break
  yielder { break if _1 }
  landed
end

def by_fiber
  fiber = Fiber.new { yielder { Fiber.yield } && landed }
  fiber.resume
  landed
  fiber.resume
end

def by_thread
  Thread.new { landed }.join
  landed
end

def by_fork
  Process.wait(fork { exit!(!landed) })
  landed
end

Object.define_method(:by_defined_method) do
  yielder { next }
  landed
end

10.times do
  %i[by_raise by_error_in_c by_throw by_break by_fiber by_thread by_fork by_defined_method].each { send(_1) }
  GC.compact
end
