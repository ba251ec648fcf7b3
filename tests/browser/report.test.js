// The report, in Chromium.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import {
  captured,
  demo,
  exported,
  labels,
  MARKUP,
  nanos,
  openReport,
  pixelsOf,
  press,
  REAL,
  scratch,
  settled,
  simulate,
  tip,
  writeReport,
} from "./support.js";

const file = writeReport(demo());
const picture = (page) => page.locator(".timeline canvas").evaluate((canvas) => canvas.toDataURL());
const cells = (row) => row.locator("td").allTextContents();

/** The tips of a chart's first marks, read by keyboard. */
async function readChart(page, section, count) {
  await page.locator(`${section} canvas`).focus();
  const tips = [];
  for (const key of ["Home", ...Array(count - 1).fill("ArrowRight")]) {
    await page.keyboard.press(key);
    tips.push(await tip(page));
  }
  return tips;
}

test("the kernels keep their sort under a filter, and a name stays text", async (context) => {
  const page = await openReport(context, file);
  assert.match(await page.locator("header").textContent(), /2 ranks · 3 steps · 2,046 kernels/);
  const kernels = page.locator("#kernels");
  const names = () => kernels.locator("tbody td:nth-child(2)").allTextContents();
  await kernels.getByRole("button", { name: "Name", exact: true }).click();
  await kernels.getByRole("searchbox").fill(" core  VECTOR ");
  const found = await names();
  assert.ok(found.length > 3 && !found.includes("MatMulV2"), `${found}`);
  assert.deepEqual(
    found,
    found.toSorted((a, b) => b.localeCompare(a, "en")),
  );
  await kernels.getByRole("searchbox").fill("onerror");
  assert.deepEqual(await names(), [MARKUP]);

  const longest = nanos((await cells(kernels.locator("tbody tr")))[10]);
  await kernels.getByRole("button", { name: "Show" }).click();
  await press(page, "ArrowRight");
  const [name, times] = (await tip(page)).split("\n");
  assert.equal(name, MARKUP);
  assert.ok(Math.abs(nanos(times) / longest - 1) < 0.005, `${times}, ${longest}`);
  assert.deepEqual(await page.evaluate(() => [window.ran, document.images.length]), [undefined, 0]);
});

test("the keyboard reads charts, follows them to the timeline, and leaves shortcuts to the browser", async (context) => {
  const page = await openReport(context, file);
  const whole = await picture(page);
  assert.deepEqual(
    (await readChart(page, "#steps", 3)).map((text) => text.split(":")[0]),
    ["Step 1 (prefill)", "Step 2 (decode)", "Step 3 (decode)"],
  );
  await press(page, "Enter");
  const canvas = page.locator(".timeline canvas");
  assert.ok(
    await canvas.evaluate(
      (canvas) => canvas === document.activeElement && canvas.getBoundingClientRect().top < innerHeight / 2,
    ),
  );
  await press(page, "ArrowRight");
  assert.match(await tip(page), /^Step 3 · decode\n/);
  await press(page, "Escape", "0");
  assert.equal(await picture(page), whole);

  await press(page, "w", "w", "w");
  const zoomed = await picture(page);
  await press(page, "Control+s", "Control+a");
  assert.ok(zoomed !== whole && zoomed === (await picture(page)));
  await press(page, "?");
  assert.match(await page.getByRole("dialog").textContent(), /Zoom in and out/);
  await page.keyboard.press("Escape");
  await page.locator("#ranks").getByRole("button", { name: "Computing" }).first().click();
  // A chart that scrolls under the resting mouse would point at the cell there.
  await page.mouse.move(0, 0);
  await readChart(page, "#ranks", 2);
  await page.keyboard.press("ArrowDown");
  assert.match(await tip(page), /^Rank 1 in step 2\nComputing [\d.]+ ms$/);
});

