// The timeline: one lane for each stream, which the wheel, the keys and the buttons zoom and move.

function unpacked(numbers) {
  const blocks = [];
  for (let place = 0, start = 0; place < numbers.length; place += 5) {
    const [after, length, name, count, busy] = numbers.slice(place, place + 5);
    start += after;
    blocks.push({ start, end: start + length, name, count, busy });
  }
  return blocks;
}

class Timeline {
  static AXIS = 22;
  static shade = (busy) => Math.min(1, 0.15 + 0.85 * busy);

  constructor() {
    const lanes = timeline.lanes.map((lane) => ({ ...lane, blocks: unpacked(lane.blocks) }));
    const steps = timeline.steps.length > 0 ? [{ name: "steps", blocks: unpacked(timeline.steps) }] : [];
    this.lanes = [...steps, ...lanes];
    this.tall = this.lanes.length > 26 ? 14 : 21;
    this.left = report.ranks.all > 1 ? 132 + 6 * Math.max(...lanes.map((lane) => lane.rank.length)) : 84;
    this.colours = timeline.names.map(typeColour);
    const all = this.lanes.flatMap((lane) => lane.blocks);
    this.whole = all.reduce(([from, to], block) => [Math.min(from, block.start), Math.max(to, block.end)], [0, 1]);
    [this.from, this.to] = this.whole;
    this.isMerged = all.some((block) => block.count > 1);
    const height = Timeline.AXIS + this.lanes.length * this.tall;
    this.canvas = chart("Timeline", height, (...args) => this.draw(...args), (x, y) => this.describe(x, y));
    this.listen();
  }

  get nanosPerPixel() {
    return (this.to - this.from) / Math.max(this.canvas.clientWidth - this.left, 1);
  }

  timeAt(x) {
    return this.from + (x - this.left) * this.nanosPerPixel;
  }

  show(from, to) {
    const [first, last] = this.whole;
    const length = Math.min(Math.max(to - from, 100), last - first);
    this.from = Math.max(first, Math.min(from, last - length));
    this.to = this.from + length;
    this.canvas.redraw();
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const limited = Math.max(factor, 100 / (this.to - this.from));
    this.show(around - (around - this.from) * limited, around + (this.to - around) * limited);
  }

  move(pixels) {
    this.show(this.from + pixels * this.nanosPerPixel, this.to + pixels * this.nanosPerPixel);
  }

