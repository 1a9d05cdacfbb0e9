module Chiri
  # A row of `chiri report --json`. Values are integers, in nanoseconds, bytes or counts; a member that
  # the report lacks is nil. `lines`, `callers`, `callees` and `ruby_lines` hold rows.
  Row = Struct.new(:name, :self, :total, :calls, :recursive, :function, :module, :file, :first_line, :depth,
                   :lines, :callers, :callees, :ruby_lines, keyword_init: true) do
    def self.from_json(fields)
      values = fields.slice(*members)
      new(**values.transform_values { |value| value.is_a?(Array) ? value.map { from_json(_1) } : value })
    end

    def inspect = "#<Chiri::Row #{to_h.compact.map { |key, value| "#{key}=#{value.inspect}" }.join(" ")}>"
  end
end
