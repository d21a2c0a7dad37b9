// Brings a page up to date without disturbing its reader. Nodes are changed in
// place, so selection, focus and scrolling stay, and a button under the pointer
// neither moves nor turns into another.

export const byId = (id) => document.getElementById(id);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// morph makes a node like a fresh one. Children pair up by id, or else in order by name.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue; // That is the reader's choice.
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== fresh.getAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
  }
  const kind = (child) => `${child.nodeName}#${child.id ?? ""}`;
  const spare = Map.groupBy(node.childNodes, kind);
  const wanted = [...fresh.childNodes].map((child) => {
    const old = spare.get(kind(child))?.shift();
    if (old) morph(old, child);
    return old ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

// keepPlace returns a function that gives back what a node loses when it is moved.
function keepPlace() {
  const focused = document.activeElement;
  const group = focused.closest(".buttons");
  const scrolled = all(".scroll, .diff").map((box) => [box, box.scrollLeft, box.scrollTop]);
  const ends = () => ["anchorNode", "anchorOffset", "focusNode", "focusOffset"].map((name) => getSelection()[name]);
  const selected = getSelection().isCollapsed ? [] : ends();
  return () => {
    for (const [box, left, top] of scrolled) box.scrollTo(left, top);
    if (document.activeElement !== focused) (focused.isConnected ? focused : group)?.focus({ preventScroll: true });
    const [from, start, to, end] = selected;
    const fits = (node, offset) => node?.isConnected && offset <= (node.length ?? node.childNodes.length);
    if (fits(from, start) && fits(to, end) && ends().some((now, i) => now !== selected[i])) getSelection().setBaseAndExtent(...selected);
  };
}

// pin edits a fresh page so that a group of buttons keeps its rank and its buttons. Those that
// are no longer offered are disabled. It returns false if the page has no place for the group.
function pin(group, page) {
  const fresh = page.getElementById(group.id);
  const offered = [...group.children].map((button) => page.getElementById(button.id));
  if (!fresh) {
    for (const button of group.children) button.disabled = true;
    return false;
  }
  fresh.replaceChildren(...offered.map((button, i) => button ?? Object.assign(group.children[i].cloneNode(true), { disabled: true })));
  const [item, freshItem] = [group, fresh].map((element) => element.parentElement.closest("[id]"));
  const list = freshItem.parentElement;
  freshItem.remove();
  list.insertBefore(freshItem, list.children[[...item.parentElement.children].indexOf(item)] ?? null);
  return true;
}

// earlier holds, for each group of buttons whose subject has changed, the one that the reader saw first.
export const earlier = new Map();

// update shows a fresh page. It returns the group of buttons that it held still, if any.
export function update(page) {
  for (const group of all(".buttons")) {
    const now = page.getElementById(group.id)?.dataset.subject;
    if (now !== group.dataset.subject && !earlier.has(group.id)) earlier.set(group.id, group.dataset.subject);
  }
  const main = document.querySelector("main");
  const held = document.querySelector(".buttons:hover");
  const before = held?.getBoundingClientRect();
  if (held && !pin(held, page)) return held;
  const restore = keepPlace();
  main.style.translate = "";
  for (const part of all("[data-live]", page)) morph(byId(part.id), part);
  restore();
  if (held) {
    scrollBy(0, held.getBoundingClientRect().top - before.top);
    // A short page cannot scroll as far as that.
    const after = held.getBoundingClientRect();
    main.style.translate = `${before.left - after.left}px ${before.top - after.top}px`;
  }
  return held;
}