  listen() {
    const { canvas } = this;
    canvas.tabIndex = 0;
    canvas.addEventListener("wheel", (event) => {
      // Until the timeline is clicked, the wheel scrolls the page.
      if (!event.ctrlKey && !event.metaKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.move(event.deltaX);
      this.zoom(Math.exp(Math.max(-0.5, Math.min(0.5, event.deltaY / 200))), this.timeAt(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => event.buttons === 1 && this.move(-event.movementX));
    canvas.addEventListener("dblclick", (event) => this.zoom(0.25, this.timeAt(event.offsetX)));
    const keys = { w: () => this.zoom(0.7), s: () => this.zoom(1 / 0.7), a: () => this.move(-80), d: () => this.move(80) };
    canvas.addEventListener("keydown", (event) => keys[event.key]?.());
  }

  draw(pen, width, height) {
    const scale = this.nanosPerPixel;
    const x = (time) => Math.max(this.left, Math.min(width, this.left + (time - this.from) / scale));
    for (const time of ticks(this.from, this.to, (width - this.left) / 110)) {
      box(pen, themed("--line"), Math.round(x(time)), 4, 1, height);
      if (x(time) < width - 50) label(pen, time ? duration(time, 12) : "0", x(time) + 5, 10);
    }
    this.lanes.forEach((lane, place) => {
      const y = Timeline.AXIS + place * this.tall;
      if (lane.rank !== this.lanes[place - 1]?.rank && report.ranks.all > 1) {
        box(pen, themed("--line"), 0, y - 1, width, 1);
        label(pen, `rank ${lane.rank}`, 0, y + this.tall / 2, "left", themed("--ink"));
      }
      label(pen, lane.name, this.left - 8, y + this.tall / 2, "right");
      this.drawGaps(pen, lane, x, y);
      this.drawBlocks(pen, lane, x, y);
    });
  }

  drawGaps(pen, lane, x, y) {
    pen.globalAlpha = 0.13;
    for (const gap of report.gaps.filter((gap) => gap.rank === lane.rank)) {
      box(pen, themed("--hot"), x(gap.at_ns), y, x(gap.at_ns + gap.duration_ns) - x(gap.at_ns), this.tall);
    }
    pen.globalAlpha = 1;
  }

  drawBlocks(pen, lane, x, y) {
    const isSteps = lane.name === "steps";
    const fixed = isSteps ? themed("--line") : lane.name === "collectives" && themed("--exposed");
    const ink = isSteps ? themed("--ink") : fixed ? "#3a2600" : "#fff";
    // Blocks narrower than a pixel share it, and it is as dark as it is busy.
    const pixels = new Map();
    for (const block of lane.blocks) {
      if (block.end < this.from || block.start > this.to) continue;
      const [from, wide] = [x(block.start), x(block.end) - x(block.start)];
      const [colour, busy] = [fixed || this.colours[block.name], block.count > 1 ? block.busy / 100 : 1];
      if (wide < 1) {
        const pixel = pixels.get(Math.floor(from)) ?? { busy: 0, most: -1 };
        const longest = wide * busy > pixel.most && { colour, most: wide * busy };
        pixels.set(Math.floor(from), { ...pixel, ...longest, busy: pixel.busy + wide * busy });
        continue;
      }
      pen.globalAlpha = Timeline.shade(busy);
      box(pen, colour, from, y + 2, wide > 4 ? wide - 1 : wide, this.tall - 4);
      pen.globalAlpha = 1;
      const text = wide > 12 && (isSteps ? `${block.name}` : timeline.names[block.name]);
      if (text && pen.measureText(text).width < wide - 6) label(pen, text, from + wide / 2, y + this.tall / 2 + 0.5, "center", ink);
    }
    for (const [from, { colour, busy }] of pixels) {
      pen.globalAlpha = Timeline.shade(busy);
      box(pen, colour, from, y + 2, 1, this.tall - 4);
    }
    pen.globalAlpha = 1;
  }

  describe(x, y) {
    const [lane, time] = [this.lanes[Math.floor((y - Timeline.AXIS) / this.tall)], this.timeAt(x)];
    if (!lane || x < this.left) return null;
    const within = (slack) => lane.blocks.findLast((block) => block.start - slack <= time && time <= block.end + slack);
    const block = within(0) ?? within(this.nanosPerPixel);
    if (!block) {
      const gap = report.gaps.find((gap) => gap.rank === lane.rank && gap.at_ns <= time && time <= gap.at_ns + gap.duration_ns);
      return gap && [`Idle for ${duration(gap.duration_ns)}`, `The host was ${gap.host}`];
    }
    const name = lane.name === "steps" ? `Step ${block.name}` : timeline.names[block.name];
    const times = `${duration(block.end - block.start)} from ${duration(block.start, 9)}`;
    return block.count > 1 ? [`${name} and ${count(block.count - 1)} shorter`, times, `${block.busy}% busy`] : [name, times];
  }

  section() {
    const actions = [["Zoom in", () => this.zoom(0.5)], ["Zoom out", () => this.zoom(2)], ["Reset", () => this.show(...this.whole)]];
    const buttons = actions.map(([name, onclick]) => Object.assign(element("button.plain", name), { onclick }));
    const notes = [
      "click, then scroll to zoom and drag to move",
      this.isMerged && "short neighbours are merged",
      timeline.devices_left_out > 0 && `${count(timeline.devices_left_out)} devices are left out`,
    ];
    const types = new Set(report.kernels.type.rows.slice(0, PALETTE.length).map((row) => row.type));
    const key = legend([...types].map((name) => ({ name, colour: typeColour(name) })));
    return section("timeline", "Timeline", notes.filter(Boolean).join("; "), [this.canvas, key], ...buttons);
  }
}
