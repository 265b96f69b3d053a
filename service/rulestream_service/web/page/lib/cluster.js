// The one poll of the whole cluster, which the status line and the overview follow.
import { get } from "./api.js";
import { counted, sum } from "./format.js";

export const POLL_MS = 1000;
const MUCH_LAG = 10_000; // records

export const cluster = { latest: null, heardAt: 0, failure: null };
const followers = new Map();
let timer;
let polls = 0;

export const mayChange = () => cluster.latest?.key === "full";

/** Call `action` after each poll, for as long as the element is in the page. */
export function onCluster(element, action) {
  followers.set(element, action);
}

export async function pollNow() {
  clearTimeout(timer);
  const number = ++polls;
  const news = await get("cluster").then(
    (latest) => ({ latest, heardAt: Date.now(), failure: null }),
    (failure) => ({ failure }),
  );
  if (number !== polls) return;
  Object.assign(cluster, news);
  if (cluster.failure?.status !== 401) timer = setTimeout(() => document.hidden || pollNow(), POLL_MS);
  for (const [element, action] of followers) {
    if (element.isConnected) action();
    else followers.delete(element);
  }
}

document.addEventListener("visibilitychange", () => document.hidden || pollNow());

/** Return a sentence for each thing that is wrong. */
export function troubles({ workers, silent, complete }) {
  if (workers.some((worker) => worker.kafka_down)) {
    return ["Kafka cannot be reached. Lists are still served, but nothing new is learned."];
  }
  const stuck = workers.filter((worker) => !worker.healthy).length;
  const lag = sum(workers.map((worker) => worker.lag));
  return [
    silent.length && `No reply from ${counted(silent.length, "worker")}.`,
    stuck && `Stuck: ${counted(stuck, "worker")}.`,
    !complete && "Some visitors have no worker just now, so their lists are not personal.",
    lag > MUCH_LAG && `The workers are ${counted(lag, "record")} behind.`,
  ].filter(Boolean);
}
