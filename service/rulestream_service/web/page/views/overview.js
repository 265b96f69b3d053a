// Overview: the live figures, the explorer, and the health of the cluster.
import { cluster, onCluster } from "../lib/cluster.js";
import { fill, h } from "../lib/dom.js";
import { millis, percent, sum, whole } from "../lib/format.js";
import { hitRates, points } from "../lib/trend.js";
import { tag } from "../parts/frame.js";
import { sourceName } from "../parts/reasons.js";
import { spark } from "../parts/spark.js";
import { explorer } from "./explorer.js";
import { firstEvents } from "./first-events.js";
import { health } from "./health.js";

function figure(id, title, name, format, unit, note) {
  // In an outage the last figure stays, marked as stale.
  const last = cluster.failure ? points.findLast((point) => "hits" in point) : points.at(-1);
  const value = last?.[name];
  return h(
    "article.card",
    { id },
    h("h2", title, cluster.failure && tag("stale", "warm")),
    h("p.figure", h("b", value === undefined ? "–" : format(value)), ` ${unit}`),
    h("p.note", note(last ?? {})),
    spark(points, name),
  );
}

function figures({ workers }) {
  const total = (name) => whole(sum(workers.map((worker) => worker.stats[name])));
  const totals = () => `${total("events")} since the start · ${total("rejected")} refused`;
  const slowest = ({ slow }) =>
    slow === undefined ? "No answers just now" : `99 in 100 within about ${millis(slow)} ms`;

  function bestSources() {
    const { all, ...bySource } = hitRates(workers);
    const best = Object.entries(bySource)
      .sort((a, b) => b[1] - a[1])
      .slice(0, 3);
    return (
      best.map(([source, share]) => `${sourceName(source)} ${percent(share)}`).join(" · ") || "No hits yet"
    );
  }

  return [
    figure("throughput", "Throughput", "rate", whole, "events a second", totals),
    figure("latency", "Latency", "median", millis, "ms from event to list, median", slowest),
    figure("hits", "Hit rate", "hits", percent, "of next clicks were in the top 10", bestSources),
  ];
}

export function overview(query) {
  const top = h("section.figures", { ariaLabel: "Live figures" });
  const start = firstEvents();
  const browsing = explorer(query);
  const bottom = h("div.columns.wide-left.health");

  function show() {
    const isEmpty = cluster.latest.workers.every((worker) => !worker.stats.articles);
    start.hidden = !isEmpty;
    browsing.hidden = isEmpty;
    fill(top, figures(cluster.latest));
    const isBeingCopied = !getSelection().isCollapsed && bottom.contains(getSelection().anchorNode);
    if (!isBeingCopied) fill(bottom, health(cluster.latest));
  }

  onCluster(top, show);
  show();
  return [h("h1.unseen", { tabIndex: -1 }, "Overview"), start, top, browsing, bottom];
}
