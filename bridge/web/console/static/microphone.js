// Press to record, press again to send. What is dictated can never approve a plan.

import { $, call, on, Refusal, toast, words } from "./shared.js";
import { showState } from "./stage.js";
import { send } from "./talk.js";
import { hush } from "./voice.js";

const LONGEST_MS = 120_000;

const button = $("microphone");
let recorder;

async function record() {
  if (button.dataset.missing) throw new Refusal(button.dataset.missing);
  if (!navigator.mediaDevices) throw new Refusal(words.insecure);
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Refusal(`${words.no_microphone} (${error.message})`);
  });
  hush();
  recorder = new MediaRecorder(stream);
  const recorded = new Promise((done) => (recorder.ondataavailable = ({ data }) => done(data)));
  const limit = setTimeout(() => recorder.stop(), LONGEST_MS);
  recorder.start();
  showRecording(true);
  const sound = await recorded;
  clearTimeout(limit);
  for (const track of stream.getTracks()) track.stop();
  showRecording(false);
  return sound;
}

function showRecording(recording) {
  button.ariaPressed = recording;
  button.disabled = !recording;
  showState({ recording, transcribing: !recording });
}

async function transcribe(sound) {
  const form = new FormData();
  form.append("file", sound, "speech");
  form.append("language", document.documentElement.lang);
  return (await (await call("POST", "/v1/audio/transcriptions", form)).json()).text.trim();
}

on("click", "#microphone", async () => {
  if (recorder?.state === "recording") return recorder.stop();
  button.disabled = true;
  try {
    const text = await transcribe(await record());
    if (text) send(text, { dictated: true });
    else toast(words.heard_nothing);
  } finally {
    button.disabled = false;
    showState({ transcribing: false });
  }
});
