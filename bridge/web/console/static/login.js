import { $, call, words } from "./shared.js";

function enter() {
  if (location.pathname === "/login") location.replace("/");
  else location.replace(location.href.split("#")[0]);
}

function complain(message) {
  $("problem").textContent = message;
  document.querySelector(".portrait").dataset.emotion = "sad";
  $("secret").select();
}

async function arrive() {
  const ticket = location.pathname === "/login" && location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  // A link from another site arrives without the cookie, although the browser may have one.
  const ways = [() => call("GET", "/api/status")];
  if (ticket) ways.unshift(() => call("POST", "/login", { secret: ticket }));
  for (const way of ways) {
    if (await way().catch(() => false)) return enter();
  }
  if (ticket) complain(words.stale_link);
}

document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  call("POST", "/login", { secret: $("secret").value }).then(enter, (error) => complain(error.message));
});
addEventListener("hashchange", arrive);
arrive();
