/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Putting text back in the input box, where AITuberKit would lose it.

import type { Message } from '@/features/messages/messages'
import homeStore from '@/features/stores/home'

import { hasAudience } from './audience'
import { onAbort } from './lifetime'

const DRAFT_KEY = 'avatar-bridge-draft'

/** Next's development server reloads the page whenever it is restarted. */
export function keepDraft(signal: AbortSignal): void {
  const draft = sessionStorage.getItem(DRAFT_KEY)
  sessionStorage.removeItem(DRAFT_KEY)
  if (draft) fillInput(draft)
  const save = () => sessionStorage.setItem(DRAFT_KEY, inputBox()?.value ?? '')
  window.addEventListener('beforeunload', save, { signal })
}

/** The bridge answers every message with something, so no answer means that it was not reached. */
export function returnUnanswered(onChange: (unsent: boolean) => void, signal: AbortSignal): void {
  let lastBefore: Message | undefined
  const check = () => {
    const { chatLog, chatProcessing } = homeStore.getState()
    const last = chatLog[chatLog.length - 1]
    if (chatProcessing || hasAudience() || last === lastBefore || last?.role !== 'user') return
    const { content = '' } = last
    const [text, image] =
      typeof content === 'string' ? [content, ''] : [content[0].text, content[1].image]
    homeStore.setState({ chatLog: chatLog.slice(0, -1), modalImage: image })
    fillInput(text)
    onChange(true)
  }
  const unsubscribe = homeStore.subscribe(({ chatProcessing, chatLog }, before) => {
    if (chatProcessing === before.chatProcessing) return
    if (chatProcessing) {
      lastBefore = chatLog[chatLog.length - 1]
      onChange(false)
    } else {
      setTimeout(check) // After AITuberKit has logged the last words and emptied the box.
    }
  })
  onAbort(signal, unsubscribe)
}

function inputBox(): HTMLTextAreaElement | null {
  return document.querySelector('[data-testid=chat-message-input]')
}

function fillInput(text: string): void {
  const box = inputBox()
  if (!box) return
  // React ignores an input event whose value was set through the element's own property.
  Reflect.set(HTMLTextAreaElement.prototype, 'value', text, box)
  box.dispatchEvent(new Event('input', { bubbles: true }))
}
