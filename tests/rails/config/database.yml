production:
  adapter: sqlite3
  database: <%= File.expand_path("blog.sqlite3") %>
  max_connections: 16
  timeout: 30000
