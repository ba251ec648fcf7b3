// What the browser tests share. NPUPROF names the command, and CHROMIUM the browser if it is not `chromium` on PATH.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const NPUPROF = process.env.NPUPROF ?? fileURLToPath(new URL("../../target/debug/npuprof", import.meta.url));
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9 };

/** A name that would run if a page took it for markup. */
export const MARKUP = `</script><img src=x onerror="window.ran=true">'&amp;`;
/** The options of a test on the reference cases, which are not part of the project. */
export const REAL = { skip: !(process.env.NPUPROF_EXPORTS && process.env.NPUPROF_CAPTURES) };

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "npuprof-"));
const servers = [];
let browser;

after(async () => {
  await (await browser)?.close();
  for (const server of servers) server.kill();
  fs.rmSync(folder, { recursive: true });
});

export const scratch = (name) => path.join(folder, name);
/** `view` and `report -o` write nothing into their input. */
export const exported = (name) => path.join(process.env.NPUPROF_EXPORTS, name, "input");
export const captured = (name) => path.join(process.env.NPUPROF_CAPTURES, name, "capture");

function npuprof(...words) {
  const ran = spawnSync(NPUPROF, words, { encoding: "utf8", maxBuffer: 1 << 26 });
  assert.ok(ran.status === 0 || ran.status === 3, `${ran.error ?? ran.stderr}`);
  return ran.stdout;
}

export const sql = (input, query) => JSON.parse(npuprof("sql", input, query, "--json"));

/** A time as a page writes it, in nanoseconds. */
export function nanos(text) {
  const [, number, unit] = /(-?[\d.]+) (ns|µs|ms|s)\b/.exec(text) ?? [0, 0, "ns"];
  return Math.round(number * UNITS[unit]);
}

/** Raw data alone, so that no export can stand in for what a test changes in it. */
export function simulate(job, ...options) {
  npuprof("demo", job, ...options);
  const isExport = (name) => /(mindstudio_profiler_output|\.db|capture_health\.json)$/.test(name);
  for (const name of fs.readdirSync(job, { recursive: true }).filter(isExport)) {
    fs.rmSync(path.join(job, name), { recursive: true, force: true });
  }
}

/** Two simulated ranks, in which the operator type SwiGlu has a name that looks like markup. */
export function demo() {
  const job = scratch("job");
  if (fs.existsSync(job)) return job;
  simulate(job, "--ranks", "2", "--kernels", "1023");
  for (const name of fs.readdirSync(job, { recursive: true }).filter((name) => /hash_dic\.slice_\d+$/.test(name))) {
    const dictionary = path.join(job, name);
    fs.writeFileSync(
      dictionary,
      fs.readFileSync(dictionary, "utf8").replace(/:SwiGlu$/m, () => `:${MARKUP}`),
    );
    fs.rmSync(`${dictionary}.done`, { force: true });
  }
  return job;
}

/** Starts `npuprof view`, and gives its address and its process. */
export async function serve(input, options = [], env = {}) {
  const server = spawn(NPUPROF, ["view", input, "--no-open", ...options], {
    env: { ...process.env, SSH_CONNECTION: "", ...env },
  });
  servers.push(server);
  const [line] = await Promise.race([
    once(server.stdout, "data"),
    once(server, "exit").then(() => assert.fail("it ended")),
  ]);
  return { url: `${line}`.trim(), server };
}

/** A page that fails its test if it logs anything or asks for anything but its own address. */
async function open(context, url, options) {
  const onPath = process.env.PATH.split(path.delimiter).map((entry) => path.join(entry, "chromium"));
  browser ??= chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(fs.existsSync), args: FLAGS });
  const page = await (await browser).newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const problems = [];
  const isOwn = (address) => address.startsWith("data:") || address.startsWith(url.split("#")[0]);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on(
    "console",
    (message) => /status of 400|willReadFrequently/.test(message.text()) || problems.push(message.text()),
  );
  page.on("request", (request) => isOwn(request.url()) || problems.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  await settled(page);
  return page;
}

export async function openViewer(context, url, options) {
  const page = await open(context, url, options);
  await page.locator("header .badge").waitFor();
  return page;
}

let reports = 0;

export function writeReport(input, ...options) {
  const file = scratch(`report-${reports++}.html`);
  npuprof("report", input, "-o", file, ...options);
  return file;
}

export const openReport = (context, file, options) => open(context, pathToFileURL(file).href, options);

/** Waits until the timeline has drawn all that it asked for. */
export const settled = (page) => page.locator('.timeline[aria-busy="false"]').waitFor();

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settled(page);
}

export const tip = (page) => page.locator("#tip").textContent();
export const labels = (page, kind) =>
  page
    .locator(`.label.${kind}`)
    .evaluateAll((all) =>
      all.sort((a, b) => a.offsetTop - b.offsetTop).map((one) => one.querySelector(".name").textContent),
    );

/** The box on the page of the lanes beside a label. */
export async function lanesOf(page, name) {
  const label = await page
    .locator(".label", { has: page.getByTitle(name, { exact: true }) })
    .first()
    .boundingBox();
  const canvas = await page.locator(".timeline canvas").boundingBox();
  return { x: label.x + label.width, y: label.y, width: canvas.width - label.width, height: label.height };
}

/** The colours along a row, some pixels below its top, each as red, green, blue and opacity. */
export async function pixelsOf(page, name, depth = 3) {
  return page.locator(".timeline canvas").evaluate(
    (canvas, lanes) => {
      const { left, top } = canvas.getBoundingClientRect();
      const { data } = canvas
        .getContext("2d")
        .getImageData(lanes.x - left, lanes.y - top + lanes.depth, lanes.width, 1);
      return Array.from({ length: lanes.width }, (_, x) => [...data.slice(4 * x, 4 * x + 4)]);
    },
    { ...(await lanesOf(page, name)), depth },
  );
}
