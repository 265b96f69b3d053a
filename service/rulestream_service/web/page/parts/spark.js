// A small chart of one figure over the last minute.
import { svg } from "../lib/dom.js";
import { SPAN_MS } from "../lib/trend.js";

const SHORTEST_MS = 10_000;

/** A point without the figure breaks the line, so that an outage shows as a gap. */
export function spark(points, figure) {
  const runs = [[]];
  for (const point of points) {
    if (point[figure] === undefined) runs.push([]);
    else runs.at(-1).push(point);
  }
  const known = runs.flat();
  const end = points.at(-1)?.at;
  const span = Math.min(SPAN_MS, Math.max(SHORTEST_MS, end - known[0]?.at));
  const top = 1.3 * Math.max(...known.map((point) => point[figure])) || 1;
  const x = (point) => 100 - (100 * (end - point.at)) / span;

  function draw(run) {
    const line = run.map((point) => `${x(point)},${29 - (28 * point[figure]) / top}`).join(" ");
    const area = `${x(run[0])},30 ${line} ${x(run.at(-1))},30`;
    return [svg("polygon", { points: area }), svg("polyline", { points: line })];
  }

  const box = { class: "spark", viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", box, runs.filter((run) => run.length > 1).map(draw));
}
