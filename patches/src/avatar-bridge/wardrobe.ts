/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Giving the avatar a character's name, voice and model.

import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { call } from './connection'
import type { HeldSettings, Settings } from './settings'

export type Problem = { error: string; advice: string }
export type Character = {
  id: string
  name: string
  vrm: string | null
  vrm_url: string | null
  voice: {
    engine: 'aivis_speech' | 'voicevox'
    speaker: string
    url: string
    status: 'ready' | 'missing' | 'unreachable'
  } | null
  problems: Problem[]
  active?: boolean
}

const OWN_MODEL_KEY = 'avatar-bridge-own-model'
const OWN_VOICE_KEY = 'avatar-bridge-own-voice'
const DOWNLOAD_MS = 120_000
// AITuberKit has no mute, but it makes no sound for an engine that it does not know.
const SILENT = { selectVoice: 'none' as Settings['selectVoice'] }

/** Who it is that a VRM in AITuberKit's list stands for: by its file's name, or else by id. */
export function wearerOf(path: string, cast: Character[]): Character | undefined {
  const stem = (file: string) =>
    file.replace(/^.*[\\/]|\.vrm"?$/gi, '').normalize('NFKC').toLowerCase()
  return (
    cast.find(({ vrm }) => vrm && stem(vrm) === stem(path)) ??
    cast.find(({ id }) => stem(id) === stem(path))
  )
}

export class Wardrobe {
  /** True while the overlay sets the model, so that this is not taken for the owner's pick. */
  changing = false
  private downloaded = { version: '', url: '' }
  private outfit = ''

  constructor(private settings: HeldSettings) {
    // Such an address died with the page that made it.
    if (settingsStore.getState().selectedVrmPath.startsWith('blob:')) this.wear(ownModel())
  }

  /** Remembers the model chosen in AITuberKit, for the characters that have none. */
  noteOwnModel(cast: Character[]): void {
    const path = settingsStore.getState().selectedVrmPath
    if (!path.startsWith('blob:') && !wearerOf(path, cast)?.vrm) {
      localStorage.setItem(OWN_MODEL_KEY, path)
    }
  }

  /** The address from which the viewer can load the character's model, if it has one. */
  async fetchModel({ vrm, vrm_url }: Character): Promise<string | null> {
    if (!vrm_url) return vrm && /^(\/vrm\/|https?:\/\/)/.test(vrm) ? vrm : null
    if (vrm_url !== this.downloaded.version) {
      // The viewer cannot send the token, so it gets a copy.
      const response = await call('GET', vrm_url, AbortSignal.timeout(DOWNLOAD_MS))
      const url = URL.createObjectURL(await response.blob())
      URL.revokeObjectURL(this.downloaded.url)
      this.downloaded = { version: vrm_url, url }
    }
    return this.downloaded.url
  }

  dress(character: Character, model: string | null): void {
    settingsStore.setState({ characterName: character.name })
    this.giveVoice(character.voice)
    // Only a change counts, so that a model which the owner has picked since then stays on.
    const outfit = `${character.id} ${model}`
    if (outfit === this.outfit) return
    this.outfit = outfit
    if (model) settingsStore.setState({ modelType: 'vrm' })
    this.wear(model ?? ownModel())
  }

  private wear(path: string): void {
    if (path === settingsStore.getState().selectedVrmPath) return
    this.changing = true
    settingsStore.setState({ selectedVrmPath: path })
    this.changing = false
    const { viewer } = homeStore.getState()
    if (viewer.isReady) void viewer.loadVrm(path)
  }

  /** A character with no voice gets the one chosen in AITuberKit, never the last character's. */
  private giveVoice(voice: Character['voice']): void {
    const own = localStorage.getItem(OWN_VOICE_KEY)
    if (voice && !own) {
      const { selectVoice, aivisSpeechSpeaker, voicevoxSpeaker } = settingsStore.getState()
      const chosen = { selectVoice, aivisSpeechSpeaker, voicevoxSpeaker }
      localStorage.setItem(OWN_VOICE_KEY, JSON.stringify(chosen))
    }
    this.settings.holdVoice(voice ? voiceSettings(voice) : {})
    if (!voice && own) {
      localStorage.removeItem(OWN_VOICE_KEY)
      settingsStore.setState(JSON.parse(own))
    }
  }
}

function ownModel(): string {
  return localStorage.getItem(OWN_MODEL_KEY) ?? settingsStore.getInitialState().selectedVrmPath
}

function voiceSettings(voice: NonNullable<Character['voice']>): Partial<Settings> {
  const { engine, speaker, status, url } = voice
  if (status === 'missing' || !/^\d+$/.test(speaker)) return SILENT
  return engine === 'voicevox'
    ? { selectVoice: engine, voicevoxSpeaker: speaker, voicevoxServerUrl: url }
    : { selectVoice: engine, aivisSpeechSpeaker: speaker, aivisSpeechServerUrl: url }
}
