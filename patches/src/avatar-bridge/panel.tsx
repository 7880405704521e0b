/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// What the overlay adds to the screen: character buttons, notices, unheard reports and work.

import { useState } from 'react'

import settingsStore from '@/features/stores/settings'

import type { Problem } from './appearance'
import { storedLink } from './connection'
import type { Overlay, View } from './overlay'
import { phrases } from './phrases'
import { STYLES } from './styles'
import { Card, WorkPanel } from './work'

const CUES = /\[(neutral|happy|angry|sad|relaxed|surprised|motion:[^\]]*)\]/g
const FLAGS = ['unsent', 'soundBlocked', 'modelFailed'] as const

export function Panel({ view, overlay }: { view: View; overlay: Overlay }) {
  const say = phrases(settingsStore((settings) => settings.selectLanguage))
  const logSide = settingsStore((settings) => settings.chatLogPosition)
  const [dismissed, setDismissed] = useState<string[]>([])
  // Advice and plans name files, hosts and commands, which an audience must not see.
  if (view.audience) return null
  const fields = { program: storedLink()?.program ?? say.program, character: view.shown?.id }
  const fill = (text: string) => text.replace(/\{(\w+)\}/g, (_, key) => Reflect.get(fields, key))
  const notices = [view.connectionError ?? [], FLAGS.filter((flag) => view[flag])].flat()
  const problems = (view.shown?.problems ?? []).filter(({ error }) => !dismissed.includes(error))
  return (
    <>
      <style dangerouslySetInnerHTML={{ __html: STYLES }} />
      <div className="ab-dock" data-log={logSide}>
        <div className="ab-notices">
          {view.unheard.map(({ id, entries }) => (
            <div key={id} role="alert" aria-label={say.unheard} className="ab-bubble ab-alert">
              <strong>{say.unheard}</strong>
              {entries.map(({ role, content }, index) => (
                <div key={index} className="ab-text">
                  {role === 'code' ? <Card text={content} /> : content.replace(CUES, '')}
                </div>
              ))}
              <button className="ab-bubble ab-dark" onClick={() => overlay.dismiss(id)}>
                {say.read}
              </button>
            </div>
          ))}
          {notices.map((key) => (
            <Notice key={key} error={say[key][0]} advice={fill(say[key][1])} />
          ))}
          {problems.map(({ error, advice }) => (
            <Notice
              key={error}
              error={error}
              advice={advice}
              onClose={() => setDismissed([...dismissed, error])}
            />
          ))}
        </div>
        {!view.connectionError && <WorkPanel />}
      </div>
      <div className="ab-characters">
        {view.characters.length > 1 &&
          view.characters.map(({ id, name, active }) => (
            <button
              key={id}
              aria-pressed={active}
              className="ab-bubble"
              onClick={() => overlay.activate(id)}
            >
              {name}
            </button>
          ))}
      </div>
    </>
  )
}

/** Text between backticks is a command, which one click selects. */
function Notice({ error, advice, onClose }: Problem & { onClose?: () => void }) {
  return (
    <div role="status" className="ab-bubble">
      {onClose && (
        <button aria-label={phrases().close} className="ab-close" onClick={onClose}>
          ×
        </button>
      )}
      <strong>{error}</strong>
      <div>
        {advice.split('`').map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
      </div>
    </div>
  )
}
