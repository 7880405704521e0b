/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// The panel of waiting plans and running work. Nothing in it approves: the line must be sent.

import { useEffect, useState } from 'react'

import homeStore from '@/features/stores/home'

import { call } from './connection'
import { poll } from './lifetime'
import { phrases } from './phrases'
import { entriesOf } from './playback'

type Waiting = { id: string; card: string; approval: string }
type Step = { label: string; state: string }
type Kind = 'running' | 'queued' | 'investigating'
type Running = { id: string; kind: Kind; title: string; steps: Step[] }
type Work = { waiting: Waiting[]; running: Running[] }

const POLL_MS = 3_000
const STEP_MARKS: Record<string, string> = { pending: '○', running: '▶', done: '✓', failed: '✗' }

export function WorkPanel() {
  const { waiting, running } = useWork()
  const [open, setOpen] = useState(false)
  const replying = homeStore((now) => now.chatProcessing)
  const newest = waiting[waiting.length - 1]?.id
  // In a narrow window the panel lies over the chat log, where the reply is about to appear.
  useEffect(() => void (replying && setOpen(false)), [replying])
  useEffect(() => void (newest && setOpen(true)), [newest])
  if (!waiting.length && !running.length) return null
  const say = phrases()
  const counts = [
    waiting.length && `${say.waiting} ${waiting.length}`,
    running.length && `${say.running} ${running.length}`,
  ]
  const summary = counts.filter(Boolean).join(' / ')
  return (
    <>
      <button
        className={`ab-bubble ab-toggle ${waiting.length ? 'ab-alert' : ''}`}
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        {summary} {open ? '▼' : '▲'}
      </button>
      {open && (
        <section className="ab-bubble ab-work" aria-label={summary} tabIndex={0}>
          {running.map(({ id, kind, title, steps }) => (
            <article key={id}>
              <b>{say[kind]}</b> {title}
              <ol>
                {steps.map(({ label, state }, index) => (
                  <li key={index}>
                    {STEP_MARKS[state] ?? '-'} {label}
                  </li>
                ))}
              </ol>
            </article>
          ))}
          {waiting.map((plan) => (
            <WaitingPlan key={plan.id} {...plan} />
          ))}
        </section>
      )}
    </>
  )
}

/** The button is below the card, so that it is reached only by passing every step. */
function WaitingPlan({ card, approval }: Waiting) {
  const [outcome, setOutcome] = useState<'copied' | 'notCopied'>()
  const copy = () =>
    navigator.clipboard.writeText(approval).then(
      () => setOutcome('copied'),
      () => setOutcome('notCopied')
    )
  const cards = entriesOf(card).filter(({ role }) => role === 'code')
  return (
    <article>
      <Card text={cards.map(({ content }) => content).join('\n')} />
      <button className="ab-bubble ab-dark" aria-live="polite" onClick={copy}>
        {phrases()[outcome ?? 'copy']}
      </button>
    </article>
  )
}

/** A card's lines of script or diff start with a bar, and a diff's begin at its `@@` line. */
export function Card({ text }: { text: string }) {
  let inDiff = false
  const styleOf = (line: string) => {
    if (!line.startsWith('│')) return void (inDiff = false)
    inDiff ||= line.startsWith('│ @@')
    return (inDiff && { '+': 'ab-added', '-': 'ab-removed' }[line[2]]) || 'ab-quoted'
  }
  return (
    <div className="ab-card">
      {text.split('\n').map((line, index) => (
        <div key={index} className={styleOf(line)}>
          {line}
        </div>
      ))}
    </div>
  )
}

function useWork(): Work {
  const [work, setWork] = useState<Work>({ waiting: [], running: [] })
  useEffect(() => {
    const mounted = new AbortController()
    const read = async () => {
      if (!document.hidden) setWork(await (await call('GET', '/api/work')).json())
    }
    poll(read, POLL_MS, mounted.signal)
    return () => mounted.abort()
  }, [])
  return work
}