test("on a phone in the dark nothing scrolls sideways, and a tap gives a tooltip", async (context) => {
  const page = await openReport(context, file, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    colorScheme: "dark",
  });
  await page.locator("#steps canvas").tap({ position: { x: 80, y: 60 } });
  assert.match(await tip(page), /^Step 1 \(prefill\): /);
  await page.locator(".timeline canvas").tap({ position: { x: 300, y: 33 } });
  await settled(page);
  assert.match(await tip(page), /^Step \d · /);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

test("among 40 ranks of merged blocks, a gap is shown on its rank, in its step, between single kernels", async (context) => {
  const [one, many] = [scratch("one"), scratch("many")];
  simulate(one, "--kernels", "1700");
  for (let rank = 0; rank < 40; rank++) fs.cpSync(one, path.join(many, `${rank}`), { recursive: true });
  const page = await openReport(context, writeReport(many));
  assert.match(await page.locator("#timeline > .head").textContent(), /short neighbours are merged/);
  const gap = page.locator("#gaps tbody tr").last();
  const [, , rank, step] = await cells(gap);
  await gap.getByRole("button").click();
  await press(page, "ArrowRight");
  assert.match(await tip(page), new RegExp(`^\\w+\\n.*\\nRank ${rank}, Kernels$`));
  await press(page, "ArrowUp");
  assert.match(await tip(page), new RegExp(`^Step ${step || "\\d"} · \\w+\\n`));

  await page.locator("#ranks tbody tr").last().getByRole("button").click();
  await settled(page);
  assert.ok((await labels(page, "rank")).includes("Rank 39"));
  await readChart(page, "#steps", 2);
  await press(page, "Enter");
  await press(page, "ArrowDown");
  for (let tries = 0; !(await tip(page)).includes("Merged") && tries < 50; tries++) await press(page, "ArrowRight");
  assert.match(await tip(page), /^\w+ and \d+ more\n.*\nMerged; \d+% busy\n/);
});

test("steps, gaps and memory agree with each other, and a selection is named and kept to", REAL, async (context) => {
  const input = captured("sim-torch-full");
  const stored = (file) => JSON.parse(/id="data">(.*?)<\/script>/s.exec(fs.readFileSync(file, "utf8"))[1]).answers;
  const { steps, gaps, time, memory } = stored(writeReport(input));
  assert.ok(steps.shown.every((step) => step.place.from >= 0));
  assert.ok(steps.shown.reduce((sum, step) => sum + step.duration_ns, 0) <= time.duration_ns);
  for (const step of steps.shown) {
    const idle = gaps.filter((gap) => gap.step === step.step).reduce((sum, gap) => sum + gap.duration_ns, 0);
    assert.ok(idle <= step.idle_ns, `step ${step.step}: ${idle} of ${step.idle_ns}`);
  }
  assert.ok(memory[0].to - memory[0].from < 1.5 * time.duration_ns);

  const { step, place } = steps.shown[1];
  const part = writeReport(input, "--step", `${step}`);
  const [peakTime] = stored(part).memory[0].peak;
  assert.ok(steps.shown[0].place.from < peakTime && peakTime <= place.to, `${peakTime}`);
  const page = await openReport(context, part);
  assert.match(await page.locator("header").textContent(), new RegExp(`only --step ${step}`));
});

test("a real training run has its roofline, its peak and the holders", REAL, async (context) => {
  const page = await openReport(context, writeReport(exported("megatron-pp2-dp2")));
  assert.match(await page.locator("#time .figures").textContent(), /MFU9\.8%$/);
  const shapes = await readChart(page, "#roofline", 24);
  assert.ok(
    shapes.some((text) => text.startsWith("MatMulV3 4096,151936;151936,1024\n69.2 TFLOPS")),
    `${shapes}`,
  );
  assert.deepEqual((await cells(page.locator("#memory tbody tr").nth(1))).slice(1, 3), [
    "npu::_npu_dtype_cast",
    "2.37 GiB",
  ]);
  await page.getByRole("button", { name: "Show the peak of 10.6 GiB" }).click();
  await press(page, "m");
  assert.match(await tip(page), /^PyTorch allocated: 10\.6 GiB\n|after a peak of 10\.6 GiB/);
  assert.ok((await pixelsOf(page, "Kernels")).some(([, , , opacity]) => opacity === 255));
});

test("the start-up of a real benchmark is shown apart, and is no idle time", REAL, async (context) => {
  const page = await openReport(context, writeReport(captured("real-910b-div")));
  assert.match(await page.locator("#time .figures").textContent(), /Idle0\.3%875 µsSet-up37\.4%115 ms$/);
  assert.doesNotMatch(await page.locator("#idle").textContent(), /set-up/);
});

test("a recording of the CPU alone has its modules", REAL, async (context) => {
  const page = await openReport(context, writeReport(captured("recorded-torch-2.7.1")));
  assert.match((await readChart(page, "#modules", 2))[1], /^Block × 2\n/);
});
