/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Keeping AITuberKit's chat log the same as the bridge's, so that it shows reports spoken
// elsewhere and each plan's present state, and loses what has been forgotten.

import type { Message } from '@/features/messages/messages'
import homeStore from '@/features/stores/home'
import { getSessionId } from '@/utils/sessionId'

import { hasAudience } from './audience'
import { call } from './connection'
import { onAbort, poll } from './lifetime'
import { phrases } from './phrases'
import { Playback, entriesOf, reportMessages, untilModelLoaded } from './playback'
import { untilQuiet } from './quiet'

type LogEntry = {
  id: number
  report: number | null
  message: string
  reply: string
  name: string
  state: string
}

const POLL_MS = 3_000
const ASKED_AFTER_KEY = 'avatar-bridge-asked-after'

export class History {
  /** The entries that were last put on the screen. */
  private shown: LogEntry[] | null = null
  /** Set if a reload interrupted a reply, which is then the newest reply with an id above this. */
  private askedAfter: number | null

  constructor(private signal: AbortSignal) {
    this.askedAfter = JSON.parse(sessionStorage.getItem(ASKED_AFTER_KEY) ?? 'null')
    // By `pagehide`, the browser has aborted the request and the reply no longer looks open.
    window.addEventListener('beforeunload', () => this.saveOpenReply(), { signal })
    onAbort(
      signal,
      // The owner's next message makes the earlier reply out of date.
      homeStore.subscribe(({ chatProcessing }) => chatProcessing && (this.askedAfter = null))
    )
    poll(() => this.sync(), POLL_MS, signal)
  }

  private mayChange(): boolean {
    const busy = homeStore.getState().chatProcessing
    return !(busy || this.signal.aborted || document.hidden || hasAudience())
  }

  private async sync(): Promise<void> {
    if (!this.mayChange()) return
    const { chatLog } = homeStore.getState()
    const response = await call('GET', `/api/conversation?thread=${getSessionId()}`)
    const entries: LogEntry[] = (await response.json()).entries
    if (!this.mayChange() || homeStore.getState().chatLog !== chatLog) return
    if (JSON.stringify(entries) === JSON.stringify(this.shown)) return
    const receipt = this.justForgot(entries) ? lastExchange(chatLog) : []
    const newest = entries.filter(({ report }) => report === null).pop()
    // A window that `avatar open` has replaced inherits no session storage.
    if (!this.shown && newest?.state === 'writing') this.askedAfter = newest.id - 1
    this.shown = entries
    homeStore.setState({ chatLog: [...entries.flatMap(messagesOf), ...receipt] })
    if (newest) await this.speakIfInterrupted(newest)
  }

  private saveOpenReply(): void {
    const isOpen = homeStore.getState().chatProcessing && !hasAudience()
    const newestId = Math.max(0, ...(this.shown ?? []).map(({ id }) => id))
    sessionStorage.setItem(ASKED_AFTER_KEY, JSON.stringify(isOpen ? newestId : this.askedAfter))
  }

  /** The bridge finishes it, because AITuberKit's server reads on after the page has gone. */
  private async speakIfInterrupted({ id, state, reply }: LogEntry): Promise<void> {
    if (state === 'writing' || id <= (this.askedAfter ?? Infinity)) return
    await untilModelLoaded()
    await untilQuiet()
    if (this.askedAfter === null) return
    this.askedAfter = null
    const isWanted = () => !this.signal.aborted && !hasAudience()
    if (isWanted()) await new Playback(reply).play(isWanted)
  }

  /** The receipt for forgetting is never stored, so it stays on the screen until the next change. */
  private justForgot(entries: LogEntry[]): boolean {
    const newest = entries[entries.length - 1]
    const isNew = this.shown?.every(({ id }) => id !== newest?.id)
    return Boolean(isNew) && newest?.state === 'forgotten' && newest.report === null
  }
}

function lastExchange(chatLog: Message[]): Message[] {
  const start = chatLog.map(({ role }) => role).lastIndexOf('user')
  return start < 0 ? [] : chatLog.slice(start)
}

function messagesOf({ id, report, message, reply, name, state }: LogEntry): Message[] {
  const entries = entriesOf(reply)
  if (state === 'cut_off') entries.push({ role: 'assistant', content: phrases().cutOff })
  const named = entries.map((entry) => ({ ...entry, userName: name }))
  if (report !== null) return reportMessages(report, named)
  const asked = message ? [{ role: 'user', content: message }] : []
  return [...asked, ...named].map((each, index) => ({ ...each, id: `log ${id} ${index}` }))
}
