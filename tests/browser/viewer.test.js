// The viewer, in Chromium. What it draws and tells is checked against `npuprof sql` and `npuprof top`.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import {
  captured,
  demo,
  exported,
  labels,
  lanesOf,
  MARKUP,
  nanos,
  openViewer,
  pixelsOf,
  press,
  REAL,
  scratch,
  serve,
  settled,
  simulate,
  sql,
  tip,
} from "./support.js";

const fact = (page, name) =>
  page.locator(".facts dt").getByText(name, { exact: true }).first().locator("+ dd").textContent();
const title = (page) => page.locator("#selection h2").textContent();
const tab = (page, name) => page.getByRole("tab", { name }).click();

async function search(page, query) {
  await page.keyboard.press("/");
  await page.keyboard.insertText(query);
  await press(page, "Enter");
  await press(page, "Escape");
}

/** Puts a stretch of time on the screen through the address, and gives the function from a time to its pixel. */
async function look(page, from, to, rest = "") {
  // The page writes its address with a delay, so it may still have this one, and setting it would then fire no event.
  await page.evaluate((hash) => {
    history.replaceState(null, "", hash);
    dispatchEvent(new HashChangeEvent("hashchange"));
  }, `#view=${from}_${to}${rest}`);
  await settled(page);
  const { width } = await lanesOf(page, "Kernels");
  return (time) => ((time - from) / (to - from)) * width;
}

test(
  "real Qwen is drawn where sql puts its kernels, and a click, a drag and the keys agree with it",
  REAL,
  async (context) => {
    const input = captured("real-torch-qwen");
    const page = await openViewer(context, (await serve(input)).url);
    const since = "(SELECT start_ns FROM captures)";
    const kernels = sql(
      input,
      `SELECT type, name, start_ns - ${since} AS start, end_ns - ${since} AS end FROM kernels ORDER BY start_ns`,
    ).slice(1000, 1030);
    const [from, to] = [kernels[0].start, kernels.at(-1).end];
    const x = await look(page, from, to);
    const isDrawn = (await pixelsOf(page, "Kernels")).map(
      ([red, green, blue, opacity]) => opacity > 70 && Math.min(red, green, blue) < 150,
    );
    const covers = (pixel, slack) =>
      kernels.some(({ start, end }) => x(start) - slack <= pixel && pixel + 1 <= x(end) + slack);
    assert.deepEqual(
      isDrawn.flatMap((drawn, pixel) => ((drawn ? covers(pixel, 3) : !covers(pixel, -2)) ? [] : [pixel])),
      [],
    );
    assert.ok(isDrawn.some((drawn, pixel) => drawn && covers(pixel, -2)) && isDrawn.includes(false));

    const lanes = await lanesOf(page, "Kernels");
    const place = kernels.indexOf(kernels.slice(1, -1).toSorted((a, b) => b.end - b.start - (a.end - a.start))[0]);
    const check = async ({ name, start, end }) =>
      assert.deepEqual(
        [await fact(page, "Name"), nanos(await fact(page, "Start")), nanos(await fact(page, "Duration"))],
        [name, start, end - start],
      );
    await page.mouse.click(lanes.x + x((kernels[place].start + kernels[place].end) / 2), lanes.y + 9);
    await settled(page);
    await check(kernels[place]);
    const hovered = await tip(page);
    await press(page, "d");
    assert.notEqual(await tip(page), hovered);
    await press(page, "ArrowRight");
    await check(kernels[place + 1]);
    await press(page, "[");
    assert.ok(
      nanos(await fact(page, "Start")) < kernels[place + 1].start &&
        (await page.locator("#selection .head").textContent()).includes("Call"),
    );
    await press(page, "]");
    await check(kernels[place + 1]);

    await look(page, from, to);
    const middle = (place) => x((kernels[place].end + kernels[place + 1].start) / 2);
    const wide = kernels.flatMap((kernel, place) =>
      kernels[place + 1] && x(kernels[place + 1].start) - x(kernel.end) > 4 ? [place] : [],
    );
    await page.mouse.move(lanes.x + middle(wide[0]), lanes.y + 9);
    await page.mouse.down();
    await page.mouse.move(lanes.x + middle(wide.at(-1)), lanes.y + 9, { steps: 2 });
    await page.mouse.up();
    assert.match(await page.locator("#range").textContent(), new RegExp(` ${wide.at(-1) - wide[0]} kernels`));

    await look(page, kernels[place].start - 5, kernels[place].start + 5);
    const edge = (await pixelsOf(page, "Kernels")).findIndex(([, , , opacity]) => opacity === 255);
    assert.ok(Math.abs(edge - lanes.width / 2) <= 1, `${edge}`);
    await press(page, "0");
    await page.mouse.move(lanes.x + lanes.width / 2, lanes.y + 9);
    await search(page, "type=Transpose");
    await page.getByRole("button", { name: "Previous match" }).click();
    await settled(page);
    const [{ count }] = sql(input, "SELECT count(*) AS count FROM kernels WHERE name GLOB '*_Transpose'");
    assert.equal(
      await page.locator(".matches").textContent(),
      `${count.toLocaleString("en")} of ${count.toLocaleString("en")}`,
    );
    await press(page, "0");
    const first = await lanesOf(page, "Kernels");
    const tips = [];
    for (let pixel = first.width - 8; pixel > 0 && !tips.at(-1)?.includes("Merged"); pixel -= 37) {
      await page.mouse.move(first.x + pixel, first.y + 9);
      await settled(page);
      tips.push(await tip(page));
    }
    assert.match(tips.at(-1), /^\S+ and \d+ more\n/);
  },
);

