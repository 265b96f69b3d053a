// The frame around the views: the address, the key form and the status line.
import { forgetKey, hasKey, keepKey } from "./lib/api.js";
import { cluster, onCluster, pollNow, troubles } from "./lib/cluster.js";
import { $ } from "./lib/dom.js";
import { clock, counted } from "./lib/format.js";
import { here, onMove } from "./lib/place.js";
import { article } from "./views/article.js";
import { articles } from "./views/articles.js";
import { overview } from "./views/overview.js";
import { results } from "./views/results.js";
import { rules } from "./views/rules.js";
import { shelf } from "./views/shelf.js";
import { shelves } from "./views/shelves.js";
import { visitors } from "./views/visitors.js";

const VIEWS = new Map([
  ["", overview],
  ["articles", (query) => (query.has("item") ? article(query) : articles(query))],
  ["rules", rules],
  ["visitors", visitors],
  ["shelves", (query) => (query.has("placement") ? shelf(query) : shelves())],
  ["results", results],
]);
let shownWith = null; // the kind of key that the view was drawn for

function showView() {
  const { view, query } = here();
  const name = VIEWS.has(view) ? view : "";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = name ? `${link.textContent} · Rulestream` : "Rulestream";
  }
  if (shownWith) $("main").replaceChildren(...VIEWS.get(name)(query));
}

function showStatus(text, tone, warning = "") {
  $("#status").textContent = text;
  $("#status").className = tone;
  $("#warning").hidden = !warning;
  if ($("#warning").textContent !== warning) $("#warning").textContent = warning;
}

function showCluster() {
  const { latest, failure } = cluster;
  const locked = failure?.status === 401;
  $("#login").hidden = !locked;
  $("main").hidden = locked;
  $("#logout").hidden = locked || !hasKey();
  document.body.classList.toggle("stale", Boolean(failure));
  if (locked) {
    if (hasKey()) $("#login-note").textContent = "That key was refused.";
    forgetKey();
    shownWith = null;
    $("main").replaceChildren();
    return showStatus("Locked", "");
  }
  if (failure) {
    const stale = latest ? ` What you see is stale: it is from ${clock(cluster.heardAt)}.` : "";
    return showStatus("Not live", "bad", `${failure.message}${stale} This page keeps trying.`);
  }
  const found = troubles(latest);
  if (found.length) showStatus("Needs attention", "warm", found.join(" "));
  else showStatus(`Live · ${counted(latest.workers[0].stats.articles, "article")}`, "good");
  if (shownWith !== latest.key) {
    shownWith = latest.key;
    showView();
  }
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  const usable = keepKey($("#key").value);
  $("#login-note").textContent = usable
    ? ""
    : "A key has only plain letters, digits and signs. Look for a curly quote.";
  $("#key").value = "";
  if (usable) pollNow();
};
$("#logout").onclick = () => {
  forgetKey();
  pollNow();
};
onMove(() => {
  showView();
  scrollTo(0, 0);
  $("main h1")?.focus({ preventScroll: true });
});
onCluster(document.body, showCluster);
showView();
pollNow();
