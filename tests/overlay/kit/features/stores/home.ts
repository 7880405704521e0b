// The part of AITuberKit's home store that the overlay uses.

import { create } from 'zustand'

export const loadedModels: string[] = []

export default create(() => ({
  showIntroduction: true,
  chatLog: [] as { role: string }[],
  chatProcessing: false,
  chatProcessingCount: 0,
  isSpeaking: false,
  activeSpeech: null as { text: string } | null,
  viewer: { isReady: true, loadVrm: async (path: string) => void loadedModels.push(path) },
}))
