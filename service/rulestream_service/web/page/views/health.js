// The overview's workers, and the events that they have refused.
import { cluster } from "../lib/cluster.js";
import { h, withCode } from "../lib/dom.js";
import { counted, moment, spaced, whole } from "../lib/format.js";
import { card, empty, table, tag } from "../parts/frame.js";

const LATEST = 5;

function state(worker) {
  if (cluster.failure) return tag("unknown");
  if (worker.kafka_down) return tag("no Kafka", "bad");
  if (!worker.healthy) return tag("stuck", "bad");
  return worker.ready ? tag("serving", "good") : tag("catching up", "warm");
}

function workerTable({ workers, silent }) {
  const rows = workers.map((worker) => [
    worker.url ?? "This server",
    state(worker),
    whole(worker.partitions),
    whole(worker.stats.events),
    whole(worker.lag),
  ]);
  const lost = silent.map((url) => [url, tag("no reply", "bad"), "–", "–", "–"]);
  return table(["Worker", "State", "#Partitions", "#Events", "#Behind by"], [...rows, ...lost]);
}

function refusals({ workers }) {
  const totals = new Map();
  for (const [cause, count] of workers.flatMap((worker) => Object.entries(worker.refused))) {
    totals.set(cause, count + (totals.get(cause) ?? 0));
  }
  if (!totals.size) return empty("No event has been refused.");
  const latest = workers.flatMap((worker) => worker.refusals).sort((a, b) => b.time - a.time);
  const line = ({ time, cause, message }) =>
    h("li", h("span", withCode(message || spaced(cause))), h("span.note", moment(1000 * time)));
  return [
    h(
      "p.chips",
      [...totals].map(([cause, count]) => tag(`${spaced(cause)}: ${counted(count, "event")}`, "warm")),
    ),
    h("ul.lines", latest.slice(0, LATEST).map(line)),
  ];
}

export function health(latest) {
  return [
    card({ id: "workers", title: "Workers" }, workerTable(latest)),
    card({ id: "refusals", title: "Refused events" }, refusals(latest)),
  ];
}
