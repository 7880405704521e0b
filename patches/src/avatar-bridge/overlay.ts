/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Keeps the page connected to the bridge, and showing the bridge's active character.

import settingsStore from '@/features/stores/settings'
import toastStore from '@/features/stores/toast'

import { Appearance, characterOf } from './appearance'
import type { Character } from './appearance'
import { PrivateLog, hasAudience } from './audience'
import { Unauthorized, call, listen, readTicket, signIn } from './connection'
import { History } from './history'
import { returnUnanswered } from './input'
import { onAbort, poll, sleep, untilAborted } from './lifetime'
import { Presence } from './presence'
import { resetCountOnStop, untilQuiet } from './quiet'
import { Reports } from './reports'
import type { Unheard } from './reports'
import { EnforcedSettings } from './settings'

export type View = {
  /** The first character has been applied, or has been waited for long enough. */
  ready: boolean
  connectionError: 'offline' | 'unauthorized' | null
  /** The last message got no answer, and is back in the input box. */
  unsent: boolean
  soundBlocked: boolean
  audience: boolean
  characters: Character[]
  /** The character on the screen. It lags behind the active one until a reply has been spoken. */
  shown: Character | null
  modelFailed: boolean
  unheard: Unheard[]
}

export const INITIAL_VIEW: View = {
  ready: false,
  connectionError: null,
  unsent: false,
  soundBlocked: false,
  audience: false,
  characters: [],
  shown: null,
  modelFailed: false,
  unheard: [],
}

const READY_MS = 3_000
const PROBLEM_CHECK_MS = 3_000
const ROUTINE_CHECK_MS = 30_000
const FIRST_RETRY_MS = 250
const LONGEST_RETRY_MS = 4_000

export class Overlay {
  private view = INITIAL_VIEW
  private settings: EnforcedSettings
  private appearance: Appearance
  private presence: Presence
  private reports: Reports
  /** Aborted to make the page connect again. */
  private connection = new AbortController()
  private listening = false
  private retryMs = FIRST_RETRY_MS
  private checkedAt = 0
  private lastSync = Promise.resolve()

  constructor(
    private onView: (view: View) => void,
    private signal: AbortSignal
  ) {
    readTicket()
    // A new link, opened in this same window, changes only the fragment.
    window.addEventListener('hashchange', () => location.reload(), { signal })
    this.settings = new EnforcedSettings(signal)
    resetCountOnStop(signal)
    returnUnanswered((unsent) => this.show({ unsent }), signal)
    new PrivateLog(signal)
    new History(signal)
    this.appearance = new Appearance(this.settings)
    this.presence = new Presence(() => this.updateListening(), signal)
    this.reports = new Reports(
      () => this.lastSync,
      (unheard) => this.show({ unheard }),
      signal
    )
    onAbort(
      signal,
      settingsStore.subscribe(({ selectedVrmPath }, before) => {
        if (selectedVrmPath !== before.selectedVrmPath) this.onModelPicked(selectedVrmPath)
        this.updateListening()
      }),
      toastStore.subscribe(({ toasts }, before) => {
        toasts.filter((it) => !before.toasts.includes(it)).forEach((it) => this.onToast(it.tag))
      }),
      () => this.connection.abort()
    )
    setTimeout(() => this.show({ ready: true }), READY_MS)
    poll(() => this.checkProblems(), PROBLEM_CHECK_MS, signal)
    this.updateListening()
    void this.stayConnected()
  }

  /** It syncs afterwards, because only a listening page gets the `character` event. */
  async activate(id: string): Promise<void> {
    try {
      await call('POST', `/api/characters/${id}/activate`)
      await this.syncCharacter()
    } catch (error) {
      this.reconnect(error)
    }
  }

  dismiss(reportId: number): void {
    this.reports.dismiss(reportId)
  }

  private mayTakeReports(): boolean {
    const { away, soundBlocked } = this.presence
    return !(this.signal.aborted || hasAudience() || away || soundBlocked)
  }

