ENV["BUNDLE_GEMFILE"] ||= File.expand_path("../Gemfile", __dir__)
require "bundler/setup"
require "rails"
%w[active_record action_controller action_view active_job].each { require "#{_1}/railtie" }
Bundler.require

# A blog, set up as in production. Its database and its log are in the working directory.
module Blog
  class Application < Rails::Application
    config.load_defaults 8.1
    config.root = File.expand_path("..", __dir__)
    config.eager_load = true
    config.enable_reloading = false
    config.secret_key_base = "0" * 64
    config.log_level = :info
    config.log_tags = [:request_id]
    config.logger = ActiveSupport::TaggedLogging.logger(File.expand_path("rails.log"))
    [Rack::ContentLength, Rack::ContentType, Rack::ShowStatus].each { config.middleware.use _1 }
    %w[Session Tenant Trace Audit].each { config.middleware.use Rack::Runtime, _1 }
    config.cache_store = :memory_store
    config.active_job.queue_adapter = :sidekiq
  end
end
