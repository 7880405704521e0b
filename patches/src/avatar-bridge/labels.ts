/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// Two labels that AITuberKit draws wrongly once there are several characters. No setting
// controls them, so they are corrected in the page after each render.

import { messageSelectors } from '@/features/messages/messageSelectors'
import homeStore from '@/features/stores/home'
import settingsStore from '@/features/stores/settings'

import { onAbort } from './lifetime'

export function correctLabels(signal: AbortSignal): void {
  const correct = () => {
    nameSpeakers()
    listCurrentModel()
  }
  const observer = new MutationObserver(correct)
  observer.observe(document.body, { subtree: true, childList: true, characterData: true })
  const unsubscribe = homeStore.subscribe((now, before) => {
    if (now.chatLog !== before.chatLog) nameSpeakers()
  })
  onAbort(signal, unsubscribe, () => observer.disconnect())
  correct()
}

/** AITuberKit heads every reply with the current name. The speaker's name is in `userName`. */
function nameSpeakers(): void {
  const messages = messageSelectors.getTextAndImageMessages(homeStore.getState().chatLog)
  document.querySelectorAll<HTMLElement>('[data-testid=chat-message-assistant]').forEach((row) => {
    const speaker = messages[Number(row.dataset.messageIndex)]?.userName
    setText(row.querySelector('span.truncate'), speaker || settingsStore.getState().characterName)
  })
}

/** A list that lacks the current model shows its first as chosen, which then cannot be picked. */
function listCurrentModel(): void {
  const list = document.querySelector<HTMLSelectElement>('select:has(option[value^="/vrm/"])')
  if (!list) return
  const { selectedVrmPath: path, characterName } = settingsStore.getState()
  if (Array.from(list.options).some(({ value }) => value === path)) return
  list.querySelector('[data-current]')?.remove()
  const option = new Option(characterName, path, false, true)
  option.dataset.current = ''
  option.hidden = true
  list.append(option)
}

function setText(element: Element | null, text: string): void {
  if (element && element.textContent !== text) element.textContent = text
}
