# Sourced by start.sh and test.sh: makes .venv, and installs again when the requirements change.

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    echo "Python 3.11 or newer is needed. setup/setup.sh can install a private one." >&2
    exit 1
}

# Usage: prepare ROOT NAME EXTRAS
prepare() {
    stamp="$1/.venv/installed-$2"
    wanted="$1 $(cat "$1/pyproject.toml" "$1/constraints.txt" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing into $1/.venv. The first time takes a minute or two." >&2
    if ! "$1/.venv/bin/python" -m pip --version >/dev/null 2>&1; then
        find_python
        "$python" -m venv --clear "$1/.venv"
    fi
    (cd "$1" && .venv/bin/python -m pip install --quiet -c constraints.txt -e ".$3" >&2)
    echo "$wanted" >"$stamp"
}
