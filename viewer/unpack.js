// Reads what src/tool/views/html*.c write: base64 of a gzip stream, which holds a JSON text,
// a NUL, and the columns that the JSON lists, as signed LEB128 numbers.

/**
 * @typedef {{name: string, unit: string, flags: number, isMemory: boolean, countUnit: number}} Metric
 *   In a comparison, one sample adds `countUnit` to the metric's column of counts; 0 if it is exact.
 * @typedef {{name: string, text: string, unit: string, number: number}} Fact
 * @typedef {{name: number, count: number, total: number, p50: number, p95: number, max: number}} SpanRow
 * @typedef {{outer: number, name: number, runs: string, lines: string[]}} SpanRepeat
 *
 * @typedef {object} Instruction
 * @property {string} address
 * @property {string} text
 * @property {string} [target] The name of what it calls, jumps to or reads.
 * @property {number} [jump] The instruction that it jumps to.
 * @property {string} [delay] What it is, if the next one's samples most likely belong to it.
 * @property {number} [host] The function into which the code from here on was inlined.
 * @property {{function: number, file: number, line: number, text: string}} [origin] From here on.
 *
 * @typedef {object} Listing
 * @property {{path: number, state: string, lines: [number, string][]}[]} files
 * @property {Instruction[]} instructions
 * @property {[frame: number, instruction: number][]} places
 * @property {boolean} hasReplacedCode
 *
 * @typedef {object} Packed One profile, as the page stores it.
 * @property {string} title
 * @property {string[]} strings
 * @property {Metric[]} metrics
 * @property {number} timelineMetric
 * @property {boolean} hasEdgesOnly
 * @property {Fact[]} facts
 * @property {SpanRow[]} spanRows
 * @property {SpanRepeat[]} spanRepeats
 * @property {string} overview The lines of the summary, each after its title.
 * @property {[name: string, count: number, isDelta: boolean][]} layout
 * @property {Record<string, Float64Array>} columns
 *
 * @typedef {object} Page
 * @property {string} version
 * @property {string[]} categories
 * @property {Record<"name" | "keyword" | "otherFrames" | "builtIn" | "fileBody" | "folderFile", string>} language
 *   Of interpreted frames.
 * @property {Record<string, string>} start The first state, in the words of the URL.
 * @property {string[]} filters Those that were applied before the page was written.
 * @property {Record<number, Listing>} listings By function.
 * @property {string} bracketedNames A regular expression for names such as [kernel].
 * @property {boolean} normalizes The earlier profile is to be scaled to the later one's totals.
 * @property {Packed[]} profiles One; or two to compare, the later one first.
 */

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new DecompressionStream("gzip");
  const writer = stream.writable.getWriter();
  const [buffer] = await Promise.all([
    new Response(stream.readable).arrayBuffer(),
    writer.write(bytes),
    writer.close(),
  ]);
  return new Uint8Array(buffer);
}

/**
 * Fills `column`, and returns the offset that follows it.
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {Float64Array} column
 * @param {boolean} isDelta
 */
function readColumn(bytes, offset, column, isDelta) {
  let previous = 0;
  for (let i = 0; i < column.length; i++) {
    // Multiplying, since shifts keep only 32 bits.
    let value = 0;
    let scale = 1;
    let byte;
    do {
      byte = bytes[offset++];
      value += (byte & 0x7f) * scale;
      scale *= 128;
    } while (byte & 0x80);
    if (byte & 0x40) value -= scale;
    previous = isDelta ? previous + value : value;
    column[i] = previous;
  }
  return offset;
}

/**
 * @param {string} base64
 * @returns {Promise<Page>}
 */
export async function unpack(base64) {
  const bytes = await inflate(base64);
  let offset = bytes.indexOf(0);
  /** @type {Page} */
  const page = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset++)));
  for (const packed of page.profiles) {
    packed.columns = {};
    for (const [name, count, isDelta] of packed.layout) {
      packed.columns[name] = new Float64Array(count);
      offset = readColumn(bytes, offset, packed.columns[name], isDelta);
    }
  }
  return page;
}
