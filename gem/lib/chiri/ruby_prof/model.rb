module RubyProf
  # Seconds, objects or bytes. Time spent waiting for other threads is part of `self_time`.
  class Measurement
    attr_reader :total_time, :self_time, :called

    def initialize
      @total_time = @self_time = 0.0
      @called = 0
    end

    def add(total_time, self_time, called)
      @total_time += total_time
      @self_time += self_time
      @called += called
    end

    def wait_time = 0.0
    def children_time = [total_time - self_time, 0.0].max
    def to_s = "c: #{called}, tt: #{total_time}, st: #{self_time}"
  end

  # What has a measurement answers for it.
  module Measured
    def measurement = @measurement ||= Measurement.new
    def called = measurement.called
    def total_time = measurement.total_time
    def self_time = measurement.self_time
    def wait_time = measurement.wait_time
    def children_time = measurement.children_time
    def inspect = "#<#{self.class} #{self}>"
  end

  # A method in one thread.
  class MethodInfo
    include Comparable
    include Measured

    OWNER_KINDS = { 2 => "Class", 4 => "Module" }.freeze
    private_constant :OWNER_KINDS

    attr_reader :klass_name, :method_name, :klass_flags, :source_file, :line, :call_trees

    def initialize(name, source_file, line)
      klass_name, separator, method_name = name.scrub.match(/\A([^<][^#.]*)([#.])(.+)\z/m)&.captures
      @klass_name = klass_name || "[global]"
      @method_name = (method_name || name.scrub.sub("<main>", "[no method]")).to_sym
      @klass_flags = separator == "." ? OWNER_KINDS.key(kind_of_owner) : 0
      @source_file = source_file
      @line = line || 0
      @call_trees = CallTrees.new
    end

    def full_name
      kind = OWNER_KINDS[klass_flags]
      "#{kind ? "<#{kind}::#{klass_name}>" : klass_name}##{method_name}"
    end

    def recursive? = call_trees.call_trees.any?(&:recursive?)
    def <=>(other) = other.is_a?(MethodInfo) ? rank <=> other.rank : nil
    def to_s = "#{full_name} (#{measurement}, wt: #{wait_time}, ct: #{children_time})"

    protected

    def rank = [total_time, -call_trees.min_depth, full_name]

    private

    def kind_of_owner
      Object.const_get(klass_name).is_a?(Class) ? "Class" : "Module"
    rescue NameError, TypeError
      "Class"
    end
  end

  # The calls of a method along one path.
  class CallTree
    include Measured

    attr_reader :target, :parent, :depth
    attr_writer :recursive

    def initialize(target, parent)
      @target = target
      @parent = parent
      @depth = parent ? parent.depth + 1 : 0
      @children = {}.compare_by_identity
      @recursive = false
    end

    def child(method) = @children[method] ||= method.call_trees.add(CallTree.new(method, self))
    def children = @children.values
    # Whether the same method is above it.
    def recursive? = @recursive
    def source_file = (parent || self).target.source_file
    def line = (parent || self).target.line
    def to_s = target.full_name
  end

  # All the paths of one method.
  class CallTrees
    attr_reader :call_trees

    def initialize
      @call_trees = []
    end

    def add(call_tree) = call_trees.push(call_tree).last
    def min_depth = call_trees.map(&:depth).min
    def callers = sum_by(call_trees.select(&:parent)) { _1.parent.target }
    def callees = sum_by(call_trees.flat_map(&:children), &:target)

    private

    def sum_by(nodes)
      nodes.each_with_object({}.compare_by_identity) do |node, sums|
        sum = sums[yield node] ||= CallTree.new(node.target, node.parent)
        sum.measurement.add(node.total_time, node.self_time, node.called)
      end.values
    end
  end

  # Yields each node with :enter, then its children, then the node with :exit.
  class CallTreeVisitor
    def initialize(call_tree)
      @call_tree = call_tree
    end

    def visit
      pending = [[@call_tree, :enter]]
      until pending.empty?
        node, event = pending.pop
        yield node, event
        pending.push([node, :exit], *node.children.reverse.map { [_1, :enter] }) if event == :enter
      end
    end
  end

  # One fiber of one thread.
  class Thread
    attr_reader :id, :fiber_id, :call_tree

    def initialize(id, fiber_id)
      @id = id
      @fiber_id = fiber_id
      @methods = {}
    end

    def methods = @methods.values
    def total_time = call_tree.total_time
    def wait_time = 0.0
    def inspect = "#<RubyProf::Thread #{id}, fiber #{fiber_id}>"

    # The rest is for Reader.

    def method_info(name, row) = @methods[[name, row.file]] ||= MethodInfo.new(name, row.file, row.first_line)

    def enter(name, row)
      method = method_info(name, row)
      @call_tree ||= method.call_trees.add(CallTree.new(method, nil))
      call_tree
    end

    # A method's total counts a recursion once.
    def add_up
      open_calls = Hash.new(0).compare_by_identity
      CallTreeVisitor.new(call_tree).visit do |node, event|
        open_calls[node.target] += event == :enter ? 1 : -1
        next if event == :enter

        node.recursive = open_calls[node.target].positive?
        node.measurement.add(node.self_time + node.children.sum(&:total_time), 0, 0)
        node.target.measurement.add(node.recursive? ? 0 : node.total_time, node.self_time, node.called)
      end
    end
  end
end
