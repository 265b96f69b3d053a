// The form for one variant of a shelf. It changes `variant.name` and `variant.fields` in place.
import { lookUp } from "../lib/catalogue.js";
import { button, fill, h } from "../lib/dom.js";
import { labelled, select } from "../parts/frame.js";
import { KINDS } from "../parts/reasons.js";
import { addControl } from "./add-control.js";
import { controlsOf, itemsNamed } from "./controls.js";

export function variantForm(variant, onChange) {
  const { fields } = variant;
  const basics = h("div.inputs");
  const controls = h("div.chips.controls");
  const json = h("textarea", { rows: 8, spellcheck: false, ariaLabel: "All fields as JSON" });
  const problem = h("p.problem", { role: "alert" });

  function showControls() {
    const chip = ({ words, remove }) => button(".chip.chosen", () => changed(remove()), h("span", words));
    fill(controls, controlsOf(fields).map(chip));
  }

  function changed() {
    json.value = JSON.stringify(fields, null, 2);
    problem.textContent = "";
    showControls();
    onChange();
  }

  function set(name, value) {
    if (value === undefined) delete fields[name];
    else fields[name] = value;
    changed();
  }

  function number(name, about) {
    const input = h("input", { type: "number", min: 0, ...about, value: fields[name] ?? about.value ?? "" });
    input.oninput = () => set(name, input.value === "" ? undefined : input.valueAsNumber);
    return input;
  }

  function showBasics() {
    const name = h("input", { value: variant.name, maxLength: 100 });
    name.oninput = () => {
      variant.name = name.value;
      onChange();
    };
    const kind = select([...KINDS], fields.kind ?? "next", (chosen) => {
      set("kind", chosen);
      showBasics();
    });
    fill(
      basics,
      labelled("Variant's name", name),
      labelled("Share of visitors", number("share", { step: "any" })),
      labelled("Shows", kind),
      labelled("How many (0: a hold-out)", number("top", { max: 200, placeholder: "Default" })),
      fields.kind === "best_sellers" && labelled("Of the last days", number("days", { placeholder: "30" })),
      labelled("Vary between page loads", number("rotate", { type: "range", max: 1, step: 0.05, value: 0 })),
    );
  }

  json.oninput = () => {
    try {
      const typed = JSON.parse(json.value);
      if (typed?.constructor !== Object) throw new TypeError();
      controlsOf(typed); // throws if a field has a shape that cannot be shown
      for (const name of Object.keys(fields)) delete fields[name];
      Object.assign(fields, typed);
    } catch {
      problem.textContent = "This is not yet a JSON object of request fields, so it is not applied.";
      return;
    }
    problem.textContent = "";
    showBasics();
    showControls();
    lookUp(itemsNamed(fields)).then(showControls, () => {}); // the preview reports a failure
    onChange();
  };

  json.value = JSON.stringify(fields, null, 2);
  showBasics();
  showControls();
  const all = h("details", h("summary", "All fields as JSON"), json, problem);
  return [basics, h("h3", "Controls"), controls, addControl(fields, changed), all];
}
