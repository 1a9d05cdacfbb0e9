// The profile as columns, with the meanings of src/tool/model/profile.h. It never changes.
import { combine } from "./combine.js";

/** @import { Packed, Page } from "./unpack.js" */
/** @typedef {ReturnType<typeof readProfile>} Profile */
/** @typedef {{key: string, value: string}} Label */

export const KIND = { native: 0, interpreted: 1, generated: 2, kernel: 3, pseudo: 4 };
export const FUNCTION_FLAG = { unnamed: 1, plumbing: 2, allocator: 4 };
export const ROLE = { called: 1, inlined: 2, own: 4, startup: 8 };
export const METRIC_FLAG = { estimated: 1, exact: 2, countsCalls: 4 };

const NS_PER_STORED_TIME = 1000;

/**
 * Numbers the distinct pairs of key and value, and lists each set's pairs.
 * @param {Record<string, Float64Array>} columns
 * @param {string[]} strings
 */
function readLabels(columns, strings) {
  /** @type {Label[]} */
  const pairs = [];
  /** @type {Map<string, number>} */
  const ids = new Map();
  /** @type {number[][]} */
  const sets = [];
  columns["labels.rest"].forEach((rest, set) => {
    if (!columns["labels.key"][set]) {
      sets.push([]);
      return;
    }
    const key = strings[columns["labels.key"][set]];
    const value = strings[columns["labels.value"][set]];
    const id = ids.get(`${key}\0${value}`) ?? pairs.push({ key, value }) - 1;
    ids.set(`${key}\0${value}`, id);
    // What is in a span is in those around it too.
    const isReplaced = (/** @type {number} */ other) =>
      key === "span" ? other === id : pairs[other].key === key;
    sets.push([id, ...sets[rest].filter((other) => !isReplaced(other))]);
  });
  return { pairs, sets, rest: columns["labels.rest"] };
}

/**
 * @param {Record<string, Float64Array>} columns
 * @param {string[]} strings
 */
function readThreads(columns, strings) {
  const processes = Array.from(columns["process.pid"], (pid, id) => ({
    pid,
    name: strings[columns["process.name"][id]] || "Process",
  }));
  const threads = Array.from(columns["thread.tid"], (tid, id) => {
    const process = columns["thread.process"][id];
    const inherited = strings[columns["process.name"][process]];
    return { tid, process, name: strings[columns["thread.name"][id]] || inherited || "Thread" };
  });
  return { processes, threads };
}

/**
 * Adds the functions that stand for a stack of which no frame is shown, and returns their indexes.
 * @param {Record<string, Float64Array>} columns
 * @param {string[]} strings
 * @param {Page["language"]} language
 */
function addPlaceholders(columns, strings, language) {
  const first = columns["function.name"].length;
  const names = ["[hidden]", language.otherFrames, "[no stack]", "[outside own code]"].map(
    (name) => strings.push(name) - 1,
  );
  for (const name of Object.keys(columns).filter((key) => key.startsWith("function."))) {
    const longer = new Float64Array(first + names.length);
    longer.set(columns[name]);
    columns[name] = longer;
  }
  columns["function.name"].set(names, first);
  columns["function.kind"].fill(KIND.pseudo, first);
  return { hidden: first, otherFrames: first + 1, noStack: first + 2, notOwn: first + 3 };
}

/**
 * The code at the top of every file has the same name, so it gets the file's too.
 * @param {string} name
 * @param {string} file
 * @param {Page["language"]} language
 */
function shownName(name, file, language) {
  if (name !== language.fileBody || !file) return name || "[unknown]";
  const steps = file.split("/");
  return `${name} ${steps.slice(steps.at(-1) === language.folderFile ? -2 : -1).join("/")}`;
}

