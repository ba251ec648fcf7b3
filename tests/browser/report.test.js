// Opens reports in Chromium. NPUPROF names the command, and CHROMIUM the browser if it is not `chromium` on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const NPUPROF = process.env.NPUPROF ?? fileURLToPath(new URL("../../target/debug/npuprof", import.meta.url));
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const NAME = `</script><img src=x onerror="window.ran=true">'&amp;`;

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "npuprof-"));
const [job, file] = [path.join(folder, "job"), path.join(folder, "report.html")];
const problems = [];
let browser, page;

// Gives the operator type SwiGlu a name that looks like markup.
function renameKernel() {
  const isDictionary = (name) => /hash_dic\.slice_\d+$/.test(name);
  for (const name of fs.readdirSync(job, { recursive: true }).filter(isDictionary)) {
    const dictionary = path.join(job, name);
    fs.writeFileSync(
      dictionary,
      fs.readFileSync(dictionary, "utf8").replace(/:SwiGlu$/m, () => `:${NAME}`),
    );
    fs.rmSync(`${dictionary}.done`, { force: true });
  }
}

before(async () => {
  execFileSync(NPUPROF, ["demo", job, "--ranks", "2", "--kernels", "1023"]);
  renameKernel();
  execFileSync(NPUPROF, ["report", job, "-o", file]);
  const onPath = process.env.PATH.split(path.delimiter).map((entry) => path.join(entry, "chromium"));
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(fs.existsSync), args: FLAGS });
  page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => problems.push(message.text()));
  page.on("request", (request) => request.url() === pathToFileURL(file).href || problems.push(request.url()));
  await page.goto(pathToFileURL(file).href);
});

after(async () => {
  await browser?.close();
  fs.rmSync(folder, { recursive: true });
});

const picture = (selector) => page.locator(selector).evaluate((canvas) => canvas.toDataURL());
const firstKernel = () => page.locator("#kernels tbody td").first().textContent();

test("every section is there, and every chart is drawn", async () => {
  const sections = [
    "Time",
    "Steps",
    "Findings",
    "Timeline",
    "Ranks",
    "Kernels",
    "Collectives",
    "Pipes",
    "Gaps",
    "Memory",
    "Health",
  ];
  assert.deepEqual(await page.locator("nav a").allTextContents(), sections);
  assert.match(await page.locator("header").textContent(), /2 ranks · 3 steps · 2,046 kernels/);
  await page.waitForFunction(() =>
    [...document.querySelectorAll("canvas")].every((canvas) =>
      canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean),
    ),
  );
});

test("the kernels can be sorted, regrouped and filtered, and a name stays text", async () => {
  const kernels = page.locator("#kernels");
  assert.equal(await firstKernel(), "MatMulV2");
  await kernels.getByRole("button", { name: "Core" }).click();
  assert.equal(await firstKernel(), "ReduceMean");
  await kernels.getByRole("button", { name: "By shape" }).click();
  await kernels.getByRole("searchbox").fill("onerror");
  assert.equal(await kernels.locator("tbody tr").count(), 2);
  assert.equal(await firstKernel(), NAME);
  assert.deepEqual(await page.evaluate(() => [window.ran, document.images.length]), [undefined, 0]);
});

test("the timeline zooms to a gap, explains it, and zooms back", async () => {
  const [canvas, whole] = [page.locator("#timeline canvas"), await picture("#timeline canvas")];
  await canvas.click();
  await page.mouse.wheel(0, -300);
  await page.waitForFunction((whole) => document.querySelector("#timeline canvas").toDataURL() !== whole, whole);

  const [, rank] = await page.locator("#gaps tbody tr").first().locator("td").allTextContents();
  await page.getByRole("button", { name: "Show" }).first().click();
  const { width, height } = await canvas.boundingBox();
  await canvas.hover({ position: { x: width * 0.55, y: rank === "0" ? 53 : height - 52 } });
  assert.match(await page.locator("#tip").textContent(), /^Idle for .*\nThe host was/);

  await page.getByRole("button", { name: "Reset" }).click();
  assert.equal(await picture("#timeline canvas"), whole);
});

test("the heat map tells each rank's time in a step", async () => {
  await page.locator("#ranks").getByRole("button", { name: "Computing" }).first().click();
  await page.locator("#ranks canvas").hover({ position: { x: 80, y: 85 } });
  assert.match(await page.locator("#tip").textContent(), /^Rank 1 in step 1\nComputing [\d.]+ ms$/);
});

test("it fits a phone in the dark, logs no error and loads nothing", async () => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 390, height: 800 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  assert.deepEqual(problems, []);
});