test(
  "a real kernel leads to its module and Python stack, and each panel leads to the timeline",
  REAL,
  async (context) => {
    const input = exported("cnn-text");
    const page = await openViewer(context, (await serve(input)).url);
    const [longest] = sql(
      input,
      "SELECT type, duration_ns, input_shapes, path FROM kernels JOIN modules USING (capture, module_id) WHERE type = 'Conv2D' ORDER BY duration_ns DESC LIMIT 1",
    );
    await tab(page, "Kernels");
    await page
      .locator("#kernels tbody tr", { has: page.getByText("Conv2D", { exact: true }) })
      .getByRole("button")
      .click();
    await settled(page);
    await tab(page, "Selection");
    assert.deepEqual(
      [nanos(await fact(page, "Duration")), await fact(page, "Input shapes"), await fact(page, "Module")],
      [longest.duration_ns, longest.input_shapes, longest.path],
    );
    assert.match(await page.locator(".facts").textContent(), /TFLOPS.*alexnet\.py\(\d+\): forward/s);

    await tab(page, "Modules");
    await page.locator("#modules canvas").focus();
    await page.keyboard.press("Home");
    await page.keyboard.press("ArrowDown");
    assert.match(await tip(page), /^AlexNet_0\nDevice /);
    await press(page, "Enter");
    await tab(page, "Selection");
    assert.equal(await title(page), "AlexNet_0");

    const canvas = page.locator(".timeline canvas");
    for (const name of ["Findings", "Steps", "Roofline", "Idle", "Memory", "Cluster"]) {
      await canvas.focus();
      await press(page, "Escape", "0");
      const before = await canvas.evaluate((canvas) => canvas.toDataURL());
      await tab(page, name);
      await page.locator(".panel").locator("canvas, td button, article button").first().focus();
      await press(page, "Home", "Enter");
      assert.ok(
        await canvas.evaluate(
          (canvas, before) => canvas === document.activeElement && canvas.toDataURL() !== before,
          before,
        ),
        name,
      );
    }
  },
);

test("a real pipeline shows who came last, lights its critical path, and is queried", REAL, async (context) => {
  const input = exported("megatron-pp2-dp2");
  const page = await openViewer(context, (await serve(input)).url);
  const query =
    "SELECT capture, start_ns, duration_ns, name FROM collectives WHERE type LIKE '%reduceScatter%' ORDER BY duration_ns DESC LIMIT 1";
  const [{ name, duration_ns }] = sql(input, query);
  await tab(page, "SQL");
  await page.getByRole("textbox", { name: "SQL query" }).fill("SELECT nothing FROM kernels");
  await page.keyboard.press("Control+Enter");
  assert.match(await page.locator("#sql .problem").textContent(), /nothing/);
  await page.getByRole("textbox", { name: "SQL query" }).fill(query);
  await page.getByRole("button", { name: "Run" }).click();
  assert.deepEqual(await page.locator("#sql tbody tr").first().locator("td").nth(3).textContent(), `${duration_ns}`);
  await page.locator("#sql").getByRole("button", { name: "Show" }).click();
  await press(page, "ArrowDown", "ArrowDown");
  for (let tries = 0; !(await tip(page)).endsWith("Collectives") && tries < 5; tries++) await press(page, "ArrowDown");
  assert.equal(await fact(page, "Name"), name);
  const [last] = sql(input, `SELECT rank FROM collectives WHERE name = '${name}' ORDER BY duration_ns LIMIT 1`);
  assert.match(await fact(page, `Rank ${last.rank}`), /came last$/);

  await press(page, "Escape", "x", "0", "c");
  await page.locator(".label", { hasText: "Rank 2" }).getByTitle("Rank 2", { exact: true }).click();
  await settled(page);
  const lit = (await pixelsOf(page, "Critical path")).filter(([red, green]) => red - green > 100).length;
  assert.ok(
    lit > 0.4 * (await lanesOf(page, "Critical path")).width,
    `the slower stage has only ${lit} pixels of the path`,
  );
});

