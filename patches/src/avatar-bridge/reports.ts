/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Delivering the bridge's reports, one at a time. Each is acknowledged once it has been heard, or
// once the owner has dismissed it from the screen.

import homeStore from '@/features/stores/home'

import { call } from './connection'
import { onAbort, poll } from './lifetime'
import { Playback, entriesOf, reportMessages, untilModelLoaded } from './playback'
import type { Entry } from './playback'
import { isBusy, untilQuiet } from './quiet'

type Report = { id: number; text: string }
export type Unheard = { id: number; entries: Entry[] }

type Delivery = Report & {
  playback: Playback
  /** Waiting to be spoken, or being spoken. */
  queued: boolean
  onScreen: boolean
  /** The owner cut it short, so the rest waits until they have sent a message. */
  stopped: boolean
}

// The bridge offers a report to another client after 30 s.
const HOLD_MS = 10_000

export class Reports {
  private deliveries = new Map<number, Delivery>()
  /** The text of each report delivered here, since a failed acknowledgement brings it again. */
  private delivered = new Map<number, string>()
  private busy = false

  constructor(
    private untilCharacterApplied: () => Promise<void>,
    private onUnheard: (unheard: Unheard[]) => void,
    signal: AbortSignal
  ) {
    poll(() => Promise.all(this.queued().map(({ id }) => this.hold(id))), HOLD_MS, signal)
    const unsubscribe = homeStore.subscribe((now, before) => {
      if (now.chatProcessing && !before.chatProcessing) this.resumeStopped()
    })
    onAbort(signal, unsubscribe, () => this.clear())
  }

  /** A report that made no sound is tried again each time that the bridge resends it. */
  add({ id, text }: Report): void {
    if (this.delivered.get(id) === text) return void this.acknowledge({ id, text })
    if (this.deliveries.get(id)?.text !== text) {
      const playback = new Playback(text)
      this.deliveries.set(id, { id, text, playback, queued: true, onScreen: false, stopped: false })
    }
    const delivery = this.deliveries.get(id)!
    delivery.queued = !delivery.stopped
    void this.sayAll()
  }

  /** The owner has read it. */
  dismiss(id: number): void {
    const delivery = this.deliveries.get(id)
    if (delivery) void this.acknowledge(delivery)
  }

  /** The bridge sends them again when the owner is back, unless they have gone stale. */
  clear(): void {
    if (!this.deliveries.size) return
    this.deliveries.clear()
    this.showUnheard()
  }

  private queued(): Delivery[] {
    return [...this.deliveries.values()].filter(({ queued }) => queued)
  }

  private resumeStopped(): void {
    this.deliveries.forEach((delivery) => {
      if (delivery.stopped) Object.assign(delivery, { stopped: false, queued: true })
    })
    void this.sayAll()
  }

  private async sayAll(): Promise<void> {
    if (this.busy) return
    this.busy = true
    try {
      for (let next; (next = this.queued()[0]); ) {
        await this.say(next)
        this.showUnheard()
      }
    } finally {
      this.busy = false
    }
  }

  private async say(delivery: Delivery): Promise<void> {
    const { id, playback } = delivery
    const isWanted = () => this.deliveries.get(id) === delivery
    await untilQuiet()
    await this.untilCharacterApplied()
    await untilModelLoaded()
    if (!(await this.hold(id))) this.deliveries.delete(id)
    if (!isWanted() || isBusy()) return
    addToLog(delivery)
    const outcome = await playback.play(isWanted)
    if (outcome === 'heard') {
      await this.acknowledge(delivery)
    } else if (outcome !== 'interrupted') {
      Object.assign(delivery, { queued: false, onScreen: true, stopped: outcome === 'stopped' })
    }
  }

  /** Keeps other clients from getting it meanwhile. False if it is stale, or was heard elsewhere. */
  private async hold(id: number): Promise<boolean> {
    try {
      return (await (await call('POST', `/events/${id}/hold`)).json()).waiting
    } catch (error) {
      console.warn('avatar-bridge: a report was not held', error)
      return true
    }
  }

  private async acknowledge({ id, text }: Report): Promise<void> {
    this.delivered.set(id, text)
    this.deliveries.delete(id)
    this.showUnheard()
    try {
      await call('POST', `/events/${id}/ack`)
      this.delivered.delete(id)
    } catch (error) {
      console.warn('avatar-bridge: a report was not acknowledged', error)
    }
  }

  private showUnheard(): void {
    const shown = [...this.deliveries.values()].filter(({ onScreen }) => onScreen)
    this.onUnheard(shown.map(({ id, text }) => ({ id, entries: entriesOf(text) })))
  }
}

/** Adds nothing the second time, even after a reload. */
function addToLog({ id: reportId, text }: Report): void {
  for (const message of reportMessages(reportId, entriesOf(text))) {
    const { chatLog, upsertMessage } = homeStore.getState()
    if (!chatLog.some(({ id }) => id === message.id)) upsertMessage(message)
  }
}
