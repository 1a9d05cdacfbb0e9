# The rules of docs/architecture.md that a compiler does not check.
require "tsort"
require_relative "support/scenario"

class StructureTest < Scenario
  # A folder may include those before it in its own group, and common. Of bpf, the tool has only the format.
  LAYERS = {
    "common" => %w[base spool unwind jit weave wall ruby python],
    "agent" => %w[runtime guest cpu wall jit heap calls ruby python api compat],
    "tool" => %w[util model symbols disasm process store formats decode sources analysis views push cli]
  }.freeze

  def lists = File.join(ROOT, "tests/agent_symbols")

  def test_folders_include_only_those_above_them
    assert_operator includes.size, :>, 100
    wrong = includes.flat_map do |source, headers|
      headers.reject { may_include?(source, _1) }.map { "#{source} includes #{_1}" }
    end
    assert_empty wrong
  end

  def test_modules_have_an_order_inside_their_folders
    assert_empty(cycles { _1.sub(/\.[ch]\z/, "") })
  end

  def test_subfolders_have_an_order_too
    assert_empty(cycles { _1.count("/") > 2 ? File.dirname(_1) : _1.sub(/\.[ch]\z/, "") })
  end

  # Outside its folders it has only its rows: ids, entries of tables, and the includes that those need.
  def test_only_its_folders_and_rows_know_of_python
    row = %r{[A-Z]_PYTHON\b|^#include "\S+/python/|ruby,? python,? native}
    files = Dir.glob("{src,viewer,include}/**/*.{c,h,js}", base: ROOT).grep_v(%r{/python/|model/language\.c})
    assert_operator files.size, :>, 100
    mentions = files.flat_map do |file|
      File.readlines(File.join(ROOT, file)).grep(/(?i:python)|Py[A-Z_]/).grep_v(row).map { "#{file}: #{_1.strip}" }
    end
    assert_empty mentions
  end

  def test_the_architecture_lists_the_folders_as_they_are
    page = File.read(File.join(ROOT, "docs/architecture.md"))
    LAYERS.each do |group, layers|
      assert_equal layers, page[%r{^\| `src/#{group}` \|(.*)}, 1].scan(/`(\w+)`/).flatten
      assert_equal layers.sort, Dir.children(File.join(ROOT, "src", group)).sort
    end
  end

  def test_the_manuals_links_lead_somewhere
    pages = Dir[File.join(ROOT, "{.,docs}/*.md")]
    links = pages.flat_map { |page| File.read(page).scan(/\]\((?!https?:)([^)]+)\)/).map { [page, *_1] } }
    assert_operator links.size, :>, 50
    assert_empty(links.reject { |page, link| leads_somewhere?(page, *link.split("#")) })
  end

  def leads_somewhere?(page, file, anchor = nil)
    target = file.empty? ? page : File.expand_path(file, File.dirname(page))
    return File.exist?(target) unless anchor

    headings = File.read(target).scan(/^#+ (.*)/).flatten
    headings.any? { _1.downcase.gsub(/[^\w -]/, "").tr(" ", "-") == anchor }
  end

  # On a software clock it freezes Linux 6.16 and 6.17.
  def test_no_perf_event_is_refreshed
    files = Dir[File.join(ROOT, "src/**/*.[ch]")]
    assert_empty(files.select { File.read(_1).gsub(%r{/\*.*?\*/}m, "").include?("PERF_EVENT_IOC_REFRESH") })
  end

  def test_the_agent_needs_only_libc
    agents.each do |agent|
      needed = execute!("readelf", "-d", agent).out.scan(/NEEDED.*\[(.*)\]/).flatten
      assert_empty needed.grep_v(/\A(libc\.so|ld-linux)/), agent
    end
  end

  def test_the_agents_link_order_names_only_functions_that_it_has
    source = Dir[File.join(ROOT, "src/{agent,common}/**/*.[ch]")].map { File.read(_1) }.join
    names = File.readlines(File.join(ROOT, "cmake/agent-order.txt")).grep_v(/\A#/).join.split
    assert_empty names - source.scan(/\b(\w+)\(/).flatten
  end

  def test_the_agent_imports_only_what_was_reviewed
    agents.each { assert_empty symbols(_1, "--undefined-only") - listed("imports.txt"), _1 }
  end

  def test_the_agent_exports_only_its_api_and_wrappers
    agents.each { assert_empty symbols(_1, "--defined-only").grep_v(/\Achiri_/) - listed("exports.txt"), _1 }
  end

  def test_the_agent_is_bound_at_once_and_has_no_dynamic_thread_storage
    agents.each do |agent|
      assert_match(/BIND_NOW/, execute!("readelf", "-d", agent).out)
      refute_match(/DTPMOD|TLSDESC/, execute!("readelf", "-r", agent).out)
    end
  end

  private

  def includes
    @includes ||= Dir.glob("*/**/*.{c,h}", base: File.join(ROOT, "src")).to_h do |source|
      text = File.read(File.join(ROOT, "src", source))
      [source, text.scan(%r{^#include "((?:common|agent|tool|bpf|\.\.)/.*)"}).flatten]
    end
  end

  # The block gives the part that a file belongs to.
  def cycles(&part)
    uses = includes.group_by { |source, _| part.call(source) }.transform_values { _1.flat_map(&:last).map(&part) }
    TSort.strongly_connected_components(uses.method(:each_key), ->(name, &each) { uses.fetch(name).each(&each) })
         .reject(&:one?)
  end

  def may_include?(source, header)
    group, layer = source.split("/")
    other_group, other_layer = header.split("/")
    return %w[bpf common].include?(other_group) if group == "bpf"
    return other_group == "common" || [group, header] == %w[tool bpf/copy.h] if group != other_group

    LAYERS.fetch(group).index(other_layer) <= LAYERS.fetch(group).index(layer)
  end

  def agents = Dir[File.join(BUILD, "libchiri{,-lean}.so*")].map { File.realpath(_1) }.uniq.tap { refute_empty _1 }
  def listed(name) = File.read(File.join(lists, name)).gsub(/#.*/, "").split

  def symbols(library, which)
    execute!("nm", "--dynamic", "--extern-only", which, library).out.lines.map { _1.split.last.sub(/@.*/, "") }
  end
end
