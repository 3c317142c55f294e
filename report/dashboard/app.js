// The server renders the whole page. This keeps it fresh in place, so that
// focus, selection and scrolling outlive a refresh.
"use strict";

const refreshEvery = 5000;
const root = document.documentElement;
const byId = (id) => document.getElementById(id);

// Storage throws where a browser forbids it; the theme then lasts for one page.
try {
  root.dataset.theme = localStorage.getItem("keybound-theme") ?? "";
} catch {}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  try {
    localStorage.setItem("keybound-theme", root.dataset.theme);
  } catch {}
}

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

// patch makes node equal to fresh, and keeps every descendant that it can.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);

  const spare = Map.groupBy(node.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const child of children) {
    // Moving an element blurs it, so the others move round the focused one.
    if (child === next || child.contains(document.activeElement)) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
}

let request;
let timer;
let paused = false;

function refresh() {
  clearTimeout(timer);
  request?.abort();
  // Unlike fetch, this parses the page without a string ever becoming HTML.
  request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: 20000 });
  request.onload = request.onerror = request.ontimeout = ({ target }) => {
    show(target.status === 200 ? target.response : null);
    schedule();
  };
  request.open("GET", location.href);
  request.send();
}

function show(page) {
  const main = page?.querySelector("main#dashboard");
  const status = main ? "" : "keybound does not answer. This is what it last said.";
  if (byId("status").textContent !== status) byId("status").textContent = status;
  if (!main) return;
  document.title = page.title;
  patch(byId("about"), page.getElementById("about"));
  patch(byId("dashboard"), main);
}

function schedule() {
  clearTimeout(timer);
  if (!paused && !document.hidden) timer = setTimeout(refresh, refreshEvery);
}

function togglePause() {
  paused = byId("pause").classList.toggle("paused");
  byId("pause").textContent = paused ? "Paused" : "Live";
  if (paused) schedule();
  else refresh();
}

function filter() {
  const url = new URL(location.href);
  // Another filter starts at the first page of each list.
  for (const name of ["q", "risks", "rows", "refusals", "memory"]) url.searchParams.delete(name);
  if (byId("filter").value) url.searchParams.set("q", byId("filter").value);
  history.replaceState(null, "", url);
  refresh();
}

function follow(event) {
  const link = event.target.closest("nav a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  refresh();
}

addEventListener("DOMContentLoaded", () => {
  let typing;
  byId("filter").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(filter, 150);
  });
  byId("filter").form.addEventListener("submit", (event) => {
    event.preventDefault();
    filter();
  });
  byId("theme").addEventListener("click", switchTheme);
  byId("pause").addEventListener("click", togglePause);
  byId("theme").hidden = byId("pause").hidden = false;
  document.addEventListener("click", follow);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("filter") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("filter").focus();
  });
  document.addEventListener("visibilitychange", () => (paused || document.hidden ? schedule() : refresh()));
  schedule();
});
