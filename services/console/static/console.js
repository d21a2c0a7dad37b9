// Keeps the page current. The server renders everything; this only fetches the
// page again and swaps in the parts marked data-live.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const inPast = () => "past" in byId("view").dataset;

let rendered = performance.now();
let loading = null;
let stale = false;
let pressed = false;

function swap(page) {
  const open = all("details[open]").map((details) => details.id);
  const scrolled = all(".scroll").map((box) => [box.scrollLeft, box.scrollTop]);
  const focused = document.activeElement;
  for (const part of all("[data-live]", page)) {
    if (byId(part.id) !== focused) byId(part.id).replaceWith(part);
  }
  open.forEach((id) => byId(id)?.setAttribute("open", ""));
  all(".scroll").forEach((box, i) => box.scrollTo(...(scrolled[i] ?? [0, 0])));
  if (!focused.isConnected) {
    const href = focused.getAttribute("href");
    (byId(focused.id) ?? all("a[href]").find((link) => link.getAttribute("href") === href))?.focus({ preventScroll: true });
  }
  rendered = performance.now();
  tick();
  showMoment();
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
    // Swapping under a pressed button would swallow the click.
    if (pressed) stale = true;
    else swap(page);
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
}

function nameMoment() {
  const slider = byId("moment");
  byId("moment-name").value = slider.value === slider.max ? "now" : `event ${slider.value}`;
}

let toastTimer;
async function act(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const toast = byId("toast");
  form.querySelector("button").disabled = true;
  try {
    const response = await fetch("act", { method: "POST", body: new URLSearchParams(new FormData(form)) });
    toast.textContent = await response.text();
    toast.className = response.ok ? "good" : "bad";
  } catch {
    toast.textContent = "The console has stopped. Run pennant console again.";
    toast.className = "bad";
  }
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), 8000);
  load();
}

function showConnection(tone, text) {
  Object.assign(byId("connection"), { className: tone, textContent: text });
}

// A browser allows few connections to one host, so a hidden tab gives its up.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  let away = false;
  stream = new EventSource("live");
  stream.onerror = () => showConnection("bad", "Console stopped");
  stream.onmessage = ({ data }) => {
    if (data === "away") {
      away = true;
      return showConnection("bad", "Hub unreachable");
    }
    showConnection("good", "Live");
    if (away || data !== byId("view").dataset.last) refresh();
    away = false;
  };
}

let typing;
document.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.id === "moment") {
    nameMoment();
    typing = setTimeout(() => change([["at", target.value === target.max ? "" : target.value]]), 120);
  } else if (target.closest(".search")) {
    typing = setTimeout(() => change(new FormData(target.form)), 200);
  }
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") act(event.target);
});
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
setInterval(() => byId("connection").className === "good" && refresh(), 30000);
tick();
showMoment();
