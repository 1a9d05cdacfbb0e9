# A whole emulated machine, with Debian 13 in memory and no network. It is driven through its console.
# Its clock counts instructions, so that a busy host changes nothing inside it. It has one processor,
# since with that clock each of several would stand still while another ran.
require "io/wait"
require_relative "../scenario/support/scenario"

class Machine
  FOLDER = File.expand_path(ENV.fetch("CHIRI_SYSTEM", "system"), BUILD)
  PACKAGES = %w[busybox dash =util-linux libcap-ng0 ruby libstdc++6 libdw1t64 libjansson4 libedit2 libbpf1 libzstd1
                libncursesw6].freeze
  LEFT_OUT = %w[boot usr/lib/modules usr/share/doc usr/share/man usr/share/locale usr/lib/*/gconv].freeze
  ARCHIVER = %w[cpio --create --null --quiet --format newc].freeze
  HARDWARE = %w[-m 2G -icount shift=2 -nic none -nodefaults -display none -no-reboot -serial stdio].freeze
  LONGEST_SECONDS = 900

  # `kernel` is the Debian release that has it. `flags` are for compiling its programs.
  Kind = Struct.new(:architecture, :kernel, :processor, :flags) do
    def arm? = architecture == "arm64"
    def bpf? = kernel != "bullseye"
    def emulator = arm? ? %w[qemu-system-aarch64 -M virt] : %w[qemu-system-x86_64]
    def console = arm? ? "ttyAMA0" : "ttyS0"
    def compiler(name) = "#{arm? ? "aarch64" : "x86_64"}-linux-gnu-#{name}"
    def build = arm? ? File.join(BUILD, "aarch64") : BUILD
    def libraries = arm? ? File.join(build, "root/usr/lib/aarch64-linux-gnu") : "/usr/lib/x86_64-linux-gnu"
  end

  KINDS = {
    "aarch64" => Kind.new("arm64", "trixie", "neoverse-n1", []),
    "pointer-authentication" => Kind.new("arm64", "trixie", "max,pauth-impdef=on", %w[-mbranch-protection=standard]),
    "oldest-kernel" => Kind.new("amd64", "bullseye", "max", [])
  }.freeze

  attr_reader :kind

  # `folders` are copied into it, to the paths that they have here.
  def initialize(kind, folders)
    @kind = kind
    Dir.mktmpdir("chiri-machine") do |scratch|
      boot(File.join(scratch, "image").tap { pack(_1, scratch, folders) })
    end
  end

  # Runs a shell script as root.
  def run(script)
    @console.puts [script].pack("m0")
    _, status, out, err = answer.chomp.split(/ /, -1)
    Run.new(*[out, err].map { _1.unpack1("m").force_encoding("UTF-8") }, Integer(status))
  end

  def close
    Process.kill("KILL", @console.pid)
    @console.close
  end

  private

  def fetch(name, release, *packages)
    File.join(FOLDER, name).tap do |folder|
      system(File.join(ROOT, "scripts/debian-fetch"), folder, release, kind.architecture, *packages, exception: true)
    end
  end

  def kernel
    flavour = "cloud-#{kind.architecture}"
    pattern = "=?and(?name(^linux-image-[0-9].*-#{flavour}$),?reverse-depends(?exact-name(linux-image-#{flavour})))"
    Dir["#{fetch("kernel-#{kind.kernel}-#{kind.architecture}", kind.kernel, pattern)}/boot/vmlinuz-*"].first
  end

  # chiri, and those of its libraries that have other names in Debian 13.
  def stage(folder, root)
    FileUtils.mkdir_p("#{folder}/chiri/libraries")
    FileUtils.cp(Dir["#{kind.build}/{chiri,libchiri*.so*}"], "#{folder}/chiri")
    renamed = Dir["#{kind.libraries}/lib{capstone,Zy}*.so.*"].reject do
      Dir["#{root}/usr/lib/*/#{File.basename(_1)}"].any?
    end
    FileUtils.cp(renamed, "#{folder}/chiri/libraries")
    FileUtils.cp(File.join(__dir__, "init"), folder)
    %w[bin lib lib64].each { File.symlink("usr/#{_1}", "#{folder}/#{_1}") }
  end

  # The kernel unpacks one archive after another.
  def pack(image, scratch, folders)
    root = fetch("root-#{kind.architecture}", "trixie", *PACKAGES)
    stage(staged = File.join(scratch, "staged"), root)
    folders.each do |folder|
      FileUtils.mkdir_p(File.dirname(staged + folder))
      FileUtils.cp_r(folder, File.dirname(staged + folder))
    end
    pruning = LEFT_OUT.flat_map { ["-path", "./#{_1}", "-prune", "-o"] }
    [root, *Dir["#{FOLDER}/yjit"].select { kind.arm? }, staged].each do |folder|
      listing = ["find", ".", *pruning, "-print0", { chdir: folder }]
      statuses = Open3.pipeline(listing, [*ARCHIVER, { chdir: folder }], out: [image, "a"])
      raise "cannot pack #{folder}" unless statuses.all?(&:success?)
    end
  end

  def boot(image)
    arguments = "console=#{kind.console} quiet loglevel=3 panic=-1 cryptomgr.notests"
    @console = IO.popen(["setpriv", "--pdeathsig", "KILL", *kind.emulator, "-cpu", kind.processor, *HARDWARE,
                         "-kernel", kernel, "-initrd", image, "-append", arguments], "r+b")
    answer
  end

  def answer
    messages = []
    while @console.wait_readable(LONGEST_SECONDS) && (line = @console.gets)
      return line[/@@ .*/].chomp("\r") if line.include?("@@ ")

      messages << line
    end
    raise "the machine does not answer:\n#{messages.join}"
  end
end
