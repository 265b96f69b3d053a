// The pieces that every view is laid out with.
import { button, h, styled } from "../lib/dom.js";

export function heading(title, note, ...tools) {
  return h("div.title", h("div", h("h1", { tabIndex: -1 }, title), note && h("p.note", note)), tools);
}

/** `about` has `title`, and perhaps `id`, `note` and `tools`. */
export function card({ id, title, note, tools }, ...children) {
  const top = h("div.heading", h("h2", title), tools);
  return h("section.card", id ? { id } : {}, top, note && h("p.note", note), children);
}

export const empty = (...words) => h("p.empty", words);
export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, text);
export const bar = (share) => styled(h("span.bar"), { share: `${100 * share}%` });
export const labelled = (text, control) => h("label", h("span", text), control);

export function select(options, value, onchange = () => {}) {
  const made = h(
    "select",
    options.map(([value, text]) => h("option", { value }, text)),
  );
  return Object.assign(made, { value, onchange: () => onchange(made.value) });
}

/** A row of buttons of which one is on. `options` holds pairs of a value and its text. */
export function tabs(options, value, onchange) {
  const choose = (chosen) => buttons.forEach((one, n) => (one.ariaPressed = options[n][0] === chosen));
  const buttons = options.map(([value, text]) =>
    button(
      "",
      () => {
        choose(value);
        onchange(value);
      },
      text,
    ),
  );
  choose(value);
  return h("div.tabs", buttons);
}

/** Columns whose name starts with # hold numbers. On a phone each row becomes a block. */
export function table(columns, rows) {
  const kind = (n) => (columns[n].startsWith("#") ? ".number" : "");
  const names = columns.map((name) => name.replace("#", ""));
  function cell(content, n) {
    const made = h(`td${kind(n)}`, [content]);
    made.dataset.name = names[n];
    return made;
  }
  const head = h(
    "thead",
    h(
      "tr",
      names.map((name, n) => h(`th${kind(n)}`, name)),
    ),
  );
  return h(
    "table",
    head,
    h(
      "tbody",
      rows.map((row) => h("tr", row.map(cell))),
    ),
  );
}

export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}
