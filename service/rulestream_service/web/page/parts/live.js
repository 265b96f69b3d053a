// A part of a view that shows what the server says.
import { fill, h, withCode } from "../lib/dom.js";

const RETRY_MS = 1500;

/**
 * Return an element that shows `draw(await load())`. Its `reload()` does that again, and the latest wins.
 *
 * A load that fails is tried again until it passes. With `every`, it is also repeated at that many
 * milliseconds, except that what is under the pointer or the keyboard's focus stays still.
 */
export function live(load, draw, { every } = {}) {
  const problem = h("p.problem", { role: "alert" });
  const content = h("div", h("p.note.loading", "Loading…"));
  const element = h("div.live", problem, content);
  const isStill = () => document.hidden || element.matches(":hover, :focus-within");
  let timer, drawn;
  let loads = 0;

  function later(action, wait) {
    timer = setTimeout(() => element.isConnected && action(), wait);
  }

  function repeat() {
    if (isStill()) later(repeat, every);
    else reload();
  }

  async function reload() {
    clearTimeout(timer);
    const number = ++loads;
    const { data, failure } = await load().then(
      (data) => ({ data }),
      (failure) => ({ failure }),
    );
    if (number !== loads) return;
    fill(problem, failure && withCode(failure.message));
    if (drawn === undefined) content.hidden = Boolean(failure); // it is no longer loading
    content.classList.toggle("outdated", Boolean(failure));
    if (failure) return failure.mayPass && later(reload, RETRY_MS);
    const text = JSON.stringify(data);
    if (text !== drawn) fill(content, draw(data));
    drawn = text;
    if (every) later(repeat, every);
  }

  reload();
  return Object.assign(element, { reload });
}
