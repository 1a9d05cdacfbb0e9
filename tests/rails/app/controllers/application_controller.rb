class ApplicationController < ActionController::Base
  # What a real application and its gems wrap around each action. Stacks get their depth from these.
  around_action { |_, action| I18n.with_locale(:en, &action) }
  around_action { |_, action| Time.use_zone("Europe/Berlin", &action) }
  around_action { |_, action| logger.tagged("guest", &action) }
  around_action { |_, action| Rails.error.record(&action) }
  around_action { |_, action| ActiveRecord::Base.connected_to(role: :writing, &action) }
  around_action { |_, action| ActiveRecord::Base.with_connection { action.call } }
  around_action { |_, action| ActiveSupport::Notifications.instrument("action.blog") { action.call } }
  around_action { |_, action| ActiveSupport::ExecutionContext.set(visitor: "guest", &action) }
end
