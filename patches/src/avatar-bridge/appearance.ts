/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Giving the avatar a character's name, voice and model.

import type { Message } from '@/features/messages/messages'
import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { call } from './connection'
import type { EnforcedSettings, Settings } from './settings'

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
    substitute?: string
  } | null
  problems: Problem[]
  active?: boolean
}

const FALLBACK_MODEL_KEY = 'avatar-bridge-fallback-model'
const PICKED_MODEL_KEY = 'avatar-bridge-model-of-'
const FALLBACK_VOICE_KEY = 'avatar-bridge-fallback-voice'
const DOWNLOAD_MS = 120_000
// AITuberKit has no mute, but it makes no sound for an engine that it does not know.
const SILENT = { selectVoice: 'none' as Settings['selectVoice'] }

/** The character whose `vrm` has this file's name, or else whose id is that name. */
export function characterOf(path: string, characters: Character[]): Character | undefined {
  const stem = (file: string) =>
    file.replace(/^.*[\\/]|\.vrm"?$/gi, '').normalize('NFKC').toLowerCase()
  return (
    characters.find(({ vrm }) => vrm && stem(vrm) === stem(path)) ??
    characters.find(({ id }) => stem(id) === stem(path))
  )
}

export class Appearance {
  /** True while the overlay sets the model, so that this is not taken for the owner's pick. */
  settingModel = false
  private downloaded = { version: '', url: '' }
  private applied = ''
  private listed = { forId: '', paths: [] as string[] }

  constructor(private settings: EnforcedSettings) {
    // A blob URL is valid only in the page that made it.
    if (settingsStore.getState().selectedVrmPath.startsWith('blob:')) this.setModel(fallbackModel([]))
  }

  /** Remembers the model chosen in AITuberKit, unless it is some character's. */
  rememberFallbackModel(characters: Character[]): void {
    const path = settingsStore.getState().selectedVrmPath
    const isPicked = characters.some(({ id }) => localStorage.getItem(PICKED_MODEL_KEY + id) === path)
    if (!path.startsWith('blob:') && !characterOf(path, characters) && !isPicked) {
      localStorage.setItem(FALLBACK_MODEL_KEY, path)
    }
  }

  /** A character with no `vrm` keeps the model that the owner picks for it. */
  rememberPick({ id }: Character, path: string): void {
    localStorage.setItem(PICKED_MODEL_KEY + id, path)
    this.listed.forId = '' // It may have been uploaded just now.
  }

  /** The address from which the viewer can load the character's model, if it has one. */
  async fetchModel(character: Character, characters: Character[]): Promise<string | null> {
    const { vrm, vrm_url } = character
    if (!vrm) return this.listedModel(character, characters)
    if (vrm.startsWith('/vrm/') && !(await fetchFromKit('HEAD', vrm)).ok) throw new Error(`No ${vrm}`)
    if (!vrm_url) return /^(\/vrm\/|https?:\/\/)/.test(vrm) ? vrm : null
    if (vrm_url !== this.downloaded.version) {
      // The viewer cannot send the token, so it gets a copy.
      const response = await call('GET', vrm_url, AbortSignal.timeout(DOWNLOAD_MS))
      const url = URL.createObjectURL(await response.blob())
      URL.revokeObjectURL(this.downloaded.url)
      this.downloaded = { version: vrm_url, url }
    }
    return this.downloaded.url
  }

  private async listedModel(character: Character, characters: Character[]): Promise<string | null> {
    const paths = await this.listModels(character)
    const picked = localStorage.getItem(PICKED_MODEL_KEY + character.id)
    if (picked && paths.includes(picked)) return picked
    return paths.find((path) => characterOf(path, characters)?.id === character.id) ?? null
  }

  /** AITuberKit's own models, read once for each change of character. */
  private async listModels({ id }: Character): Promise<string[]> {
    if (this.listed.forId !== id) {
      const response = await fetchFromKit('GET', '/api/get-vrm-list/')
      const files: string[] = response.ok ? await response.json() : [] // It may have no folder.
      this.listed = { forId: id, paths: files.map((file) => `/vrm/${file}`) }
    }
    return this.listed.paths
  }

  apply(character: Character, model: string | null, characters: Character[]): void {
    rename(character.name)
    this.setVoice(character.voice)
    // Only a change counts, so that a model which the owner has picked since then is kept.
    const wanted = `${character.id} ${model}`
    if (wanted === this.applied) return
    this.applied = wanted
    if (model && character.vrm) settingsStore.setState({ modelType: 'vrm' })
    this.setModel(model ?? fallbackModel(characters))
  }

  private setModel(path: string): void {
    if (path === settingsStore.getState().selectedVrmPath) return
    this.settingModel = true
    settingsStore.setState({ selectedVrmPath: path })
    this.settingModel = false
    const { viewer } = homeStore.getState()
    if (viewer.isReady) void viewer.loadVrm(path)
  }

  /** A character with no voice gets the one chosen in AITuberKit, never the last character's. */
  private setVoice(voice: Character['voice']): void {
    const fallback = localStorage.getItem(FALLBACK_VOICE_KEY)
    if (voice && !fallback) {
      const { selectVoice, aivisSpeechSpeaker, voicevoxSpeaker } = settingsStore.getState()
      const chosen = { selectVoice, aivisSpeechSpeaker, voicevoxSpeaker }
      localStorage.setItem(FALLBACK_VOICE_KEY, JSON.stringify(chosen))
    }
    this.settings.setVoice(voice ? voiceSettings(voice) : {})
    if (!voice && fallback) {
      localStorage.removeItem(FALLBACK_VOICE_KEY)
      settingsStore.setState(JSON.parse(fallback))
    }
  }
}

function fetchFromKit(method: string, path: string): Promise<Response> {
  return fetch(path, { method, signal: AbortSignal.timeout(DOWNLOAD_MS) })
}

/** For a character that has no model. It is never another character's. */
function fallbackModel(characters: Character[]): string {
  const fallback = localStorage.getItem(FALLBACK_MODEL_KEY)
  if (fallback && !characterOf(fallback, characters)) return fallback
  return settingsStore.getInitialState().selectedVrmPath
}

/** Earlier messages keep their speaker's name. */
function rename(name: string): void {
  const { characterName } = settingsStore.getState()
  if (name === characterName) return
  const named = (it: Message) =>
    it.role === 'assistant' ? { ...it, userName: it.userName ?? characterName } : it
  const chatLog = homeStore.getState().chatLog.map(named)
  homeStore.setState({ chatLog })
  settingsStore.setState({ characterName: name })
}

function voiceSettings(voice: NonNullable<Character['voice']>): Partial<Settings> {
  const { engine, status, url } = voice
  const speaker = status === 'missing' ? voice.substitute : voice.speaker
  if (!speaker || !/^\d+$/.test(speaker)) return SILENT
  return engine === 'voicevox'
    ? { selectVoice: engine, voicevoxSpeaker: speaker, voicevoxServerUrl: url }
    : { selectVoice: engine, aivisSpeechSpeaker: speaker, aivisSpeechServerUrl: url }
}
