/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Waiting until the avatar has finished what it is saying.

import { SpeakQueue } from '@/features/messages/speakQueue'
import homeStore from '@/features/stores/home'

import { onAbort } from './lifetime'

const KEYS = ['chatProcessing', 'activeSpeech', 'chatProcessingCount', 'isSpeaking'] as const
// A sentence may never come back from the engine, and `isSpeaking` stays set after the engine
// fails, so each is ignored after this long without a change.
const SENTENCE_MS = 20_000
const SPEAKING_MS = 2_000

/** A stop leaves unsaid sentences counted, and reports and live comments wait for a count of zero. */
export function resetCountOnStop(signal: AbortSignal): void {
  let stopToken = SpeakQueue.currentStopToken
  const unsubscribe = homeStore.subscribe(({ chatProcessingCount }) => {
    const stopped = stopToken !== SpeakQueue.currentStopToken
    stopToken = SpeakQueue.currentStopToken
    // A sentence that was playing is still counted down afterwards.
    if (stopped || chatProcessingCount < 0) homeStore.setState({ chatProcessingCount: 0 })
  })
  onAbort(signal, unsubscribe)
}

/** Whether a reply is open, or a sentence is being synthesised or played. */
export function isBusy(): boolean {
  const { chatProcessing, activeSpeech, chatProcessingCount } = homeStore.getState()
  return chatProcessing || Boolean(activeSpeech) || chatProcessingCount > 0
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
      finish()
      homeStore.setState({ chatProcessingCount: 0 })
    }
    const check = () => {
      clearTimeout(timer)
      const { chatProcessing, activeSpeech, chatProcessingCount, isSpeaking } = homeStore.getState()
      if (chatProcessing || activeSpeech) return
      if (chatProcessingCount > 0) timer = setTimeout(giveUp, SENTENCE_MS)
      else if (isSpeaking) timer = setTimeout(finish, SPEAKING_MS)
      else finish()
    }
    const unsubscribe = homeStore.subscribe((now, before) => {
      if (orNextReply && now.chatProcessing && !before.chatProcessing) finish()
      else if (KEYS.some((key) => now[key] !== before[key])) check()
    })
    check()
  })
}
