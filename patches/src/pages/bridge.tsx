/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// AITuberKit's own home page, pointed at the bridge.

import { useEffect, useState } from 'react'

import { keepDraft } from '../avatar-bridge/input'
import { correctLabels } from '../avatar-bridge/labels'
import { INITIAL_VIEW, Overlay } from '../avatar-bridge/overlay'
import { Panel } from '../avatar-bridge/panel'
import { keepRoutesCompiled } from '../avatar-bridge/routes'
import { HIDE_BADGE } from '../avatar-bridge/styles'
import Home from '@/pages/index'

// Created once, because rendering it again at each change of the view restarts its toasts' timers.
const home = <Home />

export default function BridgePage() {
  const [overlay, setOverlay] = useState<Overlay>()
  const [view, setView] = useState(INITIAL_VIEW)

  useEffect(() => {
    const mounted = new AbortController()
    setOverlay(new Overlay(setView, mounted.signal))
    return () => mounted.abort()
  }, [])
  useEffect(() => {
    if (!view.ready) return
    const mounted = new AbortController()
    correctLabels(mounted.signal)
    keepDraft(mounted.signal)
    if (process.env.NODE_ENV === 'development') keepRoutesCompiled(mounted.signal)
    return () => mounted.abort()
  }, [view.ready])

  // Home reads the settings as it mounts, so it waits until the overlay has written them.
  return overlay && view.ready ? (
    <>
      <style>{HIDE_BADGE}</style>
      {home}
      <Panel view={view} overlay={overlay} />
    </>
  ) : null
}
