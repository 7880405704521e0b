// What the avatar says unasked. A report is acknowledged only once the owner can have seen it.

import * as log from "./log.js";
import { refresh, talkIsShown } from "./pages.js";
import { $, call, toast } from "./shared.js";
import { showEmotion, showState } from "./stage.js";
import { speakAfresh } from "./voice.js";
import { lastEmotionOf, readWire, sentencesOf } from "./wire.js";

const RETRY_MS = 2000;
const TOAST_CHARS = 140;

const unseen = new Set();
const tabs = new BroadcastChannel("listening");
let events;

async function acknowledge() {
  if (document.hidden) return;
  for (const id of unseen) {
    unseen.delete(id);
    // If this fails the bridge sends the report again, and it is acknowledged then.
    await call("POST", `/events/${id}/ack`).catch((error) => console.debug(error));
  }
}

function receive({ id, text }) {
  if (!log.hasReport(id, text)) {
    const entry = { kind: "report", report: id, name: $("name").textContent, text, at: Date.now() };
    const parts = readWire(text);
    const sentences = sentencesOf(parts);
    log.show(entry);
    log.keep(entry);
    showEmotion(lastEmotionOf(parts) ?? "neutral");
    speakAfresh(sentences);
    if (!talkIsShown()) {
      document.body.classList.add("unread");
      toast(sentences.map((sentence) => sentence.text).join(" ").slice(0, TOAST_CHARS));
    }
    refresh();
  }
  unseen.add(id);
  acknowledge();
}

function listen() {
  tabs.postMessage("mine");
  if (events) return;
  const mine = (events = new EventSource("/events?standby"));
  mine.onopen = () => showState({ offline: false });
  mine.onerror = () => {
    showState({ offline: true });
    stopListening();
    setTimeout(() => refresh().then(listen), RETRY_MS);
  };
  mine.addEventListener("report", ({ data }) => receive(JSON.parse(data)));
  mine.addEventListener("character", refresh);
}

function stopListening() {
  events?.close();
  events = null;
}

// A browser allows a site six connections, so hidden tabs leave the listening to the newest.
tabs.onmessage = () => document.hidden && stopListening();
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  listen();
  acknowledge();
});
document.addEventListener("visited", () => talkIsShown() && document.body.classList.remove("unread"));
listen();
