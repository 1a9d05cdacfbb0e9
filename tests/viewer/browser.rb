require "json"

# One page in headless Chromium. Its commands are those of driver.mjs.
class Browser
  COMMANDS = %i[click choose press type back resize screenshot prefer hover click_at drag
                evaluate cpu_ms problems texts cells
                pixel].freeze

  def initialize
    @driver = IO.popen(["node", File.join(__dir__, "driver.mjs")], "r+", external_encoding: "UTF-8")
  end

  def close = @driver.close

  def open(path, fragment = "", *is_ready) = call(:open, "file://#{path}#{fragment}", *is_ready)

  COMMANDS.each { |name| define_method(name) { |*inputs| call(name, *inputs) } }

  private

  def call(*command)
    @driver.puts(JSON.generate(command))
    answer = JSON.parse(@driver.gets || raise("the browser's driver ended; has npm ci been run?"))
    raise "#{command.inspect}: #{answer["error"]}" if answer["error"]

    answer["value"]
  end
end
