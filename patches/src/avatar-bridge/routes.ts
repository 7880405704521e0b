/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Next's development server compiles a route at its first request, and drops it after a minute
// without one. That would put seconds between Enter and the first sound.

import settingsStore from '@/features/stores/settings'

import { poll } from './lifetime'

const REQUEST_MS = 30_000

export function keepRoutesCompiled(signal: AbortSignal): void {
  const request = () => {
    const engine = settingsStore.getState().selectVoice === 'voicevox' ? 'voicevox' : 'aivisspeech'
    // Every message also calls the last, and no route answers while another is being compiled.
    const routes = ['/api/ai/custom/', `/api/tts-${engine}/`, '/api/save-chat-log/']
    // Each takes only POST, so it refuses a GET without doing anything.
    return Promise.all(routes.map((route) => fetch(route)))
  }
  poll(request, REQUEST_MS, signal)
}
