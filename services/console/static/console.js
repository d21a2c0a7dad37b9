// Keeps the page current. The server renders everything; this only fetches the
// page again and takes over the parts marked data-live.
import { checkQuestion } from "./act.js";
import { all, byId, update } from "./update.js";

const inPast = () => "past" in byId("view").dataset;

let rendered = performance.now();
let loading = null;
let stale = false;
let pressed = false;
// connection is "live", "away", "refused" or "stopped", once the console has said.
let connection;

function show(page) {
  // What was held still under the pointer catches up when the pointer leaves.
  update(page)?.addEventListener("pointerleave", load, { once: true });
  rendered = performance.now();
  checkQuestion();
  tick();
  showMoment();
  showConnection(connection);
}

// load fetches the page, in place of any fetch that is under way.
async function load() {
  loading?.abort();
  const mine = (loading = new AbortController());
  const began = performance.now();
  stale = false;
  try {
    const response = await fetch(location.href, { signal: mine.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // An update under a pressed link or button would change what the click does.
    if (pressed) stale = true;
    else show(page);
  } catch {
    stale = !mine.signal.aborted;
  }
  // A page that is slow to make is asked for less often, to spare the hub.
  setTimeout(() => {
    if (loading !== mine) return;
    loading = null;
    if (stale) refresh();
  }, Math.min(10000, Math.max(500, 4 * (performance.now() - began))));
}

function refresh() {
  stale = true;
  if (!loading && !document.hidden && !inPast()) load();
}

function change(params) {
  const url = new URL(location.href);
  for (const name of [...url.searchParams.keys()]) {
    if (name.endsWith("-from") || name === "through") url.searchParams.delete(name);
  }
  for (const [name, value] of params) {
    if (value.trim()) url.searchParams.set(name, value.trim());
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  load();
}

function showSearch() {
  const params = new URLSearchParams(location.search);
  for (const field of all(".search [name]")) field.value = params.get(field.name) ?? "";
}

function tick() {
  const passed = inPast() ? 0 : (performance.now() - rendered) / 1000;
  for (const time of all("time[data-left]")) {
    const left = Math.max(0, Math.round(time.dataset.left - passed));
    if (left === 0 && connection === "live") refresh(); // A wait can end without an event.
    const parts = [[left / 86400, "d"], [(left / 3600) % 24, "h"], [(left / 60) % 60, "m"], [left % 60, "s"]];
    const first = parts.findIndex(([amount]) => amount >= 1);
    time.textContent = first < 0 ? "0s" : parts.slice(first, first + 3).map(([amount, unit]) => Math.floor(amount) + unit).join(" ");
  }
}

function showMoment() {
  const slider = byId("moment");
  if (!slider) return;
  const { seq, last } = byId("view").dataset;
  slider.max = last;
  // Several events can share a commit, so following the page would trap the arrow keys.
  if (!inPast() || document.activeElement !== slider) slider.value = seq;
  nameMoment();
  const at = new URLSearchParams(location.search).get("at") ?? "";
  if (document.activeElement !== byId("date")) byId("date").value = at.endsWith("Z") ? at.slice(0, -1) : "";
}

function nameMoment() {
  const slider = byId("moment");
  byId("moment-name").value = slider.value === slider.max ? "now" : `event ${slider.value}`;
}

function showConnection(now) {
  connection = now;
  const [className, textContent] = {
    live: inPast() ? ["idle", "Past"] : ["good", "Live"],
    away: ["bad", "Hub unreachable"],
    refused: ["bad", "Credentials refused"],
    stopped: ["bad", "Console stopped"],
  }[now] ?? ["", ""];
  Object.assign(byId("connection"), { className, textContent });
  byId("refused").hidden = now !== "refused";
}

// A browser allows few connections to one host, so a hidden tab gives its up.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource("live");
  stream.onerror = () => showConnection("stopped");
  stream.onmessage = ({ data }) => {
    if (data === "away" || data === "refused") return showConnection(data);
    if ((connection && connection !== "live") || data !== byId("view").dataset.last) refresh();
    showConnection("live");
  };
}

let typing;
document.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  // The values are read now, since a page that loads before the timer fires may reset the fields.
  if (target.id === "moment") {
    nameMoment();
    typing = setTimeout(change, 120, [["at", target.value === target.max ? "" : target.value]]);
  } else if (target.id === "date") {
    typing = setTimeout(change, 400, [["at", target.value && target.value.padEnd(19, ":00") + "Z"]]);
  } else if (target.closest(".search")) {
    typing = setTimeout(change, 200, new FormData(target.form));
  }
});
document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("acted", load);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  showSearch();
  load();
});
document.addEventListener("pointerdown", ({ target }) => (pressed = !!target.closest("a, button, summary")));
for (const name of ["pointerup", "pointercancel", "pointerleave"]) document.addEventListener(name, () => (pressed = false));
document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => stream?.close());
addEventListener("pageshow", listen);
addEventListener("popstate", () => {
  showSearch();
  load();
});

setInterval(tick, 1000);
// Ages such as "5m ago" move without any event.
setInterval(() => connection === "live" && refresh(), 30000);
// So does whatever a page marks data-poll.
setInterval(() => connection === "live" && document.querySelector("[data-poll]") && refresh(), 3000);
tick();
showMoment();
