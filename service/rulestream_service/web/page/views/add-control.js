// The small forms that add a control to a variant.
import { fill, form, h } from "../lib/dom.js";
import { labelled, select } from "../parts/frame.js";
import { picker } from "../parts/picker.js";

const text = (placeholder) => h("input", { required: true, placeholder });
const number = (value, min = 1, step = 1) => h("input", { type: "number", required: true, value, min, step });

/** What looks like a number or a truth value is taken as one. */
const typed = (value) => (/^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(value) ? JSON.parse(value) : value);

const TESTS = new Map([
  ["is", (value) => value],
  ["is not", (value) => ({ not: value })],
  ["is at least", (value) => ({ min: value })],
  ["is at most", (value) => ({ max: value })],
  ["is as in the article in hand", (_, name) => ({ item: name })],
]);

function conditionInputs() {
  const name = text("price");
  const value = text("20");
  const needsValue = (test) => (value.disabled = test === "is as in the article in hand");
  const test = select(
    [...TESTS.keys()].map((words) => [words, words]),
    "is",
    needsValue,
  );
  return {
    inputs: [labelled("Attribute", name), labelled("Test", test), labelled("Value", value)],
    read: () => [name.value.trim(), TESTS.get(test.value)(typed(value.value.trim()), name.value.trim())],
  };
}

const isRange = (test) => test?.min !== undefined || test?.max !== undefined;
const adding = (action, ...inputs) => form(".inputs", action, inputs, h("button.plain", "Add"));

// Each takes the variant's fields, and a function that merges news into them.
const FORMS = new Map(
  Object.entries({
    "Only articles where…"(fields, add) {
      const { inputs, read } = conditionInputs();
      return adding(() => {
        const [name, test] = read();
        const old = fields.where?.[name];
        add({
          where: { ...fields.where, [name]: isRange(old) && isRange(test) ? { ...old, ...test } : test },
        });
      }, inputs);
    },
    "Never show an article"(fields, add) {
      return picker("Find the article", (item) => add({ exclude: [...(fields.exclude ?? []), item] }));
    },
    "Pin an article"(fields, add) {
      const place = number(1);
      const pin = (item) => add({ pin: { ...fields.pin, [item]: place.valueAsNumber } });
      return h("div.inputs", labelled("In place", place), picker("Find the article", pin));
    },
    "Boost or bury"(fields, add) {
      const { inputs, read } = conditionInputs();
      const by = number(2, 0, "any");
      const boost = () => ({ where: Object.fromEntries([read()]), by: by.valueAsNumber });
      return adding(
        () => add({ boost: [...(fields.boost ?? []), boost()] }),
        inputs,
        labelled("Scores ×", by),
      );
    },
    "Limit how many are alike"(fields, add) {
      const name = text("brand");
      const most = number(2);
      const limit = () => add({ max_per: { ...fields.max_per, [name.value.trim()]: most.valueAsNumber } });
      return adding(limit, labelled("At most", most), labelled("For each", name));
    },
    "Keep places for new articles"(_, add) {
      const slots = number(2);
      const hours = number(24);
      const keep = () => add({ fresh: { slots: slots.valueAsNumber, hours: hours.valueAsNumber } });
      return adding(keep, labelled("Places", slots), labelled("Newer than, in hours", hours));
    },
  }),
);

export function addControl(fields, changed) {
  const inputs = h("div");
  const choices = [["", "Add a control…"], ...[...FORMS.keys()].map((words) => [words, words])];
  const choice = select(choices, "", (words) => fill(inputs, FORMS.get(words)?.(fields, add)));
  choice.ariaLabel = "Add a control";

  function add(news) {
    Object.assign(fields, news);
    choice.value = "";
    choice.focus();
    inputs.replaceChildren();
    changed();
  }

  return h("div.adding", choice, inputs);
}
