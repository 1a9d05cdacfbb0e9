require_relative "model"

module RubyProf
  # Turns the rows of `chiri report --tree --by thread` into ruby-prof's threads, one for each fiber.
  class Reader
    OWN_FRAME = /\A(?:block (?:\(.*\) )?in )?(?:Chiri|RubyProf)(?:::|[.#])/
    # A block's time belongs to the method that yields to it, so these carry the program's.
    YIELDING_FRAME = /[.#](?:profile|resume|label)\z/
    BLOCK_PREFIX = /\A(?:(?:block|rescue|ensure) (?:\(.*\) )?in )+/

    def initialize(measure, excluded_methods, merges:)
      @measure = measure
      @excluded_methods = excluded_methods.to_h { [_1, true] }
      @merges = merges
    end

    # `ids` has the object ids of threads by their kernel ids, with the profiling thread first.
    def threads(result, ids)
      threads = {}
      fibers_of(result, ids.keys.first).each_with_index do |(tid, rows), index|
        id = ids.fetch(tid, tid)
        thread = threads[@merges ? method_of(rows.first) : index] ||= Thread.new(id, index + 1)
        add_rows(thread, rows)
      end
      threads.each_value(&:add_up).values
    end

    private

    def own?(row) = OWN_FRAME.match?(row.name)
    def method_of(row) = row.name.sub(BLOCK_PREFIX, "")

    def fibers_of(result, first_tid)
      rows = result.rows(tree: true, by: :thread, frames: :ruby, metric: @measure.metric)
      fibers = rows.slice_before { _1.depth.zero? }.flat_map do |thread, *frames|
        tid = thread.name[/(\d+)\)\z/, 1].to_i
        frames.slice_before { _1.depth == 1 }.map { [tid, from_profiling_method(_1)] }
      end
      fibers.partition { |tid, frames| tid == first_tid && frames.any? { own?(_1) } }.flatten(1)
    end

    # ruby-prof's tree begins at the method that started it, and chiri's at the bottom of the stack.
    def from_profiling_method(rows)
      return rows unless rows.any? { own?(_1) }

      widths = rows.map(&:depth).tally
      rows.drop(rows.each_cons(2).take_while do |row, child|
        row.self.zero? && row.calls.to_i.zero? && widths[child.depth] == 1 && !own?(child)
      end.size)
    end

    # The cost of a frame that ruby-prof would not show goes to its caller.
    def add_rows(thread, rows)
      root = rows.first
      nodes = { root.depth => thread.enter(method_of(root), root) }
      nodes[root.depth].measurement.add(0, value_of(root), 1)
      rows.drop(1).each do |row|
        parent = nodes[row.depth - 1]
        is_hidden = own?(row) || BLOCK_PREFIX.match?(row.name) || @excluded_methods[row.name]
        nodes[row.depth] = is_hidden ? parent : parent.child(thread.method_info(row.name, row))
        nodes[row.depth].measurement.add(0, value_of(row), is_hidden ? 0 : row.calls.to_i)
      end
    end

    def value_of(row)
      return 0.0 if own?(row) && !YIELDING_FRAME.match?(row.name)

      @measure.time? ? row.self / 1e9 : row.self.to_f
    end
  end
end
