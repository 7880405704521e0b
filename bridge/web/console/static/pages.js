// Changes pages without leaving the document, and keeps the page that is shown up to date.

import { $, call, on, toast, words } from "./shared.js";

const BUSY_MS = 400;
const IDLE_MS = 3000;

const asItIs = { createHTML: (html) => html };
const ownPages = window.trustedTypes?.createPolicy("own-pages", asItIs) ?? asItIs;
const regionsOf = (root) => [...root.querySelectorAll("[data-region]")];
// As the server sent them, since opening a <details> changes the live markup.
const served = new Map(regionsOf(document).map((region) => [region.id, region.outerHTML]));

let timer;
let newest = 0;

function swap(fresh, polled) {
  const old = $(fresh.id);
  if (served.get(fresh.id) === fresh.outerHTML) return;
  const selection = getSelection();
  if (polled && !selection.isCollapsed && old.contains(selection.anchorNode)) return;
  served.set(fresh.id, fresh.outerHTML);
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const folds = [...old.querySelectorAll("details[id]")];
  old.replaceWith(fresh);
  for (const { id, open } of folds) $(id)?.toggleAttribute("open", open);
  if (focused) $(focused)?.focus({ preventScroll: true });
}

/** Shows the page at the address as it is now. Only the newest of overlapping loads counts. */
async function load(address, { polled = false } = {}) {
  const mine = ++newest;
  clearTimeout(timer);
  try {
    const html = await (await call("GET", address)).text();
    if (mine !== newest) return false;
    const page = new DOMParser().parseFromString(ownPages.createHTML(html), "text/html");
    document.title = page.title;
    document.documentElement.dataset.look = page.documentElement.dataset.look;
    for (const fresh of regionsOf(page)) {
      // A page with forms holds still under the owner's hands.
      if (!(polled && fresh.querySelector("[data-still]"))) swap(fresh, polled);
    }
    return true;
  } catch (error) {
    if (error.status === 401) location.reload();
    throw error;
  } finally {
    if (mine === newest) schedule();
  }
}

function schedule() {
  const busy = document.querySelector("[data-busy]");
  timer = setTimeout(() => document.hidden || refresh(), busy ? BUSY_MS : IDLE_MS);
}

/** A failure needs no toast: the stage already says when the bridge is away. */
export function refresh() {
  return load(location.href, { polled: true }).catch((error) => console.debug(error));
}

export const talkIsShown = () => $("page").hidden;

async function visit(address, push = true) {
  const sameSection = new URL(address, location).pathname === location.pathname;
  if (push && address !== location.href) history.pushState(null, "", address);
  if (!(await load(address))) return;
  $("page").scrollTop = 0;
  document.dispatchEvent(new Event("visited"));
  if (!talkIsShown() && !(sameSection && $("page").contains(document.activeElement))) {
    $("main").focus();
  }
}

on("click", "a[href]:not([href^='#'])", (event, link) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  return visit(link.href);
});

on("submit", "form[role=search]", (event, form) => {
  event.preventDefault();
  return visit(`${form.action}?${new URLSearchParams(new FormData(form))}`);
});

// <form data-call="PATCH /api/…" data-body='{…}' data-ask="Sure?"> sends its fields as JSON.
on("submit", "form[data-call]", async (event, form) => {
  event.preventDefault();
  const { call: route, body = "{}", ask } = form.dataset;
  if (ask && !confirm(ask)) return;
  const [method, path] = route.split(" ");
  await call(method, path, { ...JSON.parse(body), ...Object.fromEntries(new FormData(form)) });
  form.reset();
  await load(location.href);
});

on("click", "[data-copy]", async (event, button) => {
  // The clipboard API is missing over plain HTTP, which is how a phone reaches a home server.
  getSelection().selectAllChildren(button.previousElementSibling);
  toast(document.execCommand("copy") ? words.copied : words.copy_by_hand);
});

addEventListener("popstate", () => visit(location.href, false).catch((error) => toast(error.message)));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
schedule();
