# A real application under Puma's cluster, profiled with no gem.
require_relative "support/rails_app"
require_relative "support/scenario"

class RailsAppTest < Scenario
  def setup = RailsApp.installed? || skip(RailsApp::MISSING)

  def test_stacks_reach_from_the_server_to_the_partial
    RailsApp.serve(CHIRI, "record", "--", chdir: folder) do |server|
      20.times { assert_equal 100, server.get("/posts").scan("<blockquote>").size }
    end
    assert_operator value_under(stacks, /\APuma::/, /\AActionController::/, /_post\.html\.erb|__post_html_erb/), :>, 0
  end
end
