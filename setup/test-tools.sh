# Sourced by test.sh: the real programs and models that the tests drive. A test whose program
# cannot be had is skipped, and pytest lists it.

tools="$PWD/.cache/tools"
PATH="$PATH:/usr/sbin:$tools/node_modules/.bin"
has() { command -v "$1" >/dev/null; }

missing=""
for pair in sshd:openssh-server ssh-keygen:openssh-client visudo:sudo chromium:chromium \
    nats-server:nats-server espeak-ng:espeak-ng systemd-analyze:systemd npm:npm \
    desktop-file-validate:desktop-file-utils busybox:busybox debootstrap:debootstrap \
    systemd-nspawn:systemd-container ip:iproute2; do
    has "${pair%:*}" || missing="$missing ${pair#*:}"
done
{ has fc-list && fc-list :lang=ja | grep -q .; } || missing="$missing fontconfig fonts-noto-cjk"
if [ -n "$missing" ] && [ "$(id -u)" = 0 ] && has apt-get; then
    echo "Installing$missing" >&2
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing >/dev/null
elif [ -n "$missing" ]; then
    echo "Some tests will be skipped. On Debian: sudo apt-get install$missing" >&2
fi

if has npm; then
    quietly="--silent --ignore-scripts --no-package-lock --no-audit --no-fund"
    has gemini || npm install $quietly --prefix "$tools" @google/gemini-cli@0.72.0
    (cd tests/overlay && npm install $quietly)
fi

PATH="$PATH:$tools/powershell/bin"
if ! has pwsh && has micromamba; then
    micromamba create --quiet --yes --prefix "$tools/powershell" --channel conda-forge powershell
fi

python -m tests.support.lab_host
python -m tests.support.embedding_model
python -m tests.support.whisper_model
