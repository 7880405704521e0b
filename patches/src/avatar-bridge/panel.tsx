/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// What the overlay adds to the screen: a button for each character, and whatever is wrong.

import type { CSSProperties } from 'react'

import settingsStore from '@/features/stores/settings'

import type { View } from './overlay'
import type { Problem } from './wardrobe'

const OPEN = '`avatar-bridge avatar open`'
const NOTICES = {
  ja: {
    offline: ['ブリッジにつながらないよ。つなぎ直しているところ。', `続くときは ${OPEN} を実行してね。`],
    uninvited: ['このウィンドウはブリッジに入れないよ。', `${OPEN} で開き直してね。`],
    silenced: ['どこかを一度クリックすると、声が出るようになるよ。', '報告はそれまで取っておくね。'],
    model: ['VRM ファイルを読み込めなかったよ。', '`avatar-bridge doctor` で調べてね。'],
  },
  en: {
    offline: ['The bridge does not answer. Reconnecting.', `If this lasts, run ${OPEN}.`],
    uninvited: ['The bridge does not know this window.', `Open it again with ${OPEN}.`],
    silenced: ['Click anywhere once to allow sound.', 'Reports wait until then.'],
    model: ['The VRM file could not be fetched.', 'Run `avatar-bridge doctor`.'],
  },
}

const COLUMN: CSSProperties = {
  position: 'fixed',
  right: 16,
  bottom: 136,
  zIndex: 20,
  display: 'flex',
  flexDirection: 'column',
  alignItems: 'flex-end',
  gap: 8,
  maxWidth: 'min(340px, calc(100vw - 32px))',
  fontSize: 13,
}
const BUBBLE: CSSProperties = {
  padding: '8px 14px',
  borderRadius: 16,
  background: '#ffffffe6',
  color: '#26222e',
  boxShadow: '0 2px 8px #00000026',
  overflowWrap: 'anywhere',
}
const CHOSEN: CSSProperties = { ...BUBBLE, background: '#26222e', color: '#ffffff' }

export function Panel({ view, pick }: { view: View; pick: (id: string) => void }) {
  const language = settingsStore((settings) => settings.selectLanguage)
  // Advice names files and commands, which an audience has no business seeing.
  if (view.audience) return null
  const notices = NOTICES[language === 'ja' ? 'ja' : 'en']
  const own = [view.trouble, view.silenced && 'silenced', view.modelFailed && 'model'] as const
  const problems: Problem[] = [
    ...own.flatMap((key) => (key ? { error: notices[key][0], advice: notices[key][1] } : [])),
    ...(view.shown?.problems ?? []),
  ]
  return (
    <div style={COLUMN}>
      {problems.map(({ error, advice }) => (
        <div key={error} role="status" style={BUBBLE}>
          <strong>{error}</strong>
          <div>{advice}</div>
        </div>
      ))}
      <div style={{ display: 'flex', flexWrap: 'wrap', justifyContent: 'flex-end', gap: 6 }}>
        {view.cast.length > 1 &&
          view.cast.map(({ id, name, active }) => (
            <button
              key={id}
              aria-pressed={active}
              style={active ? CHOSEN : BUBBLE}
              onClick={() => pick(id)}
            >
              {name}
            </button>
          ))}
      </div>
    </div>
  )
}
