// Drives one page in headless Chromium for browser.rb. Each line of standard input is a JSON array
// of a command and its arguments; each line of standard output is {"value"} or {"error"}.
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const TIMEOUT_MS = 180_000;
const VIEWPORT = { width: 1376, height: 800 };
const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const folders = process.env.PATH.split(delimiter);
const executablePath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(
  isExecutable,
);
if (!executablePath) throw new Error("there is no chromium on PATH; install it");
const browser = await chromium.launch({ executablePath, args: FLAGS });
const page = await browser.newPage({ viewport: VIEWPORT, reducedMotion: "reduce" });
page.setDefaultTimeout(TIMEOUT_MS);

const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });

const problems = [];
let opened = "";
page.on("pageerror", (error) => problems.push(error.stack || error.message));
page.on("console", (message) => problems.push(`console: ${message.text()}`));
page.on("request", (request) => request.url() === opened || problems.push(`request: ${request.url()}`));
page.on("dialog", (dialog) => {
  problems.push(`dialog: ${dialog.message()}`);
  return dialog.dismiss();
});

/** The viewer draws in the frame after a change, and a new size takes one more. */
const settle = () =>
  page.evaluate(async () => {
    for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
  });

/** A point of an element: across it as a share of its width, and down it in pixels. */
async function pointIn(selector, share, y) {
  const box = await page.locator(selector).boundingBox();
  return [box.x + share * box.width, box.y + y];
}

const actions = {
  async open(url, isReady = "document.getElementById('quality')") {
    opened = url.split("#")[0];
    await page.goto("about:blank");
    await page.goto(url);
    // Not waitForFunction(): it needs eval, which the page's policy forbids.
    const deadline = Date.now() + TIMEOUT_MS;
    while (!(await page.evaluate(`Boolean(${isReady})`))) {
      if (Date.now() > deadline) throw new Error("the page did not open");
      await page.waitForTimeout(10);
    }
  },
  click: (selector) => page.locator(selector).first().click(),
  choose: (selector, label) => page.selectOption(selector, { label }),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  back: () => page.goBack(),
  resize: (width = VIEWPORT.width, height = VIEWPORT.height) => page.setViewportSize({ width, height }),
  screenshot: (path) => page.screenshot({ path }),
  prefer: (colorScheme) => page.emulateMedia({ colorScheme }),
  hover: async (...place) => page.mouse.move(...(await pointIn(...place))),
  click_at: async (...place) => page.mouse.click(...(await pointIn(...place))),
  async drag(selector, from, to, y) {
    await page.mouse.move(...(await pointIn(selector, from, y)));
    await page.mouse.down();
    await page.mouse.move(...(await pointIn(selector, to, y)), { steps: 3 });
    await page.mouse.up();
  },
};

const questions = {
  evaluate: (expression) => page.evaluate(expression),
  /** The CPU time that the page's main thread has taken, which other processes do not inflate. */
  async cpu_ms() {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
  },
  problems: () => problems.splice(0),
  texts: (selector) => page.locator(selector).filter({ visible: true }).allTextContents(),
  /** For each element, the texts of its children. */
  cells: (selector) =>
    page
      .locator(selector)
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent))),
  /** Reads from a copy, since reading a canvas again and again changes how the browser draws it. */
  pixel: (selector, share, y) =>
    page.locator(selector).evaluate(
      (canvas, [across, down]) => {
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.drawImage(canvas, -Math.floor(across * canvas.width), -down);
        return [...context.getImageData(0, 0, 1, 1).data];
      },
      [share, y],
    ),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...inputs] = JSON.parse(line);
  try {
    const value =
      name in actions ? await actions[name](...inputs).then(settle) : await questions[name](...inputs);
    console.log(JSON.stringify({ value }));
  } catch (error) {
    console.log(JSON.stringify({ error: [error.message, ...problems].join("\n") }));
  }
}
await browser.close();
