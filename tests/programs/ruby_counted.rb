# Runs real libraries under a TracePoint of its own, and prints that's counts of calls as JSON.
require "erb"
require "json"
require "rdoc"

def work
  markup = "= Title\n\nSome *bold* and _slanted_ text, with +code+.\n\n* one\n* two\n\n  puts 1\n" * 20
  html = RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(markup)
  ERB.new("<% 3.times do %><%= html.size %><% end %>").result_with_hash(html:)
end

work
counts = Hash.new { |hash, owner| hash[owner] = Hash.new(0) }.compare_by_identity
trace = TracePoint.new(:call, :c_call) { counts[_1.defined_class][_1.method_id] += 1 }
def counted_work = work
trace.enable
counted_work
trace.disable

names = counts.flat_map do |owner, methods|
  prefix = owner.singleton_class? ? "#{owner.inspect[/\A#<Class:([\w:]+)>/, 1]}." : "#{owner.name}#"
  prefix.size > 1 ? methods.map { |name, count| ["#{prefix}#{name}", count] } : []
end
puts JSON.generate(names.to_h)
