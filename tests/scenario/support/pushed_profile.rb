# One pprof profile of a push request, with its series' labels, decoded without chiri's help.
require "zlib"

class PushedProfile
  Frame = Struct.new(:name, :file, :line)
  # Frames go from the root. The labels are the series' and the sample's own.
  Sample = Struct.new(:frames, :labels, :value)

  # A protocol buffer's fields by number, each as a list of numbers or strings.
  def self.decode(bytes)
    fields = Hash.new { |hash, number| hash[number] = [] }
    position = 0
    while position < bytes.bytesize
      tag, position = varint(bytes, position)
      value, position = varint(bytes, position)
      position += (value = bytes.byteslice(position, value)).bytesize if tag & 7 == 2
      fields[tag >> 3] << value
    end
    fields
  end

  def self.varint(bytes, position)
    value = shift = 0
    while (byte = bytes.getbyte(position + (shift / 7))) > 127
      value |= (byte - 128) << shift
      shift += 7
    end
    [value | (byte << shift), position + (shift / 7) + 1]
  end

  def self.all_in(request)
    decode(request)[1].map { decode(_1) }.flat_map do |series|
      pairs = series[1].map { |pair| decode(pair).values_at(1, 2).map { _1.join.force_encoding("UTF-8") } }
      series[2].map { new(pairs, decode(_1)[1].first) }
    end
  end

  attr_reader :size

  def initialize(pairs, raw)
    @pairs = pairs
    plain = raw.start_with?("\x1f\x8b".b) ? Zlib.gunzip(raw) : raw
    @size = plain.bytesize
    @fields = decode(plain)
    @strings = @fields[6].map { _1.force_encoding("UTF-8") }
    @samples = @fields[2].map { decode(_1) }
  end

  def labels = @pairs.to_h
  def time_ns = @fields[9].sum
  def duration_ns = @fields[10].sum
  def identity = [@pairs.sort, time_ns / 1_000_000]
  def types = @fields[1].map { [labels["__name__"], *value_type(_1), *value_type(@fields[11].join)].join(":") }

  def samples_of(type)
    index = types.index(type) or return []
    @samples.map do |sample|
      frames = numbers(sample[1]).flat_map { locations.fetch(_1) }.reverse
      Sample.new(frames, labels_of(sample), numbers(sample[2]).fetch(index))
    end
  end

  # Each sample's value, with its innermost function. For large profiles, it is much quicker than samples_of.
  def leaves_of(type)
    index = types.index(type) or return []
    @samples.map { [locations.fetch(self.class.varint(_1[1].first, 0).first).first.name, numbers(_1[2]).fetch(index)] }
  end

  # Why the server would refuse it, or would store something else than was meant; or nil.
  def fault
    { "too large" => size > 4 << 20, "too many samples" => @samples.size > 16_000,
      "outside of the ingestion window" => !((time_ns / 1e9) - Time.now.to_f).between?(-3600, 600),
      "a malformed string table" => @strings.first != "" || !@strings.all?(&:valid_encoding?),
      "an id of 0" => locations.key?(0) || functions.key?(0),
      "a bad sample type" => types.empty? || types.any? { _1.split(":")[1].include?("-") },
      "allocations taken for running totals" => labels["__name__"] == "memory" && labels["__delta__"] != "false",
      "a stack cut at 1,000 frames" => @samples.any? { depth(_1) > 1000 } }.key(true) || label_fault
  end

  private

  def decode(bytes) = self.class.decode(bytes)
  def string(field) = @strings.fetch(field.sum)
  def value_type(bytes) = decode(bytes).values_at(1, 2).map { string(_1) }
  def depth(sample) = sample[1].sum { _1.is_a?(Integer) ? 1 : _1.count("\x00-\x7f") }
  def functions = @functions ||= @fields[5].map { decode(_1) }.to_h { [_1[1].sum, _1] }

  def locations
    @locations ||= @fields[4].map { decode(_1) }.to_h do |location|
      frames = location[4].map { decode(_1) }.map do |line|
        Frame.new(*functions.fetch(line[1].sum).values_at(2, 4).map { string(_1) }, line[2].sum)
      end
      [location[1].sum, frames]
    end
  end

  # A repeated number may be packed.
  def numbers(field)
    field.flat_map do |item|
      next item if item.is_a?(Integer)

      position = 0
      values = []
      values[values.size], position = self.class.varint(item, position) while position < item.bytesize
      values
    end
  end

  def labels_of(sample)
    sample[3].map { decode(_1) }.select { _1[2].any? }.to_h { [string(_1[1]), string(_1[2])] }.merge(labels)
  end

  # Each set of a sample's labels becomes a series, and is checked as one.
  def label_fault
    return "a duplicate label" if labels.size < @pairs.size
    return "no name or service" if labels.values_at("__name__", "service_name").any? { _1.to_s.empty? }

    sets = [labels, *@samples.uniq { _1[3] }.map { labels_of(_1) }]
    return "too many labels" if sets.any? { _1.size > 30 }

    bad = sets.flat_map(&:to_a).find do |name, value|
      !name.match?(/\A[a-z_.][\w.]{0,1023}\z/i) || value.bytesize > 2048 || !value.valid_encoding?
    end
    bad && "the label #{bad.first}"
  end
end
