// Sends a message and shows the reply as it streams.

import { draw } from "./entries.js";
import * as log from "./log.js";
import { refresh, talkIsShown } from "./pages.js";
import { $, call, on, Refusal, words } from "./shared.js";
import { showEmotion, showState } from "./stage.js";
import { hush, isSpeaking, speak } from "./voice.js";
import { lastEmotionOf, readWire, sentencesOf } from "./wire.js";

const IME_KEY_CODE = 229;
const DRAFT = "draft";

const box = $("message");
let turn;
let sent = Promise.resolve();

async function* deltasOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    const frames = lines.filter((line) => line.startsWith("data:"));
    yield frames.map((frame) => JSON.parse(frame.slice("data:".length)).delta).join("");
  }
}

/** Gives a function that brings the face and the voice up to date with the reply. */
function performer(reply) {
  let spoken = 0;
  return () => {
    const parts = readWire(reply.text, !reply.unfinished);
    const sentences = sentencesOf(parts);
    // The last sentence may still be growing.
    const growing = reply.unfinished && parts.at(-1).phrases && !/[。！？\n]$/.test(reply.text);
    const ready = sentences.slice(spoken, growing ? -1 : undefined);
    spoken += ready.length;
    ready.forEach(speak);
    if (!isSpeaking()) showEmotion(lastEmotionOf(parts) ?? "neutral");
  };
}

function setReplying(controller) {
  turn = controller;
  $("stop").hidden = !turn;
  showState({ thinking: Boolean(turn) });
}

/** Waits for the reply that is still coming, if there is one. */
export function send(text, { dictated = false } = {}) {
  return (sent = sent.then(() => converse(text, dictated)));
}

async function converse(text, dictated) {
  const message = { kind: "owner", text, at: Date.now() };
  const reply = { kind: "reply", name: $("name").textContent, text: "", at: Date.now(), unfinished: true };
  const body = { messages: [{ role: "user", content: text }], threadId: "console", dictated, wait: true };
  hush();
  log.show(message);
  log.keep(message);
  const article = log.show(reply);
  const perform = performer(reply);
  setReplying(new AbortController());
  const { signal } = turn;
  const keepHalf = () => log.keep({ ...reply, unfinished: false, problem: words.stopped });
  addEventListener("pagehide", keepHalf);
  try {
    for await (const delta of deltasOf(await call("POST", "/chat", body, signal))) {
      reply.text += delta;
      draw(reply, article);
      perform();
    }
  } catch (error) {
    reply.problem = signal.aborted ? words.stopped : error instanceof Refusal ? error.message : words.cut_off;
    // It never reached the avatar, so it need not be typed again.
    if (error instanceof Refusal && !dictated) box.value ||= text;
  }
  removeEventListener("pagehide", keepHalf);
  reply.unfinished = false;
  draw(reply, article);
  log.keep(reply);
  if (!reply.problem) perform();
  else if (!signal.aborted) showEmotion("sad");
  setReplying(null);
  refresh();
}

function stop() {
  turn?.abort();
  hush();
}

function focusBox() {
  // On a phone that would throw the keyboard over the conversation.
  if (talkIsShown() && matchMedia("(hover: hover)").matches) box.focus();
}

on("submit", "#composer", (event) => {
  event.preventDefault();
  const text = box.value.trim();
  if (!text || turn) return;
  box.value = "";
  return send(text);
});

on("keydown", "#message", (event) => {
  // Safari ends the composition before the Enter that ends it, and leaves only the key code.
  if (event.isComposing || event.keyCode === IME_KEY_CODE) return;
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
});

on("click", "#stop", () => {
  stop();
  focusBox();
});

on("click", "[data-idea]", (event, button) => {
  box.value = button.dataset.idea;
  box.focus();
});

on("click", "#clear", () => confirm(words.clear) && log.clear());

addEventListener("pagehide", () => sessionStorage.setItem(DRAFT, box.value));
document.addEventListener("visited", focusBox);
box.value = sessionStorage.getItem(DRAFT) ?? "";
focusBox();
