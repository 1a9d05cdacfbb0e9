# Says what a reader in another process cannot find by searching, then the stack as Ruby sees it,
# and then stops itself on that very line.
require "fiddle"

def call_vm(name, type, argument)
  Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [type], Fiddle::TYPE_UINTPTR_T).call(argument)
end

def report(locations)
  locations.reverse_each { puts "#{_1.base_label} #{_1.lineno}" }
  puts
  $stdout.flush
  :STOP
end

module Shop
  class Cart
    def stop(asked) = asked && Process.kill(report(caller_locations(0)), Process.pid)

    def total(asked)
      { tea: 3, bun: 1 }.sort_by do |_, price|
        stop(asked && price == 1)
        price
      end
    end

    def self.check_out(asked) = catch(:done) { new.total(asked) }
  end
end

ids = %w[__classpath__ __tmp_classpath__ __attached__].map { call_vm("rb_intern", Fiddle::TYPE_VOIDP, _1) }
shapes = RUBY_VERSION.start_with?("3.2") ? call_vm("rb_shape_get_shape_by_id", Fiddle::TYPE_INT, 0) : 0
puts [*RUBY_VERSION.split(".").first(2), *ids, shapes, Fiddle::Handle::DEFAULT["rb_intern"]].join(" ")
round = 0
Shop::Cart.check_out((round += 1) == 100) while round < 100
