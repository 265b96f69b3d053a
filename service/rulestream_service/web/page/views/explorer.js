// The overview's explorer: pick some articles, and see what would be recommended next.
import { lookUp, namedList, titleOf } from "../lib/catalogue.js";
import { button, fill, h } from "../lib/dom.js";
import { remember } from "../lib/place.js";
import { thumb } from "../parts/article.js";
import { card, empty } from "../parts/frame.js";
import { rankedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { picker } from "../parts/picker.js";

const LONGEST_TRAIL = 5;
const NOTHING = "No article may be shown yet. Each needs an item event, or a few different visitors.";

const chip = (item, action) => button(".chip", action, thumb(item), h("span", titleOf(item)));

export function explorer(query) {
  let trail = query.getAll("seen").slice(-LONGEST_TRAIL);
  const without = (item) => trail.filter((other) => other !== item);
  const lookAt = (item) => setTrail([...without(item), item].slice(-LONGEST_TRAIL));

  const seen = h("div.chips", { id: "trail" });
  const showTrail = () =>
    fill(
      seen,
      trail.map((item) => chip(item, () => setTrail(without(item)))),
    );

  async function load() {
    await lookUp(trail);
    if (!seen.children.length) showTrail(); // after a reload, once the names are known
    return (await namedList({ items: trail, top: 10 })).items;
  }

  const list = live(load, (items) => rankedList({ items }, { onPick: lookAt, nothing: NOTHING }), {
    every: 2000,
  });
  const next = card({ id: "list", title: "Recommended next" }, list);
  const trending = live(
    async () => (await namedList({ top: 8 })).items.map((entry) => entry.item),
    (items) =>
      items.length
        ? h(
            "div.chips",
            items.map((item) => chip(item, () => lookAt(item))),
          )
        : empty("Nothing yet."),
    { every: 5000 },
  );
  trending.id = "trending";

  function setTrail(items) {
    trail = items;
    remember(
      items.map((item) => ["seen", item]),
      { step: true },
    );
    showTrail();
    list.reload();
    // On a phone the list is below the fold.
    if (next.getBoundingClientRect().top > innerHeight / 2 && next.offsetLeft <= browse.offsetLeft) {
      next.scrollIntoView();
    }
  }

  const browse = card(
    {
      title: "Browse as a visitor",
      note: "Pick articles and watch the list change. Nothing you do here is learned.",
      tools: button(".quiet", () => setTrail([]), "Start again"),
    },
    picker("Find an article by title or id", lookAt),
    h("h3", "You have looked at"),
    seen,
    h("h3", "Trending now"),
    trending,
  );
  return h("div.columns.wide-right", browse, next);
}
