// What a variant would show as it is being edited, and why some article is not in it.
import { lookUp, namedList, titleOf } from "../lib/catalogue.js";
import { mayChange } from "../lib/cluster.js";
import { button, fill, h, withCode } from "../lib/dom.js";
import { remember } from "../lib/place.js";
import { articleLine, thumb } from "../parts/article.js";
import { card } from "../parts/frame.js";
import { rankedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { picker } from "../parts/picker.js";
import { reason } from "../parts/reasons.js";

const NOTHING = "This would be empty. Some kinds need an article in hand, or a user.";
const HELD_OUT = "Nothing: this variant is a hold-out, which the others are measured against.";

const explanation = ({ detail, because }) => [
  h("span", withCode(detail)),
  because && h("span.why", reason(because)),
];

/** The request names no placement, so it counts in no report. The address keeps `with`, `user` and `why`. */
export function preview(fieldsNow, query) {
  const inHand = h("div.chips");
  const answer = h("div", { id: "explained", role: "status" });
  const user = h("input", {
    value: query.get("user") ?? "",
    placeholder: "As this user, by id",
    ariaLabel: "As this user",
  });
  user.onchange = () => set("user", user.value);

  function set(name, value) {
    if (value) query.set(name, value);
    else query.delete(name);
    remember(query);
    list.reload();
  }

  async function load() {
    const { share, ...fields } = fieldsNow();
    const [item, why] = [query.get("with"), query.get("why")];
    const about = { ...(item && { items: [item] }), ...(why && { explain: [why] }) };
    const { items, degraded, ignored, explained } = await namedList({
      ...fields,
      ...about,
      user: query.get("user"),
    });
    const found = explained?.[why];
    await lookUp([item, why, ...(found?.because?.if ?? [])].filter(Boolean));
    const nothing = fields.top === 0 ? HELD_OUT : NOTHING;
    return { items, degraded, ignored, item, why, found, nothing };
  }

  function draw({ ignored, item, why, found, nothing, ...list }) {
    fill(inHand, item && button(".chip.chosen", () => set("with"), thumb(item), h("span", titleOf(item))));
    fill(answer, found && articleLine(why, explanation(found)));
    return [
      ignored && h("p.problem", `These fields mean nothing here: ${ignored.join(", ")}.`),
      rankedList(list, { nothing }),
    ];
  }

  const list = live(load, draw);
  const context = h(
    "div.inputs",
    picker("With this article in hand", (item) => set("with", item)),
    mayChange() && user,
  );
  const element = h(
    "div.stack",
    card(
      { id: "list", title: "Preview", note: "It follows your edits, and counts in no report." },
      context,
      inHand,
      list,
    ),
    card(
      { id: "why", title: "Why is this article not here?" },
      picker("Find the article", (item) => set("why", item)),
      answer,
    ),
  );
  return Object.assign(element, { reload: list.reload });
}
