/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// The overlay's own text. A notice is a pair: what is wrong, and what to do.

import settingsStore from '@/features/stores/settings'

const PHRASES = {
  ja: {
    close: '閉じる',
    unheard: '声で伝えられなかったお知らせ',
    read: '読んだよ',
    cutOff: '（返事は途中で切れちゃった）',
    waiting: '承認待ち',
    running: '作業中',
    investigating: '調査中',
    queued: '順番待ち',
    copy: '承認の行をコピー',
    copied: 'コピーしたよ。入力欄に貼って送ってね。',
    notCopied: 'コピーできなかったよ。上の行を入力してね。',
    program: '〈ブリッジを起動したコマンド〉',
    offline: ['ブリッジにつながらないよ。つなぎ直しているところ。', '続くときは `{program} restart` を実行してね。'],
    unauthorized: ['このウィンドウはブリッジに入れないよ。', '`{program} avatar open` で開き直してね。'],
    unsent: ['メッセージに返事が来なかったよ。', '入力欄に戻したから、つながったらもう一度送ってね。'],
    soundBlocked: ['どこかを一度クリックすると、声が出るようになるよ。', '報告はそれまで取っておくね。'],
    modelFailed: ['VRM ファイルを読み込めなかったよ。', '`{program} avatar vrm {character} FILE` で選び直せるよ。'],
  },
  en: {
    close: 'Close',
    unheard: 'This was not said aloud',
    read: 'Got it',
    cutOff: '(This reply was cut off.)',
    waiting: 'To approve',
    running: 'Running',
    investigating: 'Investigating',
    queued: 'Queued',
    copy: 'Copy the approval line',
    copied: 'Copied. Paste it in the box and send it.',
    notCopied: 'It could not be copied. Type the line above.',
    program: '<the command that starts the bridge>',
    offline: ['The bridge does not answer. Reconnecting.', 'If this lasts, run `{program} restart`.'],
    unauthorized: ['The bridge does not know this window.', 'Open it again with `{program} avatar open`.'],
    unsent: ['Your message got no answer.', 'It is back in the box, to send once connected.'],
    soundBlocked: ['Click anywhere once to allow sound.', 'Reports wait until then.'],
    modelFailed: ['The VRM file could not be fetched.', 'Choose one with `{program} avatar vrm {character} FILE`.'],
  },
}

export function phrases(language = settingsStore.getState().selectLanguage) {
  return PHRASES[language === 'ja' ? 'ja' : 'en']
}
