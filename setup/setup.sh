#!/bin/sh
# Installs avatar-bridge for this user, with a Python of its own, and sets it up. Run it as often
# as you like. Options go to `avatar-bridge setup`; among them are --dry-run and --uninstall.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
dry_run=false
uninstall=false
for option in "$@"; do
    case $option in
        --dry-run) dry_run=true ;;
        --uninstall) uninstall=true ;;
        -h | --help) exec sed -n '2,3s/^# //p' "$0" ;;
    esac
done

step() {
    title=$1
    shift
    if $dry_run; then echo "Would do: $title"; else echo "Doing: $title" && "$@"; fi
}

install_uv() {
    url=${UV_INSTALLER_URL:-https://astral.sh/uv/install.sh}
    if command -v curl >/dev/null; then
        installer=$(curl -fsSL "$url")
    else
        installer=$(wget -O - "$url")
    fi
    printf '%s\n' "$installer" | UV_INSTALL_DIR="$HOME/.local/bin" UV_NO_MODIFY_PATH=1 sh
}

install_bridge() (
    # From inside, since uv would split the full path of a constraints file at its spaces.
    cd "$checkout"
    if [ -f constraints.txt ]; then set -- --constraints constraints.txt; fi
    export UV_PYTHON_PREFERENCE="${UV_PYTHON_PREFERENCE:-only-managed}"
    "$uv" tool install --python "${UV_PYTHON:-3.11}" "$@" ".[nats,notify]"
)

extend_path() {
    # uv also fails if the profile is already right, and only this terminal is older than it.
    "$uv" tool update-shell -qq || true
    echo "Open a new terminal. If it does not find avatar-bridge, add $bin to PATH yourself."
}

uv=$(command -v uv || echo "$HOME/.local/bin/uv")
if [ ! -x "$uv" ] && ! $uninstall; then step "install uv" install_uv; fi
bin="$HOME/.local/bin"
if [ -x "$uv" ]; then bin=$("$uv" tool dir --bin); fi
bridge="$bin/avatar-bridge"

if $uninstall; then
    if [ ! -x "$bridge" ]; then echo "avatar-bridge is not installed." && exit; fi
    "$bridge" setup "$@"
    step "remove the command" "$uv" tool uninstall avatar-bridge
    exit
fi

if [ -x "$bridge" ]; then
    echo "Already done: install the command (for newer code, run: avatar-bridge upgrade)"
else
    step "install the command, with a Python of its own" install_bridge
fi

case ":$PATH:" in
    *":$bin:"*) ;;
    *) step "put $bin on PATH" extend_path ;;
esac

if [ -x "$bridge" ]; then exec "$bridge" setup "$@"; fi
echo "Would do: avatar-bridge setup (home folder, embedding model, voice engine, overlay, shortcuts)"