test("ranks fold, pin, move and align, and the address brings all of it back", async (context) => {
  const { url } = await serve(demo());
  const page = await openViewer(context, url);
  await page.getByRole("button", { name: "Move Rank 1 up" }).click();
  await settled(page);
  assert.deepEqual(await labels(page, "rank"), ["Rank 1", "Rank 0"]);
  await press(page, "ArrowDown", "Shift+ArrowDown");
  assert.deepEqual(await labels(page, "rank"), ["Rank 0", "Rank 1"]);
  await press(page, "p", "Space");
  assert.deepEqual(
    [(await labels(page, "rank"))[0], (await labels(page, "track")).slice(0, 3)],
    ["Rank 1", ["Steps", "Kernels", "Collectives"]],
  );
  await page.getByRole("combobox").selectOption("collectives");
  await page.locator(".timeline canvas").focus();
  await search(page, "onerror");
  assert.equal(await title(page), MARKUP);
  await press(page, "m", "s");
  await tab(page, "Selection");
  await page.waitForURL(/range=.*panel=Selection/);

  const colleague = await openViewer(context, page.url());
  await settled(colleague);
  assert.deepEqual([await title(colleague), await fact(colleague, "Start")], [MARKUP, await fact(page, "Start")]);
  assert.deepEqual(
    [await labels(colleague, "track"), await colleague.getByRole("combobox").inputValue()],
    [await labels(page, "track"), "collectives"],
  );
  await colleague.waitForURL(page.url());
  assert.deepEqual(await colleague.evaluate(() => [window.ran, document.images.length]), [undefined, 0]);
});

test("lost data is drawn as lost, also at 400 px in the dark", async (context) => {
  const damaged = scratch("damaged");
  simulate(damaged, "--kernels", "1023");
  const log = path.join(
    damaged,
    fs.readdirSync(damaged, { recursive: true }).find((name) => /stars_soc\.data\.0\.slice_0$/.test(name)),
  );
  const bytes = fs.readFileSync(log);
  fs.writeFileSync(log, bytes.fill(0xff, 64 * Math.floor(bytes.length / 192), 64 * Math.floor(bytes.length / 96)));
  const page = await openViewer(context, (await serve(damaged)).url, {
    viewport: { width: 400, height: 800 },
    colorScheme: "dark",
  });
  assert.equal(await page.locator("header .badge").textContent(), "Data was lost");
  const hatched = (await pixelsOf(page, "Kernels")).flatMap(([red, green, blue], pixel) =>
    red > 220 && green < 110 && blue < 110 ? [pixel] : [],
  );
  const lanes = await lanesOf(page, "Kernels");
  await page.mouse.move(lanes.x + hatched[hatched.length >> 1], lanes.y + 9);
  await settled(page);
  assert.match(await tip(page), /^Data lost for /);
  await page.locator("header .badge").click();
  assert.match(await page.locator("#health").textContent(), /stars_soc/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
});

test("a real rank whose clock is 250 ms ahead is aligned by its collectives", REAL, async (context) => {
  const skewed = scratch("skewed");
  fs.cpSync(exported("megatron-pp2-dp2"), skewed, { recursive: true });
  for (const name of fs
    .readdirSync(skewed, { recursive: true })
    .filter((name) => /^rank_2.*\.(csv|json)$/.test(name))) {
    const text = fs.readFileSync(path.join(skewed, name), "utf8");
    fs.rmSync(path.join(skewed, name));
    fs.writeFileSync(
      path.join(skewed, name),
      text.replace(/\b1[67]\d{14}\b/g, (micros) => Number(micros) + 250_000),
    );
  }
  const page = await openViewer(context, (await serve(skewed)).url);
  // Ranks 2 and 3 leave their long all-reduce together.
  const distance = async () => {
    const ends = [];
    for (const rank of ["Rank 2", "Rank 3"]) {
      const pixels = await pixelsOf(page, rank, (await lanesOf(page, rank)).height - 18);
      const drawn = pixels.map(([red, , blue]) => Number(red - blue > 100)).join("");
      ends.push(drawn.lastIndexOf("1".repeat(60)));
    }
    assert.ok(
      ends.every((end) => end > 0),
      `${ends}`,
    );
    return Math.abs(ends[0] - ends[1]);
  };
  assert.ok((await distance()) > 200);
  await page.getByRole("combobox").selectOption("collectives");
  await settled(page);
  assert.ok((await distance()) <= 2);
});
