// Zooming by wheel and by two fingers, and the light of the critical path, in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";

import { demo, exported, lanesOf, openViewer, pixelsOf, press, REAL, serve, settled, sql } from "./support.js";

const [FROM, TO] = [8_000_000, 12_000_000];

/** The times at the edges of the screen, once the address has others than `before`. */
async function viewAfter(page, before) {
  const view = (url) => (/view=(-?\d+)_(-?\d+)/.exec(url.hash) ?? []).slice(1).map(Number);
  await page.waitForURL((url) => `${view(url)}` !== `${before}`);
  return view(new URL(page.url()));
}

const assertNear = (found, expected, slack) =>
  assert.ok(
    found.length === expected.length && found.every((time, place) => Math.abs(time - expected[place]) <= slack),
    `${found} is not ${expected}`,
  );

test("the wheel zooms around the pointer and moves, and two fingers zoom", async (context) => {
  const page = await openViewer(context, `${(await serve(demo())).url}#view=${FROM}_${TO}&open=0`, { hasTouch: true });
  const { x, y, width } = await lanesOf(page, "Kernels");
  const slack = (2 * (TO - FROM)) / width;
  const around = ([from, to], factor) =>
    [from, to].map((time) => (from + (to - from) / 4) * (1 - factor) + time * factor);

  await page.mouse.move(x + width / 4, y + 9);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -60);
  await page.keyboard.up("Control");
  const zoomed = await viewAfter(page, [FROM, TO]);
  assertNear(zoomed, around([FROM, TO], Math.exp(-60 / 150)), slack);

  await page.mouse.wheel(100, 0);
  const moved = await viewAfter(page, zoomed);
  const shifted = zoomed.map((time) => time + (100 * (zoomed[1] - zoomed[0])) / width);
  assertNear(moved, shifted, slack);

  const session = await page.context().newCDPSession(page);
  const touch = (type, ...distances) => {
    const touchPoints = distances.map((distance, id) => ({ id, x: x + width / 4 + distance, y: y + 9 }));
    return session.send("Input.dispatchTouchEvent", { type, touchPoints });
  };
  await touch("touchStart", 0, 100);
  await touch("touchMove", 0, 200);
  await touch("touchEnd");
  assertNear(await viewAfter(page, moved), around(moved, 0.5), slack);
});

test("of a real kernel and a collective that run at once, only the one on the path is lit", REAL, async (context) => {
  const input = exported("cnn-text");
  const [{ start, end }] = sql(
    input,
    `SELECT k.start_ns - origin AS start, k.end_ns - origin AS end
     FROM kernels k JOIN collectives c USING (capture), (SELECT start_ns AS origin FROM captures WHERE rank = 0)
     WHERE k.rank = 0 AND c.start_ns < k.start_ns AND k.end_ns < c.end_ns ORDER BY k.duration_ns DESC LIMIT 1`,
  );
  const page = await openViewer(context, `${(await serve(input, ["--rank", "0"])).url}#view=${start}_${end}`);
  const colours = async () => [(await pixelsOf(page, "Kernels"))[50], (await pixelsOf(page, "Collectives"))[50]];
  const plain = await colours();
  await press(page, "c");
  await settled(page);
  const isLit = (await colours()).map((colour, place) => `${colour}` === `${plain[place]}`);
  assert.deepEqual(isLit, [false, true]);
});
