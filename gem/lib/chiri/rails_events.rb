module Chiri
  # Makes spans of Active Support's events. These wrap the methods that raise an event, for a subscriber
  # costs several times as much as the span.
  module RailsEvents
    # Puts the hook's `instrument` in the place of the owner's own. A prepended one would recurse without end
    # once another gem wrapped it by alias_method, and so would alias_method here after another's prepend.
    def self.wrap(owner, hook)
      original = owner.instance_method(:instrument)
      original = original.super_method until original.owner == owner
      owner.define_method(:instrument_without_chiri, original)
      owner.define_method(:instrument, hook.instance_method(:instrument))
    end

    # A statement, named without its literals. Rails reads each table's schema once, which is no N+1.
    module Statements
      EVENT = "sql.active_record".freeze
      SCHEMA = "SCHEMA".freeze

      def self.begin_span(payload)
        return if SCHEMA == payload[:name]

        connection = payload[:connection]
        adapter = connection.adapter_name if connection.respond_to?(:adapter_name)
        Native.begin_statement(payload[:sql], adapter, payload[:cached])
      end

      def instrument(name, payload = {}, &)
        span = Statements.begin_span(payload) if EVENT == name && Native.recording?
        instrument_without_chiri(name, payload, &)
      ensure
        Native.end_span(span) if span
      end
    end

    # A template, named by its path in the application or in a gem.
    module Views
      SUFFIXES = { layout: "", template: "", partial: "", collection: " (collection)" }.freeze

      # By event, and then by the template's file.
      NAMES = SUFFIXES.to_h do |kind, suffix|
        names = Hash.new do |known, path|
          known[path] = "#{path.to_s.delete_prefix("#{::Rails.root}/").rpartition("/gems/").last}#{suffix}"
        end
        ["render_#{kind}.action_view", names]
      end.freeze

      def instrument(name, payload = {}, &)
        names = NAMES[name] if Native.recording?
        span = Native.begin_span(nil, names[payload[:identifier]]) if names
        instrument_without_chiri(name, payload, &)
      ensure
        Native.end_span(span) if span
      end
    end
  end
  private_constant :RailsEvents
end
