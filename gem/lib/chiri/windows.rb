module Chiri
  # The `chiri record --every` that a program starts for itself.
  module Windows
    OPTIONS = %i[every keep push service tags].freeze

    class << self
      # Its arguments as Native.start takes them, or nil without `every:`. `sampling` has options by the
      # command's names.
      def command(folder, sampling, every: nil, keep: nil, push: nil, service: nil, tags: nil)
        unless every
          raise ArgumentError, "keep:, push:, service: and tags: need every: SECONDS" if keep || push || service || tags

          return
        end
        options = { **sampling, output: folder, every: seconds(every), keep:, **pushing(push, service, tags) }
        pack(["record", "--quiet", *options.flat_map { |name, value| words_for(name, value) }])
      end

      private

      def pack(words)
        raise ArgumentError, "an option contains a null byte" if words.any? { _1.include?("\0") }

        [*words, ""].pack("Z*" * (words.size + 1))
      end

      def seconds(every)
        every.is_a?(String) ? every : every.to_f
      end

      # So that `push: ENV["URL"]` may be nil in development.
      def pushing(url, service, tags)
        return {} unless url

        { push: url, service: service || File.basename(Process.argv0), tag: tags.to_h.map { _1.join("=") } }
      end

      def words_for(name, value)
        flag = "--#{name.to_s.tr("_", "-")}"
        value == true ? [flag] : Array(value || []).map { "#{flag}=#{_1}" }
      end
    end
  end
end
