// The memory of a device over time.

function memoryChart({ name, curves }) {
  const points = curves.flatMap((curve) => curve.points);
  const [from, to] = [Math.min, Math.max].map((extreme) => extreme(...points.map(([time]) => time)));
  const [left, bottom, most] = [64, 20, 1.05 * Math.max(1, ...points.map(([, size]) => size))];
  const draw = (pen, width, height) => {
    const x = (time) => left + ((time - from) / Math.max(to - from, 1)) * (width - left);
    const y = (size) => (height - bottom) * (1 - size / most);
    valueAxis(pen, ticks(0, most * 0.97, 5, 1024 ** Math.floor(Math.log2(most) / 10)), y, left, width, bytes);
    for (const time of ticks(from, to, (width - left) / 110).filter((time) => x(time) < width - 30)) {
      label(pen, time ? duration(time, 12) : "0", x(time), height - 7, "center");
    }
    curves.forEach(({ points }, place) => {
      // A size holds until the next point.
      const line = new Path2D();
      points.forEach(([time, size], index) => {
        line.lineTo(x(time), y(size));
        line.lineTo(index + 1 < points.length ? x(points[index + 1][0]) : width, y(size));
      });
      Object.assign(pen, { strokeStyle: PALETTE[place], fillStyle: `${PALETTE[place]}14`, lineWidth: 1.5 });
      pen.stroke(line);
      line.lineTo(width, y(0));
      line.lineTo(x(points[0][0]), y(0));
      pen.fill(line);
    });
  };
  const describe = (x, _, width) => {
    const time = from + ((x - left) / (width - left)) * (to - from);
    const sizes = curves.map(({ name, points }) => [name, points.findLast(([at]) => at <= time)]);
    return x >= left && [`At ${duration(time)}`, ...sizes.map(([name, point]) => point && `${name} ${bytes(point[1])}`)];
  };
  const peak = (curve) => bytes(Math.max(...curve.points.map(([, size]) => size)));
  const key = curves.map((curve, place) => ({ name: `${curve.name}, peak ${peak(curve)}`, colour: PALETTE[place] }));
  return [chart(`Memory of ${name}`, 200, draw, describe), legend(key)];
}

function memorySection() {
  if (report.memory.length === 0) {
    const how = "not recorded; collect with --sys-hardware-mem=on, or with profile_memory=True in PyTorch";
    return section("memory", "Memory over time", how, []);
  }
  const [body, choice] = [element("div"), element("select", report.memory.map(({ name }) => element("option", name)))];
  const fill = () => body.replaceChildren(...memoryChart(report.memory[choice.selectedIndex]));
  Object.assign(choice, { ariaLabel: "Device", onchange: fill });
  fill();
  const isSeveral = report.memory.length > 1;
  return section("memory", "Memory over time", isSeveral && "the highest peak first", body, isSeveral && choice);
}
