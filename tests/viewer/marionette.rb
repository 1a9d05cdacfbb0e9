require "fileutils"
require "json"
require "socket"
require "tmpdir"

# A headless Firefox, driven by its own protocol: WebDriver's commands as JSON, over a loopback socket.
class Marionette
  # Firefox is to reach nothing but the page's file.
  PREFERENCES = {
    "app.normandy.enabled" => false, "app.update.disabledForTesting" => true,
    "browser.newtabpage.enabled" => false, "browser.region.update.enabled" => false,
    "browser.region.network.url" => "", "browser.safebrowsing.malware.enabled" => false,
    "browser.safebrowsing.phishing.enabled" => false, "datareporting.healthreport.uploadEnabled" => false,
    "datareporting.policy.dataSubmissionEnabled" => false, "datareporting.usage.uploadEnabled" => false,
    "dom.push.connection.enabled" => false, "extensions.update.enabled" => false, "marionette.port" => 0,
    "media.gmp-manager.updateEnabled" => false, "network.captive-portal-service.enabled" => false,
    "network.connectivity-service.enabled" => false, "network.dns.disabled" => true, "network.trr.mode" => 5,
    "services.settings.server" => "data:,#remote-settings-dummy/v1", "toolkit.telemetry.enabled" => false,
    "toolkit.telemetry.unified" => false, "ui.prefersReducedMotion" => 1
  }.freeze
  ENVIRONMENT = { "MOZ_DISABLE_NONLOCAL_CONNECTIONS" => "1", "MOZ_CRASHREPORTER_DISABLE" => "1",
                  "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS" => "1" }.freeze
  TIMEOUT_SECONDS = 180

  def initialize
    @profile = Dir.mktmpdir("chiri-firefox")
    File.write("#{@profile}/user.js", PREFERENCES.map { "user_pref(#{_1.to_json}, #{_2.to_json});\n" }.join)
    @pid = spawn({ **ENVIRONMENT, "HOME" => @profile }, program, "--headless", "--marionette", "--no-remote",
                 "--profile", @profile, %i[out err] => File::NULL)
    @socket = TCPSocket.new("127.0.0.1", port)
    receive
    call("WebDriver:NewSession", timeouts: { script: TIMEOUT_SECONDS * 1000 })
  end

  def close
    Process.kill("TERM", @pid)
    Process.wait(@pid)
    FileUtils.rm_rf(@profile)
  end

  def call(command, **parameters)
    message = JSON.generate([0, 1, command, parameters])
    @socket.write("#{message.bytesize}:#{message}")
    _, _, error, result = receive
    raise "#{command} #{parameters}: #{error["message"]}" if error

    result && result["value"]
  end

  # Runs a function's body in the page.
  def run(script, *args) = call("WebDriver:ExecuteScript", script:, args:)

  # Runs one in the browser's own window.
  def run_outside(...)
    call("Marionette:SetContext", value: "chrome")
    run(...)
  ensure
    call("Marionette:SetContext", value: "content")
  end

  private

  def program
    ENV.fetch("PATH").split(":").product(%w[firefox-esr firefox]).map { File.join(_1) }
       .find { File.executable?(_1) } || raise("there is no firefox-esr on PATH; install it")
  end

  def port
    file = "#{@profile}/MarionetteActivePort"
    (TIMEOUT_SECONDS * 10).times { File.size?(file) ? break : sleep(0.1) }
    Integer(File.read(file))
  end

  def receive = JSON.parse(@socket.read(Integer(@socket.readline(":").chop)))
end
