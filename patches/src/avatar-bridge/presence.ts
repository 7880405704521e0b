/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Whether there can be anybody at the screen to hear a report.

type Detector = EventTarget & {
  screenState: 'locked' | 'unlocked' | null
  start(options: { signal: AbortSignal }): Promise<void>
}
type DetectorClass = { new (): Detector; requestPermission(): Promise<PermissionState> }

export class Presence {
  /** A browser keeps a page silent until its first click, unless it was started not to. */
  soundBlocked = true
  private detector?: Detector
  private detectorClass = (window as { IdleDetector?: DetectorClass }).IdleDetector

  constructor(
    private onChange: () => void,
    private signal: AbortSignal
  ) {
    document.addEventListener('visibilitychange', onChange, { signal })
    for (const gesture of ['click', 'keyup']) {
      document.addEventListener(gesture, () => this.allowSound(), { signal })
    }
    document.addEventListener('click', () => void this.requestPermission(), { once: true, signal })
    const probe = new AudioContext()
    void probe.resume().then(() => {
      this.allowSound()
      return probe.close()
    })
    void this.watchLock()
  }

  /** Without the permission, a hidden window counts as away, since a locked screen hides it. */
  get away(): boolean {
    const screen = this.detector?.screenState
    return screen ? screen === 'locked' : document.hidden
  }

  private allowSound(): void {
    if (!this.soundBlocked) return
    this.soundBlocked = false
    this.onChange()
  }

  private async requestPermission(): Promise<void> {
    if (!this.detector && (await this.detectorClass?.requestPermission()) === 'granted') {
      await this.watchLock()
    }
  }

  private async watchLock(): Promise<void> {
    if (!this.detectorClass) return
    const detector = new this.detectorClass()
    detector.addEventListener('change', this.onChange)
    try {
      await detector.start({ signal: this.signal })
      this.detector = detector
      this.onChange()
    } catch (error) {
      if (!this.signal.aborted) console.info('avatar-bridge: cannot see the screen lock', error)
    }
  }
}
