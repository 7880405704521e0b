/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// The AITuberKit settings that the overlay sets, and sets again if they are changed.

import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { hasAudience } from './audience'
import { storedLink } from './connection'
import { onAbort } from './lifetime'

export type Settings = ReturnType<typeof settingsStore.getState>

const STORE_NAME = 'avatar-bridge-settings'
const FIXED: Partial<Settings> = {
  selectAIService: 'custom-api',
  enableMultiModal: true,
  includeSystemMessagesInCustomApi: false,
  externalLinkageMode: false,
  realtimeAPIMode: false,
  audioMode: false,
  // What the receiver gets looks typed, so it could approve a plan. A client id turns it on too.
  messageReceiverEnabled: false,
  clientId: '',
}

export class EnforcedSettings {
  private voice: Partial<Settings> = {}

  constructor(signal: AbortSignal) {
    // Under a name of its own, so that AITuberKit's plain page keeps its settings.
    settingsStore.persist.setOptions({ name: STORE_NAME })
    void settingsStore.persist.rehydrate()
    if (!hasAudience()) settingsStore.setState({ chatLogMode: 'chat-log' })
    homeStore.setState({ showIntroduction: false })
    this.enforce()
    onAbort(
      signal,
      settingsStore.subscribe(() => this.enforce()),
      homeStore.subscribe(({ chatLog }, before) => {
        const added = chatLog.slice(before.chatLog.length)
        // Only the chat log shows a card, and a card may be waiting for an answer.
        if (added.some(({ role }) => role === 'code') && !hasAudience()) {
          settingsStore.setState({ chatLogMode: 'chat-log' })
        }
      })
    )
  }

  /** The voice is enforced too, because a change of language would swap the voice for Google's. */
  setVoice(voice: Partial<Settings>): void {
    this.voice = voice
    this.enforce()
  }

  enforce(): void {
    const link = storedLink()
    const wanted: Partial<Settings> = {
      ...FIXED,
      ...this.voice,
      customApiUrl: link ? `${link.url}/chat` : '',
      customApiHeaders: JSON.stringify(link ? { Authorization: `Bearer ${link.token}` } : {}),
      customApiBody: JSON.stringify({ live: hasAudience() }),
    }
    const now = settingsStore.getState()
    const keys = Object.keys(wanted) as (keyof Settings)[]
    if (keys.some((key) => now[key] !== wanted[key])) settingsStore.setState(wanted)
  }
}
