// Shelves: the placements that are defined.
import { get } from "../lib/api.js";
import { lookUp } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { percent, sum } from "../lib/format.js";
import { href } from "../lib/place.js";
import { card, empty, heading, tag } from "../parts/frame.js";
import { live } from "../parts/live.js";
import { controlsOf, itemsNamed, summaryOf } from "./controls.js";

function placementCard([name, { variants }]) {
  const shares = Object.values(variants).map((fields) => fields.share ?? 1);
  const rows = Object.entries(variants).map(([variant, fields], n) => {
    const words = [summaryOf(fields), ...controlsOf(fields).map((control) => control.words)].join(" · ");
    return h(
      "li",
      h("span", h("span.name", variant), h("span.why", words)),
      tag(percent(shares[n] / sum(shares)), "accent"),
    );
  });
  const tools = [
    h("a", { href: href("results", { placement: name }) }, "Results"),
    h("a", { href: href("shelves", { placement: name }) }, "Edit"),
  ];
  return card({ title: name, tools }, h("ul.rows", rows));
}

export function shelves() {
  async function load() {
    const placements = Object.entries(await get("placements"));
    await lookUp(placements.flatMap(([, { variants }]) => Object.values(variants).flatMap(itemsNamed)));
    return placements;
  }

  const none = () =>
    card(
      { title: "No shelf is defined yet" },
      empty("Make one, and have your site ask for it by name: ", h("code", '{"placement": "home"}')),
    );
  const add = h("a.primary", { href: href("shelves", { placement: "" }) }, "New shelf");
  return [
    heading(
      "Shelves",
      "A shelf is a place on your site, which asks for its list by name. Changes here need no deployment.",
      add,
    ),
    live(load, (placements) =>
      placements.length ? h("div.columns", placements.map(placementCard)) : none(),
    ),
  ];
}
