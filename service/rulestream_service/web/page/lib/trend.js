// The overview's figures over time, summed over all workers.
import { POLL_MS, cluster, onCluster } from "./cluster.js";
import { sum } from "./format.js";

export const SPAN_MS = 60_000;
const WINDOW = 3; // polls that a rate is taken over
const LONGEST_STEP_MS = 4 * POLL_MS;

/** Each point has `at`, and those of `rate`, `median`, `slow` and `hits` that are known. */
export const points = [];
let samples = [];

// Interpolated within a histogram's bucket, as Prometheus does.
function quantile(share, answers, buckets) {
  if (answers <= 0) return undefined;
  let low = 0;
  let below = 0;
  for (const [high, within] of buckets) {
    if (within >= share * answers) return low + ((high - low) * (share * answers - below)) / (within - below);
    low = high;
    below = within;
  }
  return low;
}

/** Each worker is compared with itself, so it does not matter which of them replied, or which restarted. */
function between(earlier, later) {
  const pairs = later.flatMap(({ run, stats }) => {
    const before = earlier.find((worker) => worker.run === run)?.stats;
    return before && before.time < stats.time ? [[before, stats]] : [];
  });
  if (!pairs.length) return {};
  const gained = (read) => sum(pairs.map(([before, now]) => read(now) - read(before)));
  const answers = gained((stats) => stats.answers);
  const buckets = later[0].stats.latency.map(([high], n) => [high, gained((stats) => stats.latency[n][1])]);
  return {
    rate: sum(pairs.map(([before, now]) => (now.events - before.events) / (now.time - before.time))),
    median: quantile(0.5, answers, buckets),
    slow: quantile(0.99, answers, buckets),
  };
}

/** The mean over the workers that have tested any list, by source and under "all". */
export function hitRates(workers) {
  const tested = workers.map((worker) => worker.stats.hit_rates).filter((rates) => "all" in rates);
  const sources = new Set(tested.flatMap(Object.keys));
  const mean = (source) => sum(tested.map((rates) => rates[source] ?? 0)) / tested.length;
  return Object.fromEntries([...sources].map((source) => [source, mean(source)]));
}

function note() {
  const at = Date.now();
  if (cluster.failure || at - points.at(-1)?.at > LONGEST_STEP_MS) {
    samples = [];
    points.push({ at }); // a gap in every line
  }
  if (!cluster.failure) {
    const { workers } = cluster.latest;
    samples = [...samples.slice(-WINDOW), workers];
    points.push({ at, ...between(samples[0], workers), hits: hitRates(workers).all });
  }
  while (points[0].at < at - SPAN_MS) points.shift();
}

onCluster(document.documentElement, note);
