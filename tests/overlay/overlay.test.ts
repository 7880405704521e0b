import { BRIDGE, World } from './world'

import assert from 'node:assert/strict'
import { setMaxListeners } from 'node:events'
import { afterEach, beforeEach, mock, test } from 'node:test'

import { engine, said } from '@/features/messages/speakCharacter'
import { SpeakQueue } from '@/features/messages/speakQueue'
import home, { loadedModels } from '@/features/stores/home'
import settings from '@/features/stores/settings'

import { storedLink } from '../../patches/src/avatar-bridge/connection'
import { Overlay } from '../../patches/src/avatar-bridge/overlay'
import type { View } from '../../patches/src/avatar-bridge/overlay'

let world: World
let mounted: AbortController
let view: View
const now = settings.getState

beforeEach(() => {
  mock.timers.enable({ apis: ['setTimeout', 'setInterval'] })
  mock.method(console, 'warn', () => {})
  mock.method(console, 'info', () => {})
  world = new World()
  mounted = new AbortController()
  said.length = loadedModels.length = 0
  Object.assign(engine, { up: true, sentenceMs: 0 })
  home.setState(home.getInitialState())
  settings.persist.setOptions({ name: 'aitube-kit-settings' })
  settings.setState(settings.getInitialState())
})

afterEach(async () => {
  mounted.abort()
  await pass(5)
  mock.reset()
})

/** Moves the clock on, and lets everything that can happen do so. */
async function pass(seconds = 0): Promise<void> {
  for (let step = 0; step <= seconds * 4; step++) {
    if (step) mock.timers.tick(250)
    for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate)
  }
}

function mount(): Overlay {
  mounted.abort()
  mounted = new AbortController()
  setMaxListeners(20, mounted.signal)
  return new Overlay((latest) => (view = latest), mounted.signal)
}

async function open(): Promise<Overlay> {
  const overlay = mount()
  await pass(1)
  return overlay
}

async function reload(): Promise<void> {
  window.dispatchEvent(new Event('beforeunload'))
  home.setState({ chatProcessing: false })
  await open()
}

async function report(id: number, text: string): Promise<void> {
  world.send('report', { id, text })
  await pass()
}

async function switchOnBridge(id: string): Promise<void> {
  world.active = id
  world.send('character', { id })
  await pass()
}

test('the ticket is swapped once, and the token stays out of the plain page', async () => {
  mount()
  await open()
  assert.equal(world.location.hash, '')
  assert.equal(now().customApiUrl, `${BRIDGE}/chat`)
  assert.deepEqual(JSON.parse(now().customApiHeaders), { Authorization: 'Bearer key' })
  assert.doesNotMatch(world.storage.get('aitube-kit-settings')!, /Bearer|custom-api/)

  world.location.hash = `#bridge=${BRIDGE}&ticket=fresh`
  await open()
  assert.deepEqual([view.connectionError, Boolean(world.stream)], [null, true])
})

test('a link to another machine that the owner declines is never called', async () => {
  await open()
  world.location.hash = '#bridge=https://elsewhere.invalid&ticket=x'
  await open()
  assert.deepEqual([...world.hosts], [BRIDGE])
})

test('the command for notices is taken only from a link whose ticket is accepted', async () => {
  await open()
  world.location.hash = `#bridge=${BRIDGE}&program=theirs&ticket=wrong`
  await open()
  assert.equal(storedLink()?.program, 'ours')
})

test('a window with no good ticket says how to get in', async () => {
  world.tickets.clear()
  await open()
  assert.deepEqual([view.ready, view.connectionError], [true, 'unauthorized'])
})

test('the receiver stays off, and a card brings the chat log back', async () => {
  await open()
  settings.setState({ messageReceiverEnabled: true, clientId: 'x', chatLogMode: 'hidden' })
  home.setState({ chatLog: [{ role: 'code' }] })
  const { messageReceiverEnabled, clientId, chatLogMode } = now()
  assert.deepEqual([messageReceiverEnabled, clientId, chatLogMode], [false, '', 'chat-log'])
})

test('reports wait for the reply and its last sentence, then come in order and once', async () => {
  await open()
  home.setState({ chatProcessing: true, chatProcessingCount: 1 })
  for (const id of [1, 2, 1]) await report(id, `報告${id}`)
  await pass(30)
  home.setState({ chatProcessing: false })
  await pass(5)
  assert.deepEqual([said, world.acknowledged.size], [[], 0])

  home.setState({ chatProcessingCount: 0 })
  await report(2, '報告2')
  assert.deepEqual([said, world.acknowledged.size], [['報告1', '報告2'], 2])
})

test('a report follows the stop button at once', async () => {
  await open()
  home.setState({ chatProcessingCount: 3, isSpeaking: true })
  SpeakQueue.stopAll()
  home.getState().decrementChatProcessingCount()
  await report(1, 'a')
  assert.deepEqual(said, ['a'])
})

