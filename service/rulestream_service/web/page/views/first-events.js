// What an empty service shows: the command that sends it its first events.
import { hasKey } from "../lib/api.js";
import { button, h } from "../lib/dom.js";
import { toast } from "../parts/changing.js";
import { card } from "../parts/frame.js";

const EVENTS = [
  { type: "item", item: "tent", attributes: { title: "Two-person tent", price: 120 } },
  { type: "item", item: "stove", attributes: { title: "Camping stove", price: 35 } },
  { type: "click", user: "ann", item: "tent" },
  { type: "click", user: "ann", item: "stove" },
];

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command(text) {
  const code = h("code", text);
  async function copy() {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      toast("It is selected: copy it with your keyboard."); // a page on plain HTTP has no clipboard
    }
  }
  return h("div.command", h("pre", code), button(".plain.small", copy, "Copy"));
}

export function firstEvents() {
  const address = new URL(".", location).href.slice(0, -1);
  const key = hasKey() ? ' -H "Authorization: Bearer $RULESTREAM_API_KEY"' : "";
  const body = `[\n${EVENTS.map((event) => `  ${JSON.stringify(event)}`).join(",\n")}]`;
  return card(
    {
      id: "first-events",
      title: "No events yet",
      note: "Run this in a terminal, and this page comes alive.",
    },
    command(`curl ${quoted(`${address}/v1/events`)}${key} -d '${body}'`),
    h("p.note", "Or send an export of your own orders, clicks or products:"),
    command(`rulestream send orders.csv --url ${quoted(address)}`),
  );
}
