require_relative "error"

module Chiri
  # The chiri command that was built with the gem.
  module Command
    EXTENSION = "chiri/native/extension".freeze
    WRONG_CALL = 2

    class << self
      def path
        @path ||= begin
          _, extension = $LOAD_PATH.resolve_feature_path(EXTENSION)
          raise LoadError, "the chiri gem is not built for this Ruby; run gem pristine chiri" unless extension

          File.join(File.dirname(extension), "chiri")
        end
      end

      # Returns its standard output. An option reads `limit: 5`, `tree: true`, `focus: [/a/, "b"]` or
      # `label: { op: :add }`.
      def run(*words, input:, **options)
        require "open3"
        arguments = options.flat_map { |name, value| arguments_for("--#{name.to_s.tr("_", "-")}", value) }
        # Or a `chiri record` around this program would profile the command too.
        output, errors, status = Open3.capture3({ "CHIRI_RECORDING" => nil }, path, *words, *arguments,
                                                stdin_data: input, binmode: true)
        # There is no status in a program that reaps every child itself, as servers do.
        has_status = status&.pid&.positive?
        return output.force_encoding(Encoding::UTF_8) if has_status ? status.success? : !output.empty?

        raise failure(errors, status)
      end

      private

      def failure(errors, status)
        message = errors.force_encoding(Encoding::UTF_8).scrub.delete_prefix("chiri: ").strip
        kind = status&.exitstatus == WRONG_CALL ? ArgumentError : Error
        kind.new(message.empty? ? "#{path} failed: #{status}" : message)
      end

      def arguments_for(flag, value)
        case value
        when nil, false then []
        when true then [flag]
        when Array then value.flat_map { arguments_for(flag, _1) }
        when Hash then value.flat_map { |key, wanted| [flag, "#{key}=#{whole_pattern(wanted)}"] }
        else [flag, value.is_a?(Regexp) ? pattern(value) : value.to_s]
        end
      end

      def whole_pattern(value)
        value.is_a?(Regexp) ? pattern(value) : value.to_s.gsub(/[\\^$.|?*+()\[{]/) { "\\#{_1}" }
      end

      def pattern(regexp)
        anchors = { "\\A" => "^", "\\z" => "$" }
        "#{"(?i)" if regexp.casefold?}#{regexp.source.gsub(/\\./) { anchors.fetch(_1, _1) }}"
      end
    end
  end
end
