module Chiri
  # Makes spans of Active Support's events. A subscriber slows every query, so there is none while
  # nothing records.
  module RailsEvents
    # Active Support calls `start` and `finish` in nested pairs. The subclasses say what they do.
    class Subscriber
      def start(_event, _id, payload) = stack.push(enter(payload))
      def finish(_event, _id, _payload) = leave(stack.pop || 0)

      private

      def leave(span) = Native.end_span(span)
      def stack = Thread.current[:chiri_events] ||= []
    end

    # A statement, named without its literals. Rails reads each table's schema once, which is no N+1.
    class Statement < Subscriber
      def enter(payload)
        return 0 if payload[:name] == "SCHEMA"

        connection = payload[:connection]
        adapter = connection.adapter_name if connection.respond_to?(:adapter_name)
        Native.begin_statement(payload[:sql], adapter, payload[:cached])
      end
    end

    # A template, named by its path in the application or in a gem.
    class View < Subscriber
      def initialize(suffix)
        super()
        @names = Hash.new do |names, path|
          names[path] = "#{path.to_s.delete_prefix("#{::Rails.root}/").rpartition("/gems/").last}#{suffix}"
        end
      end

      def enter(payload) = Native.begin_span(nil, @names[payload[:identifier]])
    end

    # An action that streams runs on a thread of its own, which joins the request's span.
    class Action < Subscriber
      def enter(payload)
        outer = Native.switch_span(0)
        Native.switch_span(outer.nonzero? || payload[:headers]&.[](Request::KEY)&.span || 0)
        outer
      end

      def leave(outer) = outer.zero? && Native.switch_span(0)
    end

    SUBSCRIBERS = {
      "sql.active_record" => Statement.new,
      "process_action.action_controller" => Action.new,
      "render_collection.action_view" => View.new(" (collection)"),
      **%w[layout template partial].to_h { ["render_#{_1}.action_view", View.new("")] }
    }.freeze

    @lock = Mutex.new
    @subscriptions = []
    @is_subscribed = false

    class << self
      # Subscribes if a profile has started, or the reverse. Returns whether one is running.
      def follow
        is_recording = Native.recording?
        change unless is_recording == @is_subscribed
        is_recording
      end

      private

      def change
        @lock.synchronize do
          next if Native.recording? == @is_subscribed

          @subscriptions.each { ActiveSupport::Notifications.unsubscribe(_1) }
          @subscriptions = @is_subscribed ? [] : SUBSCRIBERS.map { ActiveSupport::Notifications.subscribe(_1, _2) }
          @is_subscribed = !@is_subscribed
        end
      rescue ThreadError
        nil # In a trap handler. The next request or job does it.
      end
    end
  end
  private_constant :RailsEvents
end