test('a sentence that never ends delays one report, and a failed engine blocks none', async () => {
  await open()
  home.setState({ chatProcessingCount: 2, isSpeaking: true })
  await report(1, 'a')
  await pass(20)
  await report(2, 'b')
  await pass(2)
  assert.deepEqual(said, ['a', 'b'])
})

test('a report whose acknowledgement fails is said once', async () => {
  await open()
  world.acksFail = true
  await report(1, 'a')
  world.acksFail = false
  await report(1, 'a')
  assert.deepEqual([said, world.acknowledged.size], [['a'], 1])
})

test('a long report is held while it plays, and acknowledged at its end', async () => {
  await open()
  engine.sentenceMs = 15_000
  await report(1, 'a')
  await pass(14)
  assert.deepEqual([world.acknowledged.size, world.holds], [0, 2])
  await pass(2)
  assert.equal(world.acknowledged.size, 1)
})

test('a report with no sound is on screen until it is dismissed or heard', async () => {
  const overlay = await open()
  engine.up = false
  for (const id of [1, 2]) await report(id, `報告${id}`)
  assert.deepEqual([view.unheard.map(({ id }) => id), world.acknowledged.size], [[1, 2], 0])
  overlay.dismiss(1)
  engine.up = true
  await report(2, '報告2')
  assert.deepEqual([said, view.unheard, world.acknowledged.size], [['報告2'], [], 2])
  assert.equal(home.getState().chatLog.length, 2)
})

test('a report that the owner stops is shown, and waits for their next message', async () => {
  await open()
  engine.sentenceMs = 5_000
  await report(1, 'a')
  SpeakQueue.stopAll()
  await pass(6)
  await report(1, 'a')
  assert.deepEqual([said, view.unheard.length, world.acknowledged.size], [['a'], 1, 0])
  for (const chatProcessing of [true, false]) home.setState({ chatProcessing })
  await pass(6)
  assert.deepEqual([said, view.unheard.length, world.acknowledged.size], [['a', 'a'], 0, 1])
})

test('it reconnects after an outage or a silence, and catches up', async () => {
  await open()
  world.up = false
  world.stream!.close()
  await pass(10)
  assert.equal(view.connectionError, 'offline')
  Object.assign(world, { up: true, active: 'haruto' })
  await pass(4)
  assert.deepEqual([view.connectionError, now().characterName], [null, 'HARUTO'])

  const silent = world.stream
  await pass(46)
  assert.ok(world.stream && world.stream !== silent)
})

for (const mode of ['youtubeMode', 'slideMode', 'kioskModeEnabled', 'gameCommentaryEnabled']) {
  test(`with ${mode} everyone is a guest, and a queued report is left unsaid`, async () => {
    await open()
    home.setState({ chatProcessing: true })
    await report(1, 'private')
    settings.setState({ [mode]: true })
    home.setState({ chatProcessing: false })
    await pass(1)
    assert.deepEqual(JSON.parse(now().customApiBody), { live: true })
    assert.deepEqual([world.stream, said, world.acknowledged.size], [undefined, [], 0])
  })

  test(`with ${mode} the owner's log is off the screen, through a reload, and is kept`, async () => {
    const [asked, answered] = ['user', 'assistant'].map((role) => ({ role, content: 'private' }))
    await open()
    home.setState({ chatLog: [asked], chatProcessing: true })
    settings.setState({ [mode]: true, chatLogMode: 'hidden' })
    home.getState().upsertMessage(answered)
    home.setState({ chatProcessing: false })
    await open()
    assert.deepEqual([home.getState().chatLog, now().chatLogMode], [[], 'hidden'])
    home.getState().upsertMessage({ role: 'user', content: 'a visitor' })
    const saved = JSON.parse(world.storage.get('aitube-kit-home')!).state.chatLog
    settings.setState({ [mode]: false })
    for (const log of [saved, home.getState().chatLog]) assert.deepEqual(log, [asked, answered])
  })
}

test('a locked screen is away, and a covered window is not', async () => {
  world.document.hidden = true
  await open()
  assert.ok(world.stream)
  world.screen.screenState = 'locked'
  world.screen.dispatchEvent(new Event('change'))
  await pass(1)
  assert.equal(world.stream, undefined)
})

test('without the idle detection permission, a hidden window is away', async () => {
  world.screen.start = () => Promise.reject(new Error('NotAllowedError'))
  world.document.hidden = true
  await open()
  assert.equal(world.stream, undefined)
  world.document.hidden = false
  world.document.dispatchEvent(new Event('visibilitychange'))
  await pass(1)
  assert.ok(world.stream)
})

test('no report is taken until the browser allows sound', async () => {
  world.autoplay = false
  await open()
  assert.deepEqual([view.soundBlocked, world.stream], [true, undefined])
  world.document.dispatchEvent(new Event('click'))
  await pass(1)
  assert.ok(world.stream)
})

