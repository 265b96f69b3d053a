// A box that finds an article by title or id as you type.
import { get } from "../lib/api.js";
import { learn, titleOf } from "../lib/catalogue.js";
import { fill, h } from "../lib/dom.js";
import { articleLine } from "./article.js";

export const TYPING_MS = 80;
const SHOWN = 6;
let pickers = 0;

export async function search(q, top) {
  const { items } = await get("items", { q, top });
  learn(items);
  return items.map((article) => article.item);
}

/** The article that was meant by typing this and pressing Enter, if there can be no doubt. */
function meant(typed, found) {
  const words = typed.trim().toLowerCase();
  const title = (item) => titleOf(item).toLowerCase();
  return (
    found.find((item) => item === typed) ??
    found.find((item) => item === typed.trim()) ??
    found.find((item) => title(item) === words) ??
    (found.length === 1 && titleOf(found[0]) !== found[0] && title(found[0]).includes(words)
      ? found[0]
      : undefined)
  );
}

export function picker(placeholder, onPick) {
  const options = h("ul.options", { role: "listbox", id: `options-${++pickers}` });
  const problem = h("p.problem", { role: "alert" });
  const input = h("input", {
    type: "search",
    role: "combobox",
    placeholder,
    ariaLabel: placeholder,
    maxLength: 1024,
  });
  input.setAttribute("aria-controls", options.id);
  let found = [];
  let active = -1;
  let searches = 0;
  let timer;

  function show(items, chosen = -1) {
    found = items;
    active = chosen;
    input.ariaExpanded = items.length > 0;
    input.setAttribute("aria-activedescendant", chosen < 0 ? "" : `${options.id}-${chosen}`);
    fill(options, items.map(option));
  }

  function option(item, n) {
    const about = { role: "option", id: `${options.id}-${n}`, ariaSelected: n === active };
    const onmousedown = (event) => event.preventDefault(); // the box keeps the focus
    return h("li", { ...about, onmousedown, onclick: () => pick(item) }, articleLine(item));
  }

  function close() {
    clearTimeout(timer);
    searches++;
    show([]);
  }

  function pick(item) {
    close();
    input.value = problem.textContent = "";
    onPick(item);
  }

  async function suggest(entered) {
    clearTimeout(timer);
    const typed = input.value;
    const number = ++searches;
    try {
      const items = typed.trim() ? await search(typed, SHOWN) : [];
      if (number !== searches) return;
      if (entered && meant(typed, items)) return pick(meant(typed, items));
      show(items);
      const missing = typed.trim() && (entered || !items.length);
      problem.textContent = missing
        ? `No such article.${items.length ? " Pick one of the matches." : ""}`
        : "";
    } catch (failure) {
      problem.textContent = failure.message;
    }
  }

  input.oninput = () => {
    clearTimeout(timer);
    active = -1;
    timer = setTimeout(suggest, TYPING_MS);
  };
  input.onblur = close;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") active < 0 ? suggest(true) : pick(found[active]);
    else if (event.key === "ArrowDown") show(found, Math.min(active + 1, found.length - 1));
    else if (event.key === "ArrowUp") show(found, Math.max(active - 1, -1));
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  };
  return h("div.picker", input, problem, options);
}
