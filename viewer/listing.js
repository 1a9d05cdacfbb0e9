// A function's source lines or instructions as rows, with their costs under the present filters.
import { baseName } from "./format.js";

/** @import { Measure } from "./measure.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Listing } from "./unpack.js" */
/**
 * @typedef {object} Line
 * @property {"code" | "heading" | "warning" | "origin"} kind
 * @property {string} place A line's number, or an instruction's address.
 * @property {string} text
 * @property {string} [target]
 * @property {string} [remark]
 * @property {number} [jump] The row that it jumps to.
 */
/** @typedef {{lines: Line[], rowOfFrame: Map<number, number>}} Sheet */

/** @type {Record<string, string>} */
const WARNINGS = {
  missing:
    "The file was not found when this page was written; chiri view --source-map OLD=NEW says where it is.",
  withheld:
    "The text is left out: the file has changed, or nothing but the profile says that it is the program's source. chiri view --source-map FOLDER=FOLDER puts it in.",
  changed: "The file has changed since the profile was made, so the costs may stand beside the wrong lines.",
  newer: "The file is newer than the code that ran, so the costs may stand beside the wrong lines.",
};

/**
 * The function's frames that have a line, by file and then by line.
 * @param {Profile} profile
 * @param {number} id
 */
function framesByLine({ frames, functions, strings }, id) {
  /** @type {Map<string, Map<number, number[]>>} */
  const files = new Map();
  frames.function.forEach((owner, frame) => {
    if (owner !== id || !frames.line[frame]) return;
    const path = strings[frames.file[frame]] || functions.file[id];
    const lines = files.get(path) ?? new Map();
    files.set(path, lines.set(frames.line[frame], lines.get(frames.line[frame]) ?? []));
    lines.get(frames.line[frame]).push(frame);
  });
  return files;
}

/**
 * Without a listing, the lines still have their numbers and costs.
 * @param {Profile} profile
 * @param {number} id
 * @param {Listing | undefined} listing
 * @returns {Sheet}
 */
export function sourceSheet(profile, id, listing) {
  /** @type {Sheet} */
  const { lines, rowOfFrame } = { lines: [], rowOfFrame: new Map() };
  const isOwn = (/** @type {string} */ path) => Number(path === profile.functions.file[id]);
  for (const [path, frames] of [...framesByLine(profile, id)].sort(([a], [b]) => isOwn(b) - isOwn(a))) {
    const file = listing?.files.find((other) => profile.strings[other.path] === path);
    const warning = file
      ? WARNINGS[file.state]
      : "This page does not hold the text; chiri annotate shows it.";
    const texts = new Map(file?.lines);
    lines.push({ kind: "heading", place: "", text: path || "Unknown file" });
    if (warning) lines.push({ kind: "warning", place: "", text: warning });
    for (const number of [...new Set([...texts.keys(), ...frames.keys()])].sort((a, b) => a - b)) {
      for (const frame of frames.get(number) ?? []) rowOfFrame.set(frame, lines.length);
      lines.push({ kind: "code", place: String(number), text: texts.get(number) ?? "" });
    }
  }
  return { lines, rowOfFrame };
}

/**
 * @param {Profile} profile
 * @param {number} id
 * @param {Listing | undefined} listing
 * @returns {Sheet}
 */
export function assemblySheet({ functions, strings }, id, listing) {
  /** @type {Line[]} */
  const lines = [];
  if (listing?.hasReplacedCode) {
    lines.push({
      kind: "warning",
      place: "",
      text: "Different code has stood at these addresses; the last has all the costs.",
    });
  }
  const rows = (listing?.instructions ?? []).map(({ address, text, target, jump, delay, host, origin }) => {
    if (host) lines.push({ kind: "heading", place: "", text: `Inlined into ${functions.name[host]}` });
    if (origin) {
      const inlined =
        origin.function && origin.function !== id ? `, in ${functions.name[origin.function]}` : "";
      const remark = `${baseName(strings[origin.file])}:${origin.line}${inlined}`;
      lines.push({ kind: "origin", place: "", text: origin.text.trim(), remark });
    }
    const remark = delay && `the samples below most likely wait for this ${delay}`;
    return lines.push({ kind: "code", place: address, text, target, remark, jump }) - 1;
  });
  for (const line of lines) line.jump = rows[line.jump ?? -1];
  return {
    lines,
    rowOfFrame: new Map(listing?.places.map(([frame, instruction]) => [frame, rows[instruction]])),
  };
}

/**
 * The costs by row; one more row takes what has no place in the sheet.
 * @param {Measure} measure
 * @param {number} id
 * @param {Sheet} sheet
 * @param {boolean} isAssembly An instruction's self cost takes in what is inlined at it.
 */
export function costsOf(
  { profile, shape, weights, edges, countsCalls },
  id,
  { lines, rowOfFrame },
  isAssembly,
) {
  const { stacks, frames, samples } = profile;
  const rowOf = (/** @type {number} */ frame) => rowOfFrame.get(frame) ?? lines.length;
  const self = new Float64Array(lines.length + 1);
  const total = new Float64Array(lines.length + 1);
  const countedFor = new Int32Array(lines.length + 1).fill(-1);
  // For each stack: the last of the function's frames on it, and whether all after that is inlined.
  const nearest = new Int32Array(stacks.parent.length);
  const isInside = new Uint8Array(stacks.parent.length);
  for (let stack = 1; stack < nearest.length; stack++) {
    const isOwn = frames.function[stacks.frame[stack]] === id;
    nearest[stack] = isOwn ? stack : nearest[stacks.parent[stack]];
    isInside[stack] = isOwn ? 1 : frames.isInlined[stacks.frame[stack]] & isInside[stacks.parent[stack]];
  }
  weights.forEach((weight, sample) => {
    const leaf = samples.stack[sample];
    if (!weight || !nearest[leaf] || (countsCalls && nearest[leaf] !== leaf)) return;
    const isSelf = isAssembly ? isInside[leaf] : shape.function[shape.nodeOfStack[leaf]] === id;
    if (isSelf) self[rowOf(stacks.frame[nearest[leaf]])] += weight;
    for (let stack = nearest[leaf]; stack; stack = countsCalls ? 0 : nearest[stacks.parent[stack]]) {
      const row = rowOf(stacks.frame[stack]);
      if (countedFor[row] !== sample) total[row] += weight;
      countedFor[row] = sample;
    }
  });
  for (let edge = edges.first; edge < edges.last && !countsCalls; edge++) {
    const frame = profile.edges.caller[edge];
    if (frames.function[frame] === id && profile.edges.callee[edge] !== id)
      total[rowOf(frame)] += edges.values[edge];
  }
  return { self, total };
}
