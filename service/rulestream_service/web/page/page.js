// Ids come from visitors, so they reach the document only as text nodes.
const POINTS = 40;
const WINDOW = 3; // seconds that a rate is taken over
const LONGEST_TRAIL = 5;

const $ = (selector) => document.querySelector(selector);
const whole = (number) => Math.round(number).toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const millis = (seconds) => (1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0);
const spaced = (name) => name.replaceAll("_", " ");

const samples = [];
const series = { throughput: [], latency: [], hits: [] };
let trail = [];
let asked = 0;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(action, ...children) {
  return Object.assign(element("button", "", ...children), { type: "button", onclick: action });
}

async function call(route, body) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${route}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    signal: AbortSignal.timeout(5000),
  });
  $("main").hidden = response.status === 401;
  $("#login").hidden = response.status !== 401;
  if (response.status === 401) {
    if (key) $("#login-note").textContent = "That key was refused.";
    throw new Error("a key is needed");
  }
  const result = await response.json();
  if (!response.ok) throw new Error(result.message);
  return result;
}

function showStatus(text, live) {
  $("#status").textContent = text;
  $("#status").classList.toggle("live", live);
}

const showError = (error) => showStatus(`Waiting: ${error.message}`, false);

function showFigure(name, value, format, note) {
  const points = series[name];
  if (value !== undefined && points.push(value) > POINTS) points.shift();
  const top = 1.3 * Math.max(...points) || 1;
  const line = points.map((y, x) => `${(100 * x) / Math.max(points.length - 1, 1)},${29 - (28 * y) / top}`);
  $(`#${name} b`).textContent = value === undefined ? "–" : format(value);
  $(`#${name} .note`).textContent = note;
  $(`#${name} polyline`).setAttribute("points", line.join(" "));
  $(`#${name} polygon`).setAttribute("points", points.length > 1 ? `0,30 ${line.join(" ")} 100,30` : "");
}

// Interpolated within a histogram's bucket, as Prometheus does.
function quantile(share, before, now) {
  const wanted = share * (now.answers - before.answers);
  if (!wanted) return undefined;
  let [low, below] = [0, 0];
  for (const [n, [high, total]] of now.latency.entries()) {
    const within = total - before.latency[n][1];
    if (within >= wanted) return low + ((high - low) * (wanted - below)) / (within - below);
    [low, below] = [high, within];
  }
  return low;
}

function showStats(now) {
  if (samples.length && now.events < samples.at(-1).events) samples.length = 0; // it has restarted
  if (samples.push(now) > WINDOW + 1) samples.shift();
  const before = samples[0];
  const rate = before === now ? undefined : (now.events - before.events) / (now.time - before.time);
  showFigure("throughput", rate, whole, `${whole(now.events)} since the start · ${whole(now.rejected)} refused`);
  const slow = quantile(0.99, before, now);
  const note = slow === undefined ? "No answers just now" : `99 in 100 within about ${millis(slow)} ms`;
  showFigure("latency", quantile(0.5, before, now), millis, note);
  const { all, ...bySource } = now.hit_rates;
  const best = Object.entries(bySource).sort((a, b) => b[1] - a[1]).slice(0, 3);
  const shares = best.map(([source, share]) => `${spaced(source)} ${percent(share)}`);
  showFigure("hits", all, percent, shares.join(" · ") || "No hits yet");
  showStatus(`Live · ${whole(now.articles)} articles`, true);
}

function reason({ source, if: body, support, confidence }) {
  if (!body.length) return [source === "trending" ? "Popular just now" : source === "new" ? "New here" : ""];
  const lead = { sequence: "Often comes after", session: "Often seen with", second_hop: "A step on from" };
  const figures = ` · ${percent(confidence)} confidence, support ${whole(support)}`;
  return [`${lead[source] ?? "Goes with"} `, element("b", "", body.join(" + ")), figures];
}

function entry({ item, score, because }, best) {
  const why = element("span", "why", ...(because ? reason(because) : []));
  const bar = element("span", "score");
  bar.style.setProperty("--share", `${(100 * score) / best}%`);
  bar.title = `score ${score}`;
  const parts = [element("span", "", element("span", "name", item), why), element("span", "source", spaced(because?.source ?? "")), bar];
  return element("li", "", button(() => lookAt(item), ...parts));
}

async function showList() {
  const [number, start] = [++asked, performance.now()];
  const { items } = await call("recommend", { items: trail, top: 10 });
  if (number !== asked) return;
  $("#took").textContent = `asked and answered in ${millis((performance.now() - start) / 1000)} ms`;
  $("#list").replaceChildren(...items.map((one) => entry(one, items[0].score)));
}

async function showTrending() {
  const { items } = await call("recommend", { top: 20 });
  $("#trending").replaceChildren(...items.map(({ item }) => button(() => lookAt(item), item)));
}

const without = (item) => trail.filter((other) => other !== item);
const lookAt = (item) => setTrail([...without(item), item].slice(-LONGEST_TRAIL));

function setTrail(items) {
  trail = items;
  $("#trail").replaceChildren(...items.map((item) => button(() => setTrail(without(item)), item)));
  showList().catch(showError);
}

// What is under the pointer or the keyboard's focus stays still.
const isStill = (selector) => $(selector).matches(":hover, :focus-within");

async function refresh(round) {
  try {
    showStats(await call("stats"));
    if (!$("#trending button") || (round % 10 === 0 && !isStill("#trending"))) await showTrending();
    if (!$("#list button") || (round % 2 === 0 && !isStill("#list"))) await showList();
  } catch (error) {
    showError(error);
  }
  setTimeout(refresh, 1000, round + 1);
}

function onSubmit(form, input, action) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    action($(input).value);
    $(input).value = "";
  };
}

onSubmit("#pick", "#article", lookAt);
onSubmit("#login", "#key", (key) => sessionStorage.setItem("key", key.trim()));
$("#reset").onclick = () => setTrail([]);
refresh(0);
