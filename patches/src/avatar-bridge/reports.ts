/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Saying the bridge's reports, one at a time and each once.

import { speakMessageHandler } from '@/features/chat/handlers'

import { call } from './connection'
import { isReplying, untilQuiet } from './quiet'

export type Report = { id: number; text: string }

export class Reports {
  private waiting = new Map<number, string>()
  /** Said although the acknowledgement failed, so the bridge will send them again. */
  private said = new Set<string>()
  private busy = false

  constructor(
    private mayBeHeard: () => boolean,
    private untilDressed: () => Promise<void>
  ) {}

  add({ id, text }: Report): void {
    this.waiting.set(id, text)
    void this.sayAll()
  }

  private async sayAll(): Promise<void> {
    if (this.busy) return
    this.busy = true
    try {
      // A Map's iterator also visits what is added meanwhile.
      for (const [id, text] of this.waiting) {
        await untilQuiet()
        await this.untilDressed()
        // The bridge sends them again when we are back, unless they have gone stale.
        if (!this.mayBeHeard()) return this.waiting.clear()
        await this.say(id, text)
        this.waiting.delete(id)
      }
    } finally {
      this.busy = false
    }
  }

  /** Acknowledges first: the answer tells whether another window has said it already. */
  private async say(id: number, text: string): Promise<void> {
    const key = `${id} ${text}`
    const repeated = this.said.delete(key)
    let first = true
    try {
      first = (await (await call('POST', `/events/${id}/ack`)).json()).first
    } catch (error) {
      console.warn('avatar-bridge: a report was not acknowledged', error)
      this.said.add(key)
    }
    if (!first || repeated) return
    if (isReplying()) await untilQuiet()
    await speakMessageHandler(text)
  }
}
