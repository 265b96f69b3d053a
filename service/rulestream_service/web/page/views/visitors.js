// Visitors: what is held on one, their list, and the means to export and to forget them.
import { find } from "../lib/api.js";
import { lookUp, namedList } from "../lib/catalogue.js";
import { mayChange } from "../lib/cluster.js";
import { button, form, h } from "../lib/dom.js";
import { go } from "../lib/place.js";
import { change, changeButton, confirmed } from "../parts/changing.js";
import { card, empty, heading, select } from "../parts/frame.js";
import { rankedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { held, itemsHeld, totals } from "./held.js";

const BY = [
  ["user", "User id"],
  ["session", "Session id"],
];

function lookUpForm(by, id) {
  const kind = Object.assign(select(BY, by), { ariaLabel: "Kind of id" });
  const input = h("input", {
    value: id,
    required: true,
    maxLength: 1024,
    ariaLabel: "Id",
    placeholder: "As your site sends it",
  });
  return form(
    ".card.field.look-up",
    () => go("visitors", { [kind.value]: input.value }),
    kind,
    input,
    h("button.primary", "Look up"),
  );
}

function download(visitor) {
  const href = URL.createObjectURL(
    new Blob([JSON.stringify(visitor, null, 2)], { type: "application/json" }),
  );
  h("a", { href, download: "visitor.json" }).click();
  URL.revokeObjectURL(href);
}

function details(by, typed) {
  async function load() {
    const visitor =
      (await find("visitors", { [by]: typed })) ?? (await find("visitors", { [by]: typed.trim() || typed }));
    if (!visitor) return null;
    await lookUp(itemsHeld(visitor));
    return [
      visitor,
      await namedList({ [by]: visitor[by], top: 10 }).then(({ items, degraded }) => ({ items, degraded })),
    ];
  }

  async function forget(id) {
    const detail = "Their visits, orders, ratings and profile are erased. This cannot be undone.";
    if (await confirmed(`Forget ${id}?`, detail, "Forget"))
      change({ type: "forget", [by]: id }, "Forgotten.", shown.reload);
  }

  function draw(found) {
    if (!found) return card({ title: "No such visitor" }, empty(`Nothing is held under this ${by} id.`));
    const [visitor, list] = found;
    const tools = h(
      "div.tools",
      button(".plain", () => download(visitor), "Export"),
      changeButton(".plain", () => forget(visitor[by]), "Forget…"),
    );
    return [
      card(
        { id: "visitor", title: `${by === "user" ? "User" : "Session"} ${visitor[by]}`, tools },
        totals(visitor),
      ),
      h(
        "div.columns.wide-right.ragged",
        h("div.stack", held(visitor)),
        card({ id: "list", title: "Their list, and why" }, rankedList(list)),
      ),
    ];
  }

  const shown = live(load, draw);
  shown.classList.add("stack");
  return shown;
}

export function visitors(query) {
  const top = heading("Visitors", "See all that is held on one visitor, export it, or erase it.");
  if (!mayChange())
    return [top, card({ title: "This needs the full key" }, empty("The key that you gave is read-only."))];
  const by = query.has("session") ? "session" : "user";
  const id = query.get(by) ?? "";
  return [top, lookUpForm(by, id), ...(id ? [details(by, id)] : [])];
}
