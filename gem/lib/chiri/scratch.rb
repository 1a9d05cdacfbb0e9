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
      Dir.mkdir(@folder, 0o700)
    rescue SystemCallError => e
      raise Error, "cannot make a temporary folder: #{e.message}; set TMPDIR to one that you can write to"
    end

    def remove
      File.delete(path) if File.exist?(path)
      Dir.rmdir(@folder)
    end
  end
end
