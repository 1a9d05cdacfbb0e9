# The kernel picks the port, and Puma prints it.
bind "tcp://127.0.0.1:#{ENV.fetch("PORT", 0)}"
workers Integer(ENV.fetch("WEB_CONCURRENCY", 2))
Integer(ENV.fetch("RAILS_MAX_THREADS", 3)).then { threads _1, _1 }
rackup File.expand_path("../config.ru", __dir__)
preload_app!
