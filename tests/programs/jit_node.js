// Spends 400 ms in sumRoots, and 300 ms in sortWords, much of that in V8's builtins.

/** @param {number} count */
function sumRoots(count) {
  let sum = 0;
  for (let i = 1; i < count; i++) sum += Math.sqrt(i) / (i + 7);
  return sum;
}

/** @param {number} count */
function sortWords(count) {
  const words = Array.from({ length: count }, (_, i) => String((i * 7919) % 1000));
  return words.sort((left, right) => left.localeCompare(right));
}

/**
 * @param {number} milliseconds
 * @param {(count: number) => unknown} work
 * @param {number} count
 */
function runFor(milliseconds, work, count) {
  const used = () => process.cpuUsage().user + process.cpuUsage().system;
  for (const end = used() + milliseconds * 1000; used() < end; ) work(count);
}

runFor(400, sumRoots, 300000);
runFor(300, sortWords, 3000);
