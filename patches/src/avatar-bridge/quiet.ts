/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Waiting until the avatar has finished what it is saying.

import homeStore from '@/features/stores/home'

const KEYS = ['chatProcessing', 'activeSpeech', 'chatProcessingCount', 'isSpeaking'] as const
// The count of unsaid sentences never drops after the stop button, nor `isSpeaking` after the
// engine fails, so each is believed only for so long without a change.
const SENTENCE_MS = 20_000
const SPEAKING_MS = 2_000

let abandonedSentences = 0

export function isReplying(): boolean {
  const { chatProcessing, activeSpeech } = homeStore.getState()
  return chatProcessing || Boolean(activeSpeech)
}

/** With `orNextReply`, it also ends as the owner sends another message. */
export function untilQuiet({ orNextReply = false } = {}): Promise<void> {
  return new Promise((resolve) => {
    let timer: ReturnType<typeof setTimeout> | undefined
    const finish = () => {
      clearTimeout(timer)
      unsubscribe()
      resolve()
    }
    const giveUp = () => {
      abandonedSentences = homeStore.getState().chatProcessingCount
      finish()
    }
    const look = () => {
      clearTimeout(timer)
      const { chatProcessingCount, isSpeaking } = homeStore.getState()
      abandonedSentences = Math.min(abandonedSentences, chatProcessingCount)
      if (isReplying()) return
      if (chatProcessingCount > abandonedSentences) timer = setTimeout(giveUp, SENTENCE_MS)
      else if (isSpeaking) timer = setTimeout(finish, SPEAKING_MS)
      else finish()
    }
    const unsubscribe = homeStore.subscribe((now, before) => {
      if (orNextReply && now.chatProcessing && !before.chatProcessing) finish()
      else if (KEYS.some((key) => now[key] !== before[key])) look()
    })
    look()
  })
}
