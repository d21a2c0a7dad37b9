// The buttons. A question is about the request that was on the page when it was
// asked, and that request is the one sent, whatever the page shows by then.
import { byId, earlier } from "./update.js";

const dialog = byId("question");
// asked is the action that the open question is about.
let asked;
let sending = false;
let toastTimer;

function ask(button) {
  const group = button.parentElement;
  asked = { ...button.dataset, id: button.id, group: group.id, subject: group.dataset.subject };
  const was = earlier.get(group.id);
  earlier.delete(group.id);
  byId("question-text").textContent = asked.question;
  note(was && was !== asked.subject && `This has changed while the page was open. It was ${was}, and is now ${asked.subject}.`);
  const unasked = !("reason" in asked);
  Object.assign(byId("question-reason"), { value: "", hidden: unasked, disabled: unasked });
  Object.assign(byId("question-yes"), { textContent: button.textContent, className: button.className || "primary", disabled: false });
  dialog.showModal();
}

function note(text) {
  Object.assign(byId("question-note"), { textContent: text || "", hidden: !text });
}

// checkQuestion withdraws an open question that the page no longer asks.
export function checkQuestion() {
  if (!dialog.open || sending || byId(asked.id)?.dataset.request === asked.request) return;
  const now = byId(asked.group)?.dataset.subject;
  note(`This has changed since you were asked${now && now !== asked.subject ? `: it is now ${now}` : ""}. Go back and look again.`);
  byId("question-yes").disabled = true;
}

async function send({ act, request, done, reason }) {
  const toast = byId("toast");
  const body = new URLSearchParams({ action: act, request, done });
  if (reason !== undefined) body.set("reason", byId("question-reason").value);
  sending = true;
  try {
    const response = await fetch("act", { method: "POST", body });
    Object.assign(toast, { textContent: await response.text(), className: response.ok ? "good" : "bad" });
  } catch {
    Object.assign(toast, { textContent: "The console has stopped, so this may not have been done. Run pennant console again.", className: "bad" });
  }
  sending = false;
  dialog.close();
  toast.hidden = false;
  clearTimeout(toastTimer);
  // A refusal stays until the next action, or until it is clicked.
  if (toast.className === "good") toastTimer = setTimeout(() => (toast.hidden = true), 8000);
  document.dispatchEvent(new Event("acted"));
}

// The second half of a double click lands on whatever the first has brought under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, a")) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}, true);
document.addEventListener("click", ({ target }) => {
  if (target.id === "toast") target.hidden = true;
  else if (sending) return;
  else if (target.id === "question-no") dialog.close();
  else if (target.dataset.question) ask(target);
  else if (target.dataset.act) send(target.dataset);
});
dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!sending) send(asked);
});
