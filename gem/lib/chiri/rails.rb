# Makes spans of a Rails application's requests, statements, views and jobs. docs/rails.md is the manual.
require_relative "../chiri" unless defined?(Chiri::Error)
require_relative "rails_events"
require_relative "request"

module Chiri
  # What is prepended to Rails. While nothing records, each is one test and `super`.
  module RailsHooks
    # Outside all middleware, whatever its order.
    module Application
      def call(env)
        request = Request.new(env) if Native.recording?
        response = super
        request ? request.respond(response) : response
      ensure
        request&.give_up unless response
      end
    end

    # Every controller's, also one without instrumentation.
    module Controller
      def dispatch(action, request, response)
        request.get_header(Request::KEY)&.reach_action("#{self.class.name}##{action}") if Native.recording?
        super
      end
    end

    # Around each route that leads to a Rack application.
    module Endpoint
      def serve(request)
        if Native.recording? && !dispatcher?
          name = (app.is_a?(Module) ? app : app.class).name || "Rack application"
          pattern = request.route_uri_pattern&.delete_suffix("(.:format)") if request.respond_to?(:route_uri_pattern)
          request.get_header(Request::KEY)&.reach_application(pattern ? "#{name} at #{pattern}" : name)
        end
        super
      end
    end

    # Whichever adapter runs it.
    module Job
      def perform_now
        return super unless Native.recording? && !(defined?(SidekiqMiddleware) && SidekiqMiddleware.named?(self))

        Native.span(:job, self.class.name) { super() }
      end
    end

    # A query of `load_async`. The thread that runs it joins the span that asked for it.
    module AsyncQuery
      def schedule!(*)
        Native.switch_span(@chiri_span = Native.switch_span(0)) if Native.recording?
        super
      end

      def execute_or_skip
        outer = Native.switch_span(@chiri_span) if @chiri_span
        super
      ensure
        Native.switch_span(outer) if outer
      end
    end

    # An action that streams runs on a thread of its own, which joins the request's span.
    module Live
      private

      def process_action(...)
        span = request.get_header(Request::KEY)&.span if Native.recording?
        outer = Native.switch_span(span) if span
        super
      ensure
        Native.switch_span(outer) if outer
      end
    end

    ::Rails::Application.prepend(Application)
    ActiveSupport.on_load(:active_job) { prepend Job }
    ActiveSupport.on_load(:after_initialize) do
      ActionController::Metal.prepend(Controller) if defined?(ActionController)
      ActionController::Live.prepend(Live) if defined?(ActionController)
      ActionDispatch::Routing::Mapper::Constraints.prepend(Endpoint)
      require_relative "sidekiq" if defined?(::Sidekiq.configure_server)
    end
    unless ENV["CHIRI_SPANS"] == "requests"
      RailsEvents.wrap(ActiveSupport::Notifications.singleton_class, RailsEvents::Views)
      RailsEvents.wrap(ActiveSupport::Notifications::Instrumenter, RailsEvents::Statements)
      ActiveSupport.on_load(:active_record) do
        next unless defined?(ActiveRecord::FutureResult::EventBuffer)

        ActiveRecord::FutureResult.prepend(AsyncQuery)
        RailsEvents.wrap(ActiveRecord::FutureResult::EventBuffer, RailsEvents::Statements)
      end
    end
  end
  private_constant :RailsHooks
end
