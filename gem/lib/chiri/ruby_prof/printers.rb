require_relative "../private_file"

module RubyProf
  # Prints each thread as text. Options: min_percent, max_percent, filter_by and sort_method.
  class AbstractPrinter
    # After the first line come those that only style ruby-prof's own pages. MultiPrinter gives each printer all.
    OPTIONS = %i[min_percent max_percent filter_by sort_method path profile
                 application editor_uri expansion graph min_time nonzero print_file threshold title].freeze
    # The steps of ruby-prof's printers, which a subclass may have replaced.
    STEPS = %i[print_threads print_header print_column_headers print_methods print_footer setup_options].freeze
    private_constant :OPTIONS, :STEPS

    def self.needs_dir? = false

    def initialize(result)
      @result = result
    end

    def print(output = $stdout, options = {}, **keywords)
      @output = output
      accept(options.merge(keywords))
      @result.threads.each { print_thread(_1) }
    end

    private

    def accept(options)
      unknown = options.keys - OPTIONS
      raise ArgumentError, "chiri's #{self.class} has no option #{unknown.first.inspect}" if unknown.any?

      step = STEPS.find { respond_to?(_1, true) }
      raise NotImplementedError, "chiri's printers never call #{self.class}##{step}; override print" if step

      @options = options
    end

    def sort_method = @options[:sort_method] || usual_order
    def usual_order = :total_time
    def percent(value, thread) = thread.total_time.zero? ? 0.0 : value / thread.total_time * 100

    def chosen_methods(thread)
      range = (@options[:min_percent] || 0)..(@options[:max_percent] || Float::INFINITY)
      measure = @options[:filter_by] || usual_order
      thread.methods.select { range.cover?(percent(_1.public_send(measure), thread)) }
            .sort_by(&sort_method).reverse
    end

    def print_heading(thread, total)
      @output << <<~TEXT
        Measure Mode: #{@result.measure_mode_string}
        Thread ID: #{thread.id}
        Fiber ID: #{thread.fiber_id}
        #{total}
        Sort by: #{sort_method}

      TEXT
    end

    def times_of(measured, template)
      [measured.total_time, measured.self_time, measured.wait_time, measured.children_time]
        .map { format(template, _1) }.join
    end

    def name_of(method)
      location = "#{method.source_file}:#{method.line}" if method.source_file
      "#{method.recursive? ? "*" : " "}#{method.full_name.ljust(30)} #{location}"
    end

    def print_legend = @output << "\n* recursively called methods\n\n"
  end

  # One line a method.
  class FlatPrinter < AbstractPrinter
    private

    def usual_order = :self_time

    def print_thread(thread)
      print_heading(thread, format("Total: %.6f", thread.total_time))
      @output << " %self      total      self      wait     child     calls  #{"name".ljust(30)} location\n"
      chosen_methods(thread).each do |method|
        @output << format("%6.2f %s %8d  %s\n", percent(method.self_time, thread), times_of(method, " %9.3f"),
                          method.called, name_of(method))
      end
      print_legend
    end
  end

  # Each method between its callers and its callees.
  class GraphPrinter < AbstractPrinter
    private

    def print_thread(thread)
      print_heading(thread, "Total Time: #{thread.total_time}")
      @output << format("%8s%8s%11s%11s%11s%11s%17s     %-29s %s\n",
                        "%total", "%self", "total", "self", "wait", "child", "calls", "name", "location")
      chosen_methods(thread).each { print_method(_1, thread) }
      print_legend
    end

    def print_method(method, thread)
      @output << "#{"-" * 150}\n"
      method.call_trees.callers.sort_by(&:total_time).each { print_edge(_1, _1.parent.target) }
      shares = [method.total_time, method.self_time].map { percent(_1, thread) }
      @output << format("%7.2f%%%7.2f%%%s%17d    %s\n", *shares, times_of(method, "%11.3f"), method.called,
                        name_of(method))
      method.call_trees.callees.sort_by(&:total_time).reverse_each { print_edge(_1, _1.target) }
    end

    def print_edge(edge, other)
      calls = "#{edge.called}/#{edge.target.called}"
      @output << "#{" " * 16}#{times_of(edge, "%11.3f")}#{calls.rjust(17)}     #{other.full_name}\n"
    end
  end

  # The call tree, indented.
  class CallInfoPrinter < AbstractPrinter
    private

    def print_thread(thread)
      print_heading(thread, "Total Time: #{thread.total_time}")
      CallTreeVisitor.new(thread.call_tree).visit do |node, event|
        next unless event == :enter

        @output << format("%s%s (tt:%.2f, st:%.2f, wt:%.2f, ct:%.2f, call:%d, )\n", "  " * node.depth, node,
                          node.total_time, node.self_time, node.wait_time, node.children_time, node.called)
      end
      @output << "\n"
    end
  end

  # Callgrind's format, for KCachegrind: callgrind.out.PID in the folder `path`, and a file for each
  # further thread.
  class CallTreePrinter < AbstractPrinter
    def self.needs_dir? = true

    def print(options = {})
      raise ArgumentError, "#{self.class}#print writes files; give it path: FOLDER" unless options.is_a?(Hash)

      accept(options)
      @result.threads.each_with_index do |thread, index|
        name = ["callgrind.out", Process.pid, *(thread.fiber_id if index.positive?)].join(".")
        text = "events: #{@result.measure_mode_string}\n\n#{thread.methods.map { describe(_1) }.join}"
        Chiri::PrivateFile.write(File.join(options[:path] || ".", name), text)
      end
    end

    private

    def describe(method)
      calls = method.call_trees.callees.map do |callee|
        "#{place(callee.target, "c")}calls=#{[callee.called, 1].max} #{callee.target.line}\n" \
          "#{method.line} #{cost(callee.total_time)}\n"
      end
      "#{place(method)}#{method.line} #{cost(method.self_time)}\n#{calls.join}\n"
    end

    def place(method, prefix = "")
      file = method.source_file ? File.expand_path(method.source_file) : "ruby_runtime"
      name = "#{method.klass_name.gsub("::", "/")}::#{method.method_name}"
      name += "^" unless method.klass_flags.zero?
      "#{prefix}fl=#{file.tr("\n", " ")}\n#{prefix}fn=#{name.tr("\n", " ")}\n"
    end

    def cost(value) = (@result.measure.time? ? value * CLOCKS_PER_SEC : value).round
  end

  # chiri's own HTML report stands in for each of ruby-prof's pages.
  class GraphHtmlPrinter < AbstractPrinter
    def print(output = $stdout, options = {}, **keywords)
      accept(options.merge(keywords))
      output << @result.export(export_format)
    end

    private

    def export_format = :html
  end

  class CallStackPrinter < GraphHtmlPrinter; end
  class FlameGraphPrinter < GraphHtmlPrinter; end

  # chiri's graph for Graphviz.
  class DotPrinter < GraphHtmlPrinter
    private

    def export_format = :dot
  end

  # Several printers, into the files PATH/PROFILE.SUFFIX.
  class MultiPrinter
    KINDS = { flat: [FlatPrinter, "flat.txt"], graph: [GraphPrinter, "graph.txt"],
              graph_html: [GraphHtmlPrinter, "graph.html"], stack: [CallStackPrinter, "stack.html"],
              call_tree: [CallInfoPrinter, "call_tree.txt"], dot: [DotPrinter, "dot"],
              flame_graph: [FlameGraphPrinter, "flame_graph.html"], tree: [CallTreePrinter] }.freeze
    private_constant :KINDS

    def self.needs_dir? = true

    def initialize(result, printers = %i[flat graph_html])
      unknown = printers - KINDS.keys
      raise ArgumentError, "no printer #{unknown.first.inspect}; choose from #{KINDS.keys.join(", ")}" if unknown.any?

      @printers = KINDS.slice(*printers).values.map { |kind, suffix| [kind.new(result), suffix] }
    end

    def print(options = {})
      raise ArgumentError, "#{self.class}#print writes files; give it path: FOLDER" unless options.is_a?(Hash)

      stem = File.join(options[:path] || ".", options[:profile] || "profile")
      @printers.each do |printer, suffix|
        suffix ? Chiri::PrivateFile.open("#{stem}.#{suffix}") { printer.print(_1, options) } : printer.print(options)
      end
    end
  end
end
