// Reads wire text (bridge/speech/wire.py): speech with cues, and fenced blocks that are only shown.

import { $ } from "./shared.js";

const FENCE = "```";
const EMOTIONS = $("main").dataset.emotions.split(" ");
const CUE = new RegExp(`\\[(?:(${EMOTIONS.join("|")})|motion:[a-z_]+)\\]`);
const UNFINISHED = /(?:`{1,2}|\[[a-z_:]*)$/;
const SENTENCE = /.{0,300}?(?:[。！？]+[」』）]*|[.!?]+["')]*(?=\s)|\n)|.{1,300}/gsu;

/** Each part is a `{block}`, or `{phrases}` of `{text, emotion}`. More text may follow unless `whole`. */
export function readWire(wire, whole = true) {
  const pieces = wire.split(FENCE);
  if (!whole) pieces.push(pieces.pop().replace(UNFINISHED, ""));
  return pieces.map((piece, index) =>
    index % 2 ? { block: piece.replace(/^\w*\n|\n$/g, "") } : { phrases: phrasesOf(piece) },
  );
}

function phrasesOf(speech) {
  const [first, ...rest] = speech.split(CUE);
  const phrases = [{ text: first }];
  for (let at = 0; at < rest.length; at += 2) {
    phrases.push({ emotion: rest[at] ?? phrases.at(-1).emotion, text: rest[at + 1] });
  }
  return phrases;
}

export function sentencesOf(parts) {
  return parts
    .flatMap((part) => part.phrases ?? [])
    .flatMap(({ text, emotion }) => (text.match(SENTENCE) ?? []).map((each) => ({ text: each.trim(), emotion })))
    .filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}

export function lastEmotionOf(parts) {
  return parts.flatMap((part) => part.phrases ?? []).findLast((phrase) => phrase.emotion)?.emotion;
}