  private updateListening(): void {
    this.show({ soundBlocked: this.presence.soundBlocked, audience: hasAudience() })
    if (!this.mayTakeReports()) this.reports.clear()
    if (this.listening !== this.mayTakeReports()) this.connection.abort()
  }

  /** The event stream is open only while reports can be heard, so that the bridge keeps them. */
  private async stayConnected(): Promise<void> {
    while (!this.signal.aborted) {
      const { signal } = (this.connection = new AbortController())
      this.listening = this.mayTakeReports()
      try {
        await signIn()
        this.settings.enforce()
        if (this.listening && !signal.aborted) {
          await listen((name, data) => this.onEvent(name, data), signal)
        } else {
          await this.syncCharacter()
          await untilAborted(signal)
        }
      } catch (error) {
        if (!signal.aborted) this.showError(error)
      }
      await sleep(this.retryMs)
      this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS)
    }
  }

  private onEvent(name: string, data: any): void {
    if (name !== 'report') void this.refresh()
    else if (this.mayTakeReports()) this.reports.add(data)
  }

  /** AITuberKit's toasts blame the request for any failure, so the bridge is asked for the cause. */
  private onToast(tag?: string): void {
    if (tag === 'tts-error') this.checkedAt = 0
    if (tag !== 'vercel-api-error') return
    const removeToast = () => toastStore.getState().removeToast(tag)
    if (this.view.connectionError) return removeToast()
    void this.refresh().then(() => this.view.connectionError && removeToast())
  }

  private onModelPicked(path: string): void {
    if (this.appearance.settingModel) return
    const { characters, shown } = this.view
    const picked = characterOf(path, characters) ?? shown
    if (picked) this.appearance.rememberPick(picked, path)
    if (picked && picked.id !== shown?.id) void this.activate(picked.id)
  }

  /** No event says that the voice engine, a voice or a VRM file has come or gone. */
  private async checkProblems(): Promise<void> {
    const { shown, characters, connectionError, modelFailed } = this.view
    // While a sync is unfinished, `shown` is still an object from the earlier list.
    if (!shown || !characters.includes(shown) || connectionError) return
    const due = Date.now() > this.checkedAt + ROUTINE_CHECK_MS
    if (due || modelFailed || shown.problems.length) await this.refresh()
  }

  private refresh(): Promise<void> {
    return this.syncCharacter().catch((error) => this.reconnect(error))
  }

  /** Syncs run one at a time and each fetches the list, so an older one cannot undo a newer one. */
  private syncCharacter(): Promise<void> {
    const sync = this.lastSync.then(() => this.applyActiveCharacter())
    this.lastSync = sync.catch(() => undefined) // The caller gets the failure.
    return sync
  }

  private async applyActiveCharacter(): Promise<void> {
    const characters: Character[] = await (await call('GET', '/api/characters')).json()
    const active = characters.find((character) => character.active)!
    this.retryMs = FIRST_RETRY_MS
    this.checkedAt = Date.now()
    this.show({ characters, connectionError: null })
    this.appearance.rememberFallbackModel(characters)
    let modelFailed = false
    const model = await this.appearance.fetchModel(active, characters).catch((error) => {
      console.warn('avatar-bridge: a model was not fetched', error)
      modelFailed = true
      return null
    })
    const { shown } = this.view
    if (this.signal.aborted) return
    // The reply that asked for the switch is finished in the earlier character's voice.
    if (shown && shown.id !== active.id) await untilQuiet({ orNextReply: true })
    this.appearance.apply(active, model, characters)
    this.show({ shown: active, modelFailed, ready: true })
  }

  private reconnect(error: unknown): void {
    this.showError(error)
    this.connection.abort()
  }

  private showError(error: unknown): void {
    console.warn('avatar-bridge:', error)
    const connectionError = error instanceof Unauthorized ? 'unauthorized' : 'offline'
    this.show({ connectionError, ready: true })
  }

  private show(change: Partial<View>): void {
    const keys = Object.keys(change) as (keyof View)[]
    if (this.signal.aborted || keys.every((key) => this.view[key] === change[key])) return
    this.view = { ...this.view, ...change }
    this.onView(this.view)
  }
}
