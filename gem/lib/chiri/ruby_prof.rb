raise LoadError, "ruby-prof is loaded already; require chiri/ruby_prof in its place" if defined?(RubyProf)

require_relative "../chiri"
require_relative "measure"
require_relative "ruby_prof/profile"
require_relative "ruby_prof/printers"

# So that `ruby -rchiri/ruby_prof script.rb` runs a script that asks for the real one.
$LOADED_FEATURES << "ruby-prof.rb"

# ruby-prof's interface, measured by chiri. While a profile runs, this code calls no method outside
# RubyProf and Chiri, because that call would count as the program's.
module RubyProf
  # The release of ruby-prof whose interface this is.
  VERSION = "1.4.5".freeze
  CLOCKS_PER_SEC = 1_000_000

  # Positions in Chiri::Measure::ALL.
  WALL_TIME = 0
  PROCESS_TIME = 1
  ALLOCATIONS = 2
  MEMORY = 3
  CPU_TIME = 4
  THREAD_TIME = 5

  @measure_mode = Chiri::Measure::ALL.index(Chiri::Measure.from_environment)
  @exclude_threads = []

  class << self
    attr_accessor :measure_mode, :exclude_threads

    def profile(options = {}, &block) = new_profile(options).profile(&block)
    def start = new_profile.start
    def stop = running_profile.stop
    def pause = running_profile.pause
    def resume(&block) = running_profile.resume(&block)
    def running? = @profile ? @profile.running? : false

    private

    def new_profile(options = {})
      raise "RubyProf is already running" if running?

      @profile = Profile.new({ measure_mode:, exclude_threads:, **options })
    end

    def running_profile = running? ? @profile : raise("RubyProf.start was not yet called")
  end
end
