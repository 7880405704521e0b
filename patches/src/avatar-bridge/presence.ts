/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Whether there can be anybody at the screen to hear a report.

type Detector = EventTarget & {
  screenState: 'locked' | 'unlocked' | null
  start(options: { signal: AbortSignal }): Promise<void>
}
type Detectors = { new (): Detector; requestPermission(): Promise<PermissionState> }

export class Presence {
  /** A browser keeps a page silent until its first click, unless it was started not to. */
  silenced = true
  private detector?: Detector
  private detectors = (window as { IdleDetector?: Detectors }).IdleDetector

  constructor(
    private onChange: () => void,
    private life: AbortSignal
  ) {
    document.addEventListener('visibilitychange', onChange, { signal: life })
    for (const gesture of ['click', 'keyup']) {
      document.addEventListener(gesture, () => this.allowSound(), { signal: life })
    }
    document.addEventListener('click', () => void this.askToSeeLock(), { once: true, signal: life })
    const probe = new AudioContext()
    void probe.resume().then(() => {
      this.allowSound()
      return probe.close()
    })
    void this.watchLock()
  }

  /** Without the permission, all we know is that a locked screen hides every window. */
  get away(): boolean {
    const screen = this.detector?.screenState
    return screen ? screen === 'locked' : document.hidden
  }

  private allowSound(): void {
    if (!this.silenced) return
    this.silenced = false
    this.onChange()
  }

  private async askToSeeLock(): Promise<void> {
    if (!this.detector && (await this.detectors?.requestPermission()) === 'granted') {
      await this.watchLock()
    }
  }

  private async watchLock(): Promise<void> {
    if (!this.detectors) return
    const detector = new this.detectors()
    detector.addEventListener('change', this.onChange)
    try {
      await detector.start({ signal: this.life })
      this.detector = detector
      this.onChange()
    } catch (error) {
      if (!this.life.aborted) console.info('avatar-bridge: cannot see the screen lock', error)
    }
  }
}
