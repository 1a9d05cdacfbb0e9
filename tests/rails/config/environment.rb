require_relative "application"

Rails.application.initialize!
require_relative "../db/seeds" unless Post.table_exists?
