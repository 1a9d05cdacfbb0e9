module Chiri
  # A private place for a profile that is only wanted in memory. It does without tmpdir, whose loading
  # would show in a running profile.
  class Scratch
    attr_reader :path

    def initialize
      parent = ENV.fetch("TMPDIR", "")
      name = "chiri-result-#{Random.urandom(8).unpack1("H*")}"
      @folder = File.expand_path(name, parent.empty? ? "/tmp" : parent)
      @path = File.join(@folder, "profile.chiri")
      @owner = Process.pid
      is_made = Dir.mkdir(@folder, 0o700)
    rescue SystemCallError => e
      raise Error, "cannot make a temporary folder: #{e.message}; set TMPDIR to one that you can write to"
    ensure
      remove if @folder && !is_made # an interrupt may land as mkdir returns
    end

    # The child of a fork leaves it to its parent.
    def remove
      return unless @owner == Process.pid

      begin
        File.delete(path) if File.exist?(path)
      ensure
        Dir.rmdir(@folder) if File.directory?(@folder) && !File.exist?(path)
      end
    end
  end
end
