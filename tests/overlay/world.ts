// A browser and a bridge, as far as the overlay touches them. Import it before the overlay.

import type { Character } from '../../patches/src/avatar-bridge/appearance'

export const BRIDGE = 'http://127.0.0.1:8765'

function character(id: string, speaker: string, more: Partial<Character> = {}): Character {
  const voice = { engine: 'aivis_speech', speaker, url: '', status: 'ready' } as const
  return { id, name: id.toUpperCase(), vrm: null, vrm_url: null, voice, problems: [], ...more }
}

function webStorage(items: () => Map<string, string>) {
  return {
    getItem: (key: string) => items().get(key) ?? null,
    setItem: (key: string, value: string) => items().set(key, value),
    removeItem: (key: string) => items().delete(key),
  }
}

let world: World

export class World {
  storage = new Map<string, string>()
  session = new Map<string, string>()
  location = { hash: `#bridge=${BRIDGE}&program=ours&ticket=fresh`, pathname: '/bridge/', search: '' }
  document = Object.assign(new EventTarget(), { hidden: false, querySelector: () => null })
  screen = Object.assign(new EventTarget(), { screenState: 'unlocked', start: async () => {} })
  autoplay = true

  up = true
  acksFail = false
  tickets = new Set(['fresh'])
  hosts = new Set<string>()
  acknowledged = new Set<string>()
  holds = 0
  log?: object[]
  active = 'haruno'
  characters = [
    character('haruno', '1'),
    character('haruto', '2', { vrm: 'C:\\Models\\Boy.VRM', vrm_url: '/vrm?v=1' }),
    character('plain', '', { voice: null, vrm: '/vrm/plain.vrm' }),
  ]
  listedModels = ['plain.vrm', 'other.vrm']
  stream?: ReadableStreamDefaultController<Uint8Array>

  constructor() {
    world = this
    const detect = function () {
      return world.screen
    }
    const IdleDetector = Object.assign(detect, { requestPermission: async () => 'denied' })
    const window = Object.assign(new EventTarget(), { IdleDetector })
    Object.assign(globalThis, { window, document: this.document, location: this.location })
  }

  /** One byte at a time, as a network may cut it. */
  send(event: string, data: unknown): void {
    const frame = `: ping\n\nevent: ${event}\ndata: ${JSON.stringify(data)}\n\n`
    new TextEncoder().encode(frame).forEach((byte) => this.stream!.enqueue(Uint8Array.of(byte)))
  }

  async fetch(url: string, { body, headers, signal }: any): Promise<Response> {
    const json = (value: unknown, status = 200) => new Response(JSON.stringify(value), { status })
    if (url === '/api/get-vrm-list/') return json(this.listedModels)
    if (url.startsWith('/vrm/')) return json({}, this.listedModels.includes(url.slice(5)) ? 200 : 404)
    const { origin, pathname: path } = new URL(url)
    this.hosts.add(origin)
    if (!this.up || (this.acksFail && path.endsWith('/ack'))) throw new TypeError('fetch failed')
    if (path === '/login/window') {
      return this.tickets.delete(JSON.parse(body).ticket) ? json({ token: 'key' }) : json({}, 401)
    }
    if (headers.authorization !== 'Bearer key') return json({}, 401)
    if (path === '/events') {
      signal.addEventListener('abort', () => {
        this.stream?.error(signal.reason)
        this.stream = undefined
      })
      return new Response(new ReadableStream({ start: (stream) => void (this.stream = stream) }))
    }
    if (path === '/api/conversation') return json({ entries: this.log }, this.log ? 200 : 503)
    if (path.endsWith('/ack')) {
      const first = !this.acknowledged.has(path)
      this.acknowledged.add(path)
      return json({ first })
    }
    if (path.endsWith('/hold')) {
      this.holds++
      return json({ waiting: !this.acknowledged.has(path.replace('hold', 'ack')) })
    }
    if (path.endsWith('/activate')) this.active = path.split('/')[3]
    return json(this.characters.map((each) => ({ ...each, active: each.id === this.active })))
  }
}

new World() // The stores read localStorage as they are imported.

Object.assign(globalThis, {
  history: { replaceState: () => (world.location.hash = '') },
  localStorage: webStorage(() => world.storage),
  sessionStorage: webStorage(() => world.session),
  AudioContext: class {
    resume = () => new Promise((resolve) => world.autoplay && resolve(null))
    close = async () => {}
  },
  confirm: () => false,
  fetch: (url: string, request: unknown) => world.fetch(url, request),
})
