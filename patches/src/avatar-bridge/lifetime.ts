/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Timers and subscriptions that end with an abort signal.

export function onAbort(signal: AbortSignal, ...cleanUps: (() => void)[]): void {
  signal.addEventListener('abort', () => cleanUps.forEach((cleanUp) => cleanUp()))
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => (signal.aborted ? resolve() : onAbort(signal, resolve)))
}

/** Runs the task now and at each interval. A failure is only logged, since it is tried again. */
export function poll(task: () => Promise<unknown>, ms: number, signal: AbortSignal): void {
  const run = () => task().catch((error) => console.info('avatar-bridge: a poll failed', error))
  const timer = setInterval(run, ms)
  onAbort(signal, () => clearInterval(timer))
  void run()
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms))
}
