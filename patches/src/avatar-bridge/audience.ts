/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Keeping the owner's conversation from an audience.

import { createSpeechDispatcher } from '@/features/chat/speechPipeline/speechDispatcher'
import type { Message } from '@/features/messages/messages'
import { SpeakQueue } from '@/features/messages/speakQueue'
import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { onAbort } from './lifetime'

/** Whether people other than the owner are watching, or may be typing. */
export function hasAudience(): boolean {
  const now = settingsStore.getState()
  return now.youtubeMode || now.slideMode || now.kioskModeEnabled || now.gameCommentaryEnabled
}

/** Gives an audience an empty chat log, and puts the owner's back when the audience has gone. */
export class PrivateLog {
  /** The owner's log, while it is off the screen. */
  private hidden: Message[] | null = null
  /** The reply that is open was asked for before the audience came. */
  private replyIsPrivate = false

  constructor(signal: AbortSignal) {
    const { upsertMessage } = homeStore.getState()
    const { partialize } = homeStore.persist.getOptions()
    // The saved log is always the owner's, so a reload in front of an audience loses none of it.
    homeStore.persist.setOptions({
      partialize: (state) => partialize!({ ...state, chatLog: this.hidden ?? state.chatLog }),
    })
    homeStore.setState({
      upsertMessage: (message) =>
        this.hidden && this.replyIsPrivate ? this.keepHidden(message) : upsertMessage(message),
    })
    const follow = () => (hasAudience() ? this.hide() : this.restore())
    follow()
    onAbort(
      signal,
      settingsStore.subscribe(follow),
      homeStore.subscribe((now, before) => {
        // AITuberKit writes a reply to the log once more, just after it has marked it as ended.
        if (before.chatProcessing && !now.chatProcessing) {
          queueMicrotask(() => (this.replyIsPrivate = false))
        }
      }),
      () => {
        this.restore()
        homeStore.persist.setOptions({ partialize })
        homeStore.setState({ upsertMessage })
      }
    )
  }

  private hide(): void {
    if (this.hidden) return
    const { chatLog, chatProcessing } = homeStore.getState()
    this.hidden = chatLog
    this.replyIsPrivate = chatProcessing
    SpeakQueue.stopAll()
    homeStore.setState({ chatLog: [], slideMessages: [] })
  }

  private restore(): void {
    const chatLog = this.hidden
    this.hidden = null
    if (chatLog) homeStore.setState({ chatLog })
  }

  private keepHidden(message: Partial<Message>): void {
    // Only the newest dispatcher may speak, so this mutes the text before it reaches the engine.
    createSpeechDispatcher('avatar-bridge-muted')
    const log = [...this.hidden!]
    const index = message.id ? log.findIndex(({ id }) => id === message.id) : -1
    log[index < 0 ? log.length : index] = { ...log[index], ...message }
    this.hidden = log
    homeStore.setState({}) // Any change makes the store save.
  }
}
