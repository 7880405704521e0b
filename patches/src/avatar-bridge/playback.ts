/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Turning the bridge's text into log entries and speech. AITuberKit's `speakMessageHandler` is not
// used: it logs a space after every full stop (`restic. conf`), and does not report a failed sound.

import { SpeechSegmenter } from '@/features/chat/speechPipeline/speechSegmenter'
import { isSpeakableText } from '@/features/chat/speechPipeline/tagExtractors'
import { getCharacterRenderer } from '@/features/messages/characterRenderer'
import type { Message, Talk } from '@/features/messages/messages'
import { preprocessMessage, speakCharacter } from '@/features/messages/speakCharacter'
import { SpeakQueue } from '@/features/messages/speakQueue'
import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { sleep } from './lifetime'

export type Entry = { role: 'assistant' | 'code'; content: string }
/** `interrupted` is by the owner's message, and `stopped` by the stop button or the microphone. */
export type Outcome = 'heard' | 'interrupted' | 'stopped' | 'silent'

const POLL_MS = 100
const MODEL_MS = 15_000
const SYNTHESIS_MS = 60_000

let sessions = 0

/** AITuberKit drops sound while it has no figure, as just after a reload. */
export async function untilModelLoaded(): Promise<void> {
  for (let waited = 0; !getCharacterRenderer() && waited < MODEL_MS; waited += POLL_MS) {
    await sleep(POLL_MS)
  }
}

/** The text as the chat log shows it: each card is an entry of its own. */
export function entriesOf(text: string): Entry[] {
  const entries: Entry[] = []
  for (const event of segment(text)) {
    const last = entries[entries.length - 1]
    if (event.kind === 'code') {
      entries.push({ role: 'code', content: event.content })
    } else if (event.kind === 'display') {
      if (last?.role === 'assistant') last.content += event.text
      else entries.push({ role: 'assistant', content: event.text })
    }
  }
  return entries
}

/** The text is part of each id, because report ids start again after a restore. */
export function reportMessages(reportId: number, entries: Entry[]): Message[] {
  return entries.map((it, index) => ({ ...it, id: `report ${reportId} ${index} ${it.content}` }))
}

export class Playback {
  private unheard = new Set<Talk>()
  private hasSpeech: boolean

  constructor(text: string) {
    for (const event of segment(text)) {
      if (event.kind !== 'speech' || !makesSound(event.text)) continue
      const emotion = (event.emotionTag.slice(1, -1) || 'neutral') as Talk['emotion']
      this.unheard.add({ message: event.text, emotion, motion: event.motionTag })
    }
    this.hasSpeech = this.unheard.size > 0
  }

  /** Speaks the sentences that have not yet been played to their end. */
  async play(isWanted: () => boolean): Promise<Outcome> {
    const session = `avatar-bridge-${++sessions}`
    const stopToken = SpeakQueue.currentStopToken
    const isStopped = () => SpeakQueue.currentStopToken !== stopToken
    const { incrementChatProcessingCount, decrementChatProcessingCount } = homeStore.getState()
    const pending = new Set(this.unheard)
    const settle = (talk: Talk) => pending.delete(talk) && decrementChatProcessingCount()
    for (const talk of [...pending]) {
      let started = false
      const onSound = () => (started = true)
      // Also called for a sentence that failed or was discarded.
      const onComplete = () => {
        if (started && !isStopped()) this.unheard.delete(talk)
        settle(talk)
      }
      speakCharacter(session, talk, incrementChatProcessingCount, onComplete, undefined, onSound)
    }

    let interrupted = false
    const unsubscribe = homeStore.subscribe((now) => (interrupted ||= now.chatProcessing))
    let silentMs = 0
    while (pending.size && isWanted() && !isStopped() && silentMs < SYNTHESIS_MS) {
      await sleep(POLL_MS)
      silentMs = homeStore.getState().activeSpeech ? 0 : silentMs + POLL_MS
    }
    unsubscribe()
    if (!isWanted()) SpeakQueue.stopSession(session)
    pending.forEach(settle)

    if (this.hasSpeech && !this.unheard.size) return 'heard'
    return interrupted ? 'interrupted' : isStopped() ? 'stopped' : 'silent'
  }
}

function segment(text: string) {
  const segmenter = new SpeechSegmenter()
  return text.trim() ? [...segmenter.push(text.trim()), ...segmenter.flush()] : []
}

function makesSound(text: string): boolean {
  return isSpeakableText(text) && Boolean(preprocessMessage(text, settingsStore.getState()))
}
