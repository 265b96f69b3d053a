// Articles: search, and those that are recommended most.
import { get } from "../lib/api.js";
import { isHidden, learn } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { remember } from "../lib/place.js";
import { articleLink, hideButton } from "../parts/article.js";
import { card, empty, heading, table } from "../parts/frame.js";
import { live } from "../parts/live.js";
import { TYPING_MS, search } from "../parts/picker.js";
import { share } from "../parts/rules.js";

const SHOWN = 20;

function finder(query, reload) {
  const words = "Search by title or id";
  const input = h("input", { type: "search", placeholder: words, ariaLabel: words, maxLength: 1024 });
  input.value = query.get("q") ?? "";
  const load = async () => (await search(input.value, SHOWN)).map((item) => [item, isHidden(item)]);
  const row = ([item]) => h("li", articleLink(item), hideButton(item, reload));
  const found = live(load, (items) =>
    items.length ? h("ul.rows", items.map(row)) : empty("No such article."),
  );
  let timer;
  input.oninput = () => {
    remember(input.value ? { q: input.value } : {});
    clearTimeout(timer);
    timer = setTimeout(found.reload, TYPING_MS);
  };
  const about = { id: "found", title: "Find an article", note: "The most popular matches come first." };
  return [card(about, h("div.picker", input), found), found];
}

function mostRecommended(reload) {
  async function load() {
    const found = await get("most-recommended");
    learn(found.items);
    return found;
  }

  function draw({ lists, items }) {
    if (!items.length) return empty("No visitor has a list yet.");
    const rows = items.map((one) => [
      articleLink(one.item),
      share(one.lists / lists),
      hideButton(one.item, reload),
    ]);
    const note = `In the lists that the latest ${counted(lists, "visitor")} would get now. Look for postage, fees and samples.`;
    return [h("p.note", note), table(["Article", "#Share of lists", ""], rows)];
  }

  return live(load, draw);
}

export function articles(query) {
  const [searching, found] = finder(query, reload);
  const most = mostRecommended(reload);

  function reload() {
    found.reload();
    most.reload();
  }

  return [
    heading("Articles", "Open one to see its shelves and its rules."),
    h("div.columns.ragged", searching, card({ id: "most", title: "Most recommended" }, most)),
  ];
}