test('name, voice and model change together, after the goodbye', async () => {
  await open()
  home.setState({ activeSpeech: { text: 'またね' } })
  await switchOnBridge('haruto')
  assert.deepEqual([now().characterName, now().aivisSpeechSpeaker], ['HARUNO', '1'])

  home.setState({ activeSpeech: null })
  await pass()
  assert.deepEqual([now().characterName, now().aivisSpeechSpeaker], ['HARUTO', '2'])
  assert.match(loadedModels.join(), /^blob:[^,]*$/)
})

test("a character with no model or voice gets AITuberKit's, not the last one's", async () => {
  settings.setState({ selectedVrmPath: '/vrm/mine.vrm', selectVoice: 'google' })
  await open()
  assert.deepEqual([loadedModels, now().selectVoice], [[], 'aivis_speech'])
  await switchOnBridge('plain')
  assert.equal(now().selectVoice, 'google')
  await switchOnBridge('haruno')
  assert.deepEqual(loadedModels, ['/vrm/plain.vrm', '/vrm/mine.vrm'])
})

test('picking a VRM switches to its character, and any other VRM is just kept', async () => {
  await open()
  settings.setState({ selectedVrmPath: '/vrm/boy.vrm' })
  await pass()
  assert.deepEqual([world.active, now().aivisSpeechSpeaker], ['haruto', '2'])

  settings.setState({ selectedVrmPath: '/vrm/other.vrm' })
  await switchOnBridge('haruto')
  assert.deepEqual([world.active, now().selectedVrmPath], ['haruto', '/vrm/other.vrm'])
})

test('a character with no `vrm` gets the file named after it, or the last pick', async () => {
  world.characters[1].vrm = world.characters[1].vrm_url = null
  world.listedModels.push('haruto.vrm')
  const overlay = await open()
  const afterPicking = async (file: string, id: string) => {
    settings.setState({ selectedVrmPath: `/vrm/${file}` })
    await pass()
    await overlay.activate(id)
    return now().selectedVrmPath
  }
  assert.equal(await afterPicking('haruto.vrm', 'haruno'), '/vrm/default.vrm')
  world.listedModels.push('Haruno.vrm')
  assert.equal(await afterPicking('haruto.vrm', 'haruno'), '/vrm/Haruno.vrm')
  assert.equal(await afterPicking('other.vrm', 'haruto'), '/vrm/haruto.vrm')
  assert.equal(await afterPicking('haruto.vrm', 'haruno'), '/vrm/other.vrm')
})

test("a `vrm` that AITuberKit's folder lacks is reported", async () => {
  world.listedModels = []
  await (await open()).activate('plain')
  assert.deepEqual([view.modelFailed, now().selectedVrmPath], [true, '/vrm/default.vrm'])
})

test('a missing voice has a substitute, and is explained until it turns up', async () => {
  const haruto = world.characters[1]
  const problems = [{ error: 'no Lux', advice: 'install it' }]
  world.characters[1] = { ...haruto, problems, voice: { ...haruto.voice!, status: 'missing', substitute: '9' } }
  await (await open()).activate('haruto')
  assert.deepEqual([now().aivisSpeechSpeaker, view.shown?.problems], ['9', problems])

  world.characters[1] = haruto
  await pass(3)
  assert.deepEqual([now().aivisSpeechSpeaker, view.shown?.problems], ['2', []])
})

test('the chat log follows the bridge, but never in front of an audience', async () => {
  const contents = () => home.getState().chatLog.map(({ content }) => content)
  const asked = { id: 1, report: null, message: 'Tea?', reply: 'Yes.', state: 'done' }
  const elsewhere = { id: 2, report: 7, message: '', reply: 'Ready.', state: 'done' }
  await open()
  world.log = [asked, elsewhere]
  await pass(4)
  assert.deepEqual([contents(), said], [['Tea?', 'Yes.', 'Ready.'], []])
  world.log = [{ ...asked, message: '', reply: '', state: 'forgotten' }, elsewhere]
  await pass(4)
  assert.deepEqual(contents(), ['Ready.'])
  settings.setState({ youtubeMode: true })
  world.log = [asked]
  await pass(4)
  assert.deepEqual(contents(), [])
})

for (const state of ['done', 'writing']) {
  test(`a reply that is ${state} when the page has reloaded is spoken once`, async () => {
    const earlier = { id: 1, report: null, message: 'Tea?', reply: 'Yes.', state: 'done' }
    const reply = { ...earlier, id: 2, reply: 'Green.' }
    world.log = [earlier]
    await open()
    home.setState({ chatProcessing: true })
    world.log = [earlier, { ...reply, state }]
    await reload()
    await reload()
    world.log = [earlier, reply]
    await pass(4)
    await reload()
    assert.deepEqual(said, ['Green.'])
  })
}

test('a reload repeats no earlier reply when the message never reached the bridge', async () => {
  world.log = [{ id: 1, report: null, message: 'Tea?', reply: 'Yes.', state: 'done' }]
  await open()
  await pass(3)
  home.setState({ chatProcessing: true })
  await reload()
  assert.deepEqual(said, [])
})
