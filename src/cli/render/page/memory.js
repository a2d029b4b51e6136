// Memory over time: a trial's steps drawn over the baseline's.
/* global el, svg, size */
/* exported memoryCharts */

const CHART = { width: 520, height: 130, left: 68, right: 10, top: 10, bottom: 22 };

/**
 * One chart for each API that held memory in either run.
 * @param {Memory[]} baseline
 * @param {Memory[]} trial
 */
function memoryCharts(baseline, trial) {
  const apis = new Set([...baseline, ...trial].map((memory) => memory.api));
  return [...apis].map((api) => {
    const [before, after] = [baseline, trial].map((run) => aligned(run.find((one) => one.api === api)));
    return el(
      "figure",
      { class: "memory" },
      memoryPlot(api, before, after),
      el("figcaption", {}, el("span", {}, api), memoryKey("baseline", before.points), memoryKey("trial", after.points)),
    );
  });
}

/**
 * Counts time from the first allocation, since how long a process takes to start is mostly noise.
 * @param {Memory | undefined} memory
 * @returns {Series}
 */
function aligned(memory) {
  if (!memory?.points.length) return { points: [], end: 0 };
  const [[start], [last]] = [memory.points[0], memory.points[memory.points.length - 1]];
  // A report from 0.1.0 does not say when a process ended, so its line stops at the last change.
  const end = Math.max(memory.end_us ?? 0, last);
  return { points: memory.points.map(([time, bytes]) => [time - start, bytes]), end: end - start };
}

/** @param {number} microseconds */
function duration(microseconds) {
  const [amount, unit] = microseconds < 1e6 ? [microseconds / 1e3, "ms"] : [microseconds / 1e6, "s"];
  return `${Number(amount.toPrecision(3))} ${unit}`;
}

/**
 * @param {string} run
 * @param {Memory["points"]} points
 */
function memoryKey(run, points) {
  const peak = points.reduce((most, [, bytes]) => Math.max(most, bytes), 0);
  const held = points.length ? `peak ${size(peak)}, ends at ${size(points[points.length - 1][1])}` : "none held";
  return el("span", { class: `key ${run}` }, `${run}: ${held}`);
}

/**
 * @param {string} api
 * @param {Series} baseline
 * @param {Series} trial
 */
function memoryPlot(api, baseline, trial) {
  const { width, height, left, right, top, bottom } = CHART;
  const end = Math.max(baseline.end, trial.end, 1);
  const peak = [...baseline.points, ...trial.points].reduce((most, [, bytes]) => Math.max(most, bytes), 1);
  const held = trial.points.at(-1)?.[1];
  const x = (/** @type {number} */ time) => left + (time / end) * (width - left - right);
  const y = (/** @type {number} */ bytes) => height - bottom - (bytes / peak) * (height - top - bottom);
  const steps = (/** @type {Series} */ run) =>
    `M${x(0)} ${y(0)}${run.points.map(([time, bytes]) => `H${x(time)}V${y(bytes)}`).join("")}H${x(run.end)}`;
  const level = (/** @type {number} */ bytes) => [
    svg("path", { class: "grid", d: `M${x(0)} ${y(bytes)}H${x(end)}` }),
    svg("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, size(bytes)),
  ];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${api} memory over time` },
    level(0),
    level(peak),
    svg("text", { x: x(0), y: height - 5 }, "first allocation"),
    svg("text", { x: x(end), y: height - 5, "text-anchor": "end" }, duration(end)),
    baseline.points.length > 0 && svg("path", { class: "baseline", d: `${steps(baseline)}V${y(0)}` }),
    held !== undefined && [
      svg("path", { class: "trial", d: steps(trial) }),
      // The last level may have no length, and a leak is just that level.
      svg("circle", { class: "end", cx: x(trial.end), cy: y(held), r: 4 }),
    ],
  );
}
