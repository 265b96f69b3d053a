// Ids and attributes come from visitors, so they reach the document only as text nodes, through these.
export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const isOptions = (value) => value?.constructor === Object;

/** h("p.note", { title: "…" }, "text", child): the options are properties, and may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  if (isOptions(children[0])) Object.assign(made, children.shift());
  made.append(...present(children));
  return made;
}

/** The server's sentences put the names of fields between backticks. */
export const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? h("code", part) : part));

export function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...present(children));
  return made;
}

/** Set CSS variables, as the page's policy allows no style attribute. */
export function styled(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, value);
  return element;
}

/** The second click of a double click does nothing: by then something else may be under the pointer. */
export function button(selector, action, ...children) {
  const onclick = (event) => event.detail < 2 && action(event);
  return Object.assign(h(`button${selector}`, ...children), { type: "button", onclick });
}

export function form(selector, action, ...children) {
  const made = h(`form${selector}`, ...children);
  made.onsubmit = (event) => {
    event.preventDefault();
    action();
  };
  return made;
}

/** Replace an element's children. If the keyboard's focus was among them, it keeps its place. */
export function fill(element, ...children) {
  const focusable = () => [...element.querySelectorAll("a, button, input, select, textarea, summary")];
  const place = focusable().indexOf(document.activeElement);
  element.replaceChildren(...present(children));
  if (place >= 0) {
    const now = focusable();
    now[Math.min(place, now.length - 1)]?.focus({ preventScroll: true });
  }
}
