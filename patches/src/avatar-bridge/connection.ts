/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Getting the token, calling the bridge, and reading its events.

import { getSessionId } from '@/utils/sessionId'

/** `program` is what the owner types on this machine to run avatar-bridge. */
type Link = { url: string; token: string; program?: string }
type Ticket = { url: string; ticket: string; program?: string }

const LINK_KEY = 'avatar-bridge-link'
const LOOPBACK = /^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/
const CALL_MS = 10_000
// The bridge pings every 15 s. After a sleep, a connection can be dead and still look open.
const SILENCE_MS = 45_000

/** This window has no token, or the bridge has refused it. */
export class Unauthorized extends Error {}

let unusedTicket: Ticket | undefined
let signingIn: Promise<void> | undefined

/** Reads the fragment that `avatar open` made, and clears it from the address. */
export function readTicket(): void {
  const fragment = new URLSearchParams(location.hash.slice(1))
  const { bridge: url, ticket, program } = Object.fromEntries(fragment)
  if (!url || !ticket) return
  history.replaceState(history.state, '', location.pathname + location.search)
  // Any web page can make such a link, and the bridge gets everything that is said here.
  const trusted = LOOPBACK.test(url) || url === storedLink()?.url
  if (trusted || confirm(`Connect the avatar to ${url}?`)) unusedTicket = { url, ticket, program }
}

export function storedLink(): Link | null {
  return JSON.parse(localStorage.getItem(LINK_KEY) ?? 'null')
}

export async function signIn(): Promise<void> {
  // A ticket works once, and React starts an effect twice in development.
  if (unusedTicket) await (signingIn ??= redeem(unusedTicket).finally(() => (signingIn = undefined)))
}

/** Nothing is kept from a refused ticket, so another page cannot put a command in a notice. */
async function redeem({ url, ticket, program }: Ticket): Promise<void> {
  const response = await fetch(`${url}/login/window`, {
    method: 'POST',
    body: JSON.stringify({ ticket }),
    signal: AbortSignal.timeout(CALL_MS),
  })
  if (response.ok) {
    const { token } = await response.json()
    localStorage.setItem(LINK_KEY, JSON.stringify({ url, token, program }))
  } else if (response.status !== 401) {
    throw new Error(`/login/window: HTTP ${response.status}`)
  }
  unusedTicket = undefined
}

export async function call(
  method: 'GET' | 'POST',
  path: string,
  signal = AbortSignal.timeout(CALL_MS)
): Promise<Response> {
  const link = storedLink()
  if (!link) throw new Unauthorized()
  const headers = { authorization: `Bearer ${link.token}` }
  const response = await fetch(link.url + path, { method, headers, signal })
  if (response.status === 401) throw new Unauthorized()
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`)
  return response
}

/** Runs until the stream ends. The event `open` comes first, as soon as it is connected. */
export async function listen(
  onEvent: (name: string, data: any) => void,
  signal: AbortSignal
): Promise<void> {
  const request = new AbortController()
  const startWatchdog = () => setTimeout(() => request.abort(), SILENCE_MS)
  let watchdog = startWatchdog()
  signal.addEventListener('abort', () => request.abort(), { signal: request.signal })
  try {
    // `EventSource` cannot send the token in a header.
    const response = await call('GET', `/events?thread=${getSessionId()}`, request.signal)
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader()
    let unread = ''
    onEvent('open', null)
    for (let chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog)
      watchdog = startWatchdog()
      const frames = (unread + chunk.value).split('\n\n')
      unread = frames.pop()!
      for (const frame of frames) {
        const event = /^event: (\w+)\ndata: ([^\n]*)$/.exec(frame)
        if (event) onEvent(event[1], JSON.parse(event[2]))
      }
    }
  } finally {
    clearTimeout(watchdog)
    request.abort()
  }
}