/** @param {Page} page */
export function readProfile(page) {
  const [after, before] = page.profiles;
  const packed = before ? combine(after, before, page.normalizes) : after;
  const { columns, strings, metrics } = packed;
  const ids = (/** @type {string} */ name) => new Int32Array(columns[name]);
  const bytes = (/** @type {string} */ name) => new Uint8Array(columns[name]);
  const texts = (/** @type {string} */ name) => Array.from(columns[name], (id) => strings[id]);
  const times = (/** @type {string} */ name) => columns[name].map((time) => time * NS_PER_STORED_TIME);
  const values = (/** @type {string} */ table) => metrics.map((_, i) => columns[`${table}.value${i}`]);
  const placeholders = addPlaceholders(columns, strings, page.language);
  const kinds = bytes("function.kind");
  const files = texts("function.file");
  return {
    version: page.version,
    categories: page.categories,
    language: page.language,
    runs: page.profiles,
    isComparison: Boolean(before),
    isNormalized: page.normalizes,
    bracketedNames: page.bracketedNames,
    hasEdgesOnly: packed.hasEdgesOnly,
    hasInterpreted: kinds.includes(KIND.interpreted),
    placeholders,
    strings,
    metrics,
    timelineMetric: packed.timelineMetric,
    callsMetric: metrics.findIndex((metric) => metric.flags & METRIC_FLAG.countsCalls),
    listings: page.listings,
    fixedFilters: page.filters,
    functions: {
      name: texts("function.name").map((name, id) => shownName(name, files[id], page.language)),
      module: texts("function.module"),
      file: files,
      line: ids("function.line"),
      kind: kinds,
      flags: bytes("function.flags"),
      role: bytes("function.role"),
    },
    frames: {
      function: ids("frame.function"),
      file: ids("frame.file"),
      line: ids("frame.line"),
      isInlined: bytes("frame.inlined"),
    },
    stacks: { parent: ids("stack.parent"), frame: ids("stack.frame"), category: bytes("stack.category") },
    samples: {
      stack: ids("sample.stack"),
      thread: ids("sample.thread"),
      labels: ids("sample.labels"),
      values: values("sample"),
      /** In a comparison: how many samples are behind each value. */
      counts: metrics.map((_, i) => columns[`sample.count${i}`]),
      /** In a comparison, the earlier run's samples and edges start here. */
      firstBefore: after.columns["sample.stack"].length,
    },
    edges: {
      caller: ids("edge.caller"),
      callee: ids("edge.callee"),
      calls: columns["edge.calls"],
      values: values("edge"),
      firstBefore: after.columns["edge.caller"].length,
    },
    /** Without stacks: what each function's total adds to its self. */
    callees: {
      function: ids("callees.function"),
      values: values("callees"),
      firstBefore: after.columns["callees.function"].length,
    },
    events: { time: times("event.time"), value: columns["event.value"], sample: ids("event.sample") },
    markers: { time: times("marker.time"), thread: ids("marker.thread"), name: texts("marker.name") },
    points: {
      time: times("point.time"),
      value: columns["point.value"],
      process: ids("point.process"),
      name: texts("point.name"),
      unit: texts("point.unit"),
    },
    /** Those that were kept, by time. The first is blank. */
    spans: {
      time: times("span.time"),
      duration: columns["span.duration"],
      thread: ids("span.thread"),
      labels: ids("span.labels"),
      name: texts("span.name"),
      depth: ids("span.depth"),
    },
    spanRepeats: { span: ids("repeat.span"), name: texts("repeat.name"), count: columns["repeat.count"] },
    labels: readLabels(columns, strings),
    ...readThreads(columns, strings),
  };
}

/**
 * @param {Profile} profile
 * @param {number} id
 */
export function threadName(profile, id) {
  const { name, tid } = profile.threads[id];
  if (!id) return profile.threads.length > 1 ? "No thread" : "All threads";
  return tid ? `${name} ${tid}` : name;
}

/**
 * A function's file and first line; "" if they are unknown.
 * @param {Profile} profile
 * @param {number} id
 */
export function placeOf({ functions }, id) {
  const line = functions.line[id];
  return functions.file[id] && line ? `${functions.file[id]}:${line}` : functions.file[id];
}

/**
 * The lines of a run's summary, as pairs of title and text.
 * @param {Packed} run
 * @returns {[string, string][]}
 */
export function overviewOf(run) {
  return Array.from(run.overview.matchAll(/^ *(\S+) +(.*)$/gm), ([, title, text]) => [title, text]);
}

/**
 * The texts of the summary's lines that have the title.
 * @param {Packed} run
 * @param {string} wanted
 */
export function linesTitled(run, wanted) {
  return overviewOf(run).flatMap(([title, text]) => (title === wanted ? [text] : []));
}
