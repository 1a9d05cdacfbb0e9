Gem::Specification.new do |spec|
  spec.name = "chiri"
  spec.version = File.read(File.join(__dir__, "CMakeLists.txt"))[/project\(chiri VERSION (\S+)/, 1]
  spec.summary = "A Linux profiler for Ruby, Python, native code and JIT code"
  spec.description = "Profiles CPU time, waits, memory and exact calls, with Ruby and native frames in one " \
                     "stack: for a block, a Rails request, a running server, or always on. Includes the chiri command."
  spec.authors = ["The chiri authors"]
  spec.license = "MIT"
  spec.required_ruby_version = ">= 3.1"
  spec.requirements = ["Linux with glibc 2.35", "a C compiler, CMake and the libraries in docs/install.md"]

  patterns = %w[{CMakeLists.txt,LICENSE,README.md} {cmake,include,src}/**/* viewer/*.{js,css} docs/*.md
                gem/exe/* gem/ext/chiri/*.{c,h,rb} gem/lib/**/*.rb gem/sig/**/*.rbs]
  spec.files = Dir.glob(patterns, base: __dir__).select { File.file?(File.join(__dir__, _1)) }
  spec.require_paths = ["gem/lib"]
  spec.bindir = "gem/exe"
  spec.executables = ["chiri"]
  spec.extensions = ["gem/ext/chiri/extconf.rb"]
end
