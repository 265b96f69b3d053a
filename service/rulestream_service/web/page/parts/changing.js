// Buttons that change something. They need the full key.
import { post } from "../lib/api.js";
import { mayChange } from "../lib/cluster.js";
import { $, button, h } from "../lib/dom.js";

const TOAST_MS = 5000;
const SETTLING_MS = [400, 1500]; // workers take a change in through Kafka, within about a second
let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), TOAST_MS);
}

/** Resolve to whether the person agrees. */
export function confirmed(question, detail, verb) {
  const dialog = h("dialog.card", h("h2", question), h("p.note", detail));
  const answer = (selector, text) => button(selector, () => dialog.close(text), text);
  dialog.append(h("div.tools", answer(".plain", "Cancel"), answer(".danger", verb)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === verb);
    };
  });
}

/** Post an event, say so, and have `reload` show its effect. Resolve to whether it was stored. */
export async function change(event, done, reload = () => {}) {
  try {
    await post("events", event);
  } catch (failure) {
    toast(`${failure.mayPass ? "This may not have been saved." : "Not saved."} ${failure.message}`);
    return false;
  }
  toast(done);
  reload();
  for (const wait of SETTLING_MS) setTimeout(reload, wait);
  return true;
}

export function changeButton(selector, action, text) {
  const made = button(selector, action, text);
  return mayChange() ? made : Object.assign(made, { disabled: true, title: "This needs the full key" });
}
