// One shelf: its variants, edited beside a live preview.
import { get } from "../lib/api.js";
import { lookUp } from "../lib/catalogue.js";
import { button, fill, h } from "../lib/dom.js";
import { go, href, remember } from "../lib/place.js";
import { change, changeButton, confirmed, toast } from "../parts/changing.js";
import { card, heading, labelled, select, tabs, tag } from "../parts/frame.js";
import { live } from "../parts/live.js";
import { itemsNamed } from "./controls.js";
import { preview } from "./preview.js";
import { variantForm } from "./variant.js";

const GOALS = [
  ["", "Automatic"],
  ["revenue", "Revenue"],
  ["orders", "Orders"],
  ["clicks", "Clicks"],
];
const NEW = { variants: { main: { share: 100, top: 8 } } };

function editor(savedName, saved, query) {
  const variants = Object.entries(structuredClone(saved.variants)).map(([name, fields]) => ({
    name,
    fields,
  }));
  let current = variants[0];
  const name = h("input", {
    value: savedName,
    maxLength: 100,
    placeholder: "home",
    disabled: Boolean(savedName),
  });
  const goal = select(GOALS, saved.goal ?? "", changed);
  const unsaved = Object.assign(tag("not saved yet", "warm"), { hidden: Boolean(savedName) });
  const choices = h("div.tools");
  const fields = h("div");
  const shown = preview(() => current.fields, query);

  function showChoices() {
    const options = variants.map((variant) => [variant, variant.name || "…"]);
    const removal = variants.length > 1 && button(".quiet", removeVariant, "Remove this one");
    fill(choices, tabs(options, current, choose), button(".quiet", addVariant, "Add a variant"), removal);
  }

  function changed() {
    unsaved.hidden = false;
    showChoices();
    shown.reload();
  }

  function choose(variant) {
    current = variant;
    fill(fields, variantForm(variant, changed));
    shown.reload();
  }

  /** It starts as a copy, with half of the original's visitors. */
  function addVariant() {
    if (current.fields.share) current.fields.share /= 2;
    variants.push({ name: `variant ${variants.length + 1}`, fields: structuredClone(current.fields) });
    choose(variants.at(-1));
    changed();
  }

  function removeVariant() {
    variants.splice(variants.indexOf(current), 1);
    choose(variants[0]);
    changed();
  }

  async function save() {
    const placement = savedName || name.value.trim();
    const byName = Object.fromEntries(variants.map((variant) => [variant.name, variant.fields]));
    if (!placement) return toast("Give the shelf a name.");
    if (Object.keys(byName).length < variants.length) return toast("Two variants have the same name.");
    const taken =
      !savedName &&
      (await get("placements").then(
        (all) => Object.hasOwn(all, placement),
        () => false,
      ));
    if (
      taken &&
      !(await confirmed(`Replace ${placement}?`, "There is a shelf of this name already.", "Replace"))
    )
      return;
    const event = { type: "placement", placement, variants: byName, goal: goal.value || undefined };
    if (!(await change(event, "Saved. Your site gets it within a second."))) return;
    savedName = placement;
    name.disabled = unsaved.hidden = true;
    query.set("placement", placement);
    remember(query);
  }

  async function remove() {
    const detail = "Requests that name it will get the ordinary list.";
    if (!(await confirmed(`Remove ${savedName}?`, detail, "Remove"))) return;
    if (await change({ type: "placement", placement: savedName, variants: null }, "Removed.")) go("shelves");
  }

  showChoices();
  fill(fields, variantForm(current, changed));
  const tools = h(
    "div.tools",
    unsaved,
    savedName && changeButton(".plain", remove, "Remove…"),
    changeButton(".primary", save, "Save"),
  );
  const settings = h(
    "div.stack",
    h(
      "section.card",
      h("div.inputs", labelled("Shelf's name", name), labelled("Judge the variants by", goal)),
    ),
    card(
      {
        id: "variant",
        title: "Variants",
        note: "With two or more, visitors are split and Results compares them. A saved change starts that afresh.",
      },
      choices,
      fields,
    ),
  );
  return [heading(savedName || "New shelf", "", tools), h("div.columns.ragged", settings, shown)];
}

export function shelf(query) {
  const name = query.get("placement");

  async function load() {
    const saved = name ? new Map(Object.entries(await get("placements"))).get(name) : NEW;
    if (saved) await lookUp(Object.values(saved.variants).flatMap(itemsNamed));
    return saved ?? null;
  }

  const page = live(load, (saved) => (saved ? editor(name, saved, query) : heading("No such shelf")));
  page.classList.add("stack");
  return [h("a.back", { href: href("shelves") }, "← All shelves"), page];
}
