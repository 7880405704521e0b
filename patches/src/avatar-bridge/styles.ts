/* eslint-disable */
// Added by avatar-bridge, which replaces this file when it links and removes it when it unlinks.
// The overlay's style sheets. They are text, since Next allows a CSS file only in AITuberKit's own
// `_app`, or as a module, which cannot reach AITuberKit's elements.

/** Next's development badge lies over the input box. */
export const HIDE_BADGE = 'nextjs-portal { display: none }'

export const STYLES = `
/* AITuberKit runs lines and spaces together, which changes a command that is copied from the log. */
[data-testid=chat-message-assistant] { white-space: pre-wrap }
pre[data-testid=chat-message-code], [data-testid=chat-message-code] pre {
  padding: 10px 12px; border: 0; border-left: 4px solid #856292; border-radius: 10px;
  background: #fff; color: #26222e; line-height: 1.35; tab-size: 4; overflow-wrap: anywhere;
}

.ab-characters, .ab-dock {
  position: fixed; z-index: 20; display: flex; gap: 6px; font-size: 13px;
}
.ab-characters { top: 34px; right: 24px }
/* On the side where the chat log is not. */
.ab-dock {
  bottom: 136px; left: 16px; width: 340px; max-height: calc(100vh - 230px);
  flex-direction: column; align-items: flex-start; pointer-events: none;
}
.ab-dock[data-log=left] { left: auto; right: 16px }
.ab-dock > * { pointer-events: auto }
.ab-notices { display: grid; gap: 6px; overflow-y: auto }
.ab-notices:empty { display: none }
.ab-notices code { font-size: 12px; white-space: pre-wrap; user-select: all; background: #f1eff5 }
.ab-bubble {
  padding: 8px 14px; border-radius: 16px; background: #fffffff2; color: #26222e;
  box-shadow: 0 2px 8px #00000026; overflow-wrap: anywhere;
}
.ab-dark, .ab-characters [aria-pressed=true] { background: #26222e; color: #fff }
.ab-alert { background: #fff4d6; border: 2px solid #e0a100 }
.ab-close { float: right; padding: 0 0 8px 12px }
.ab-text { margin: 6px 0; font-size: 15px; white-space: pre-wrap }

.ab-toggle { flex: none; min-height: 44px; font-weight: bold }
.ab-work { width: 100%; overflow-y: auto; background: #fff }
.ab-work article { padding: 6px 0 }
.ab-work article + article { border-top: 1px solid #d9d4e0 }
.ab-work button { width: 100%; min-height: 44px; margin-top: 6px }
.ab-work li { font-family: monospace }
.ab-card { white-space: pre-wrap; tab-size: 4; line-height: 1.5 }
.ab-card > :first-child { font-weight: bold }
.ab-quoted, .ab-added, .ab-removed {
  padding-left: 2ch; text-indent: -2ch; font: 12px/1.5 monospace; background: #f1eff5;
}
.ab-added { background: #d9f5df }
.ab-removed { background: #ffe0e0 }

/* With no room beside the figure, the log and the open panel share the space below her face,
   and notices go above it. */
@media (max-width: 760px) {
  .aurora-glass-panel[class*="top-[94px]"] {
    top: 54%; bottom: 92px; left: 12px !important; right: 12px !important;
    width: auto !important; max-width: none;
  }
  .aurora-glass-panel[class*="top-[94px]"] > :first-child { display: none }
  .ab-dock, .ab-dock[data-log=left] {
    left: 12px; right: 12px; bottom: calc(46% + 6px); width: auto;
  }
  .ab-notices { position: fixed; inset: 76px 12px auto; max-height: 28vh }
  .ab-work { position: fixed; inset: 54% 12px 92px; width: auto }
}
`
