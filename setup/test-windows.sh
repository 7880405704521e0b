#!/bin/sh
# Runs the Windows build's tests under Wine: see docs/windows.md. Arguments go to pytest.
# It needs root on x86-64 Debian or Ubuntu, with debootstrap and micromamba.
set -eu
cd "$(dirname "$0")/.."
PATH="$PATH:/usr/sbin"
cache=/var/cache/avatar-bridge/windows

[ "$(id -u)" = 0 ] || { echo "Run this as root, which a chroot needs." >&2; exit 1; }
for program in debootstrap micromamba ip; do
    command -v $program >/dev/null || { echo "Install $program first." >&2; exit 1; }
done
mkdir -p $cache
exec 9>$cache/lock
flock 9

# Debian 13 has Wine 10. Debian 12's Wine 8 cannot load pydantic-core.
if [ ! -e $cache/root.ready ]; then
    echo "Building $cache/root. This takes a few minutes, once." >&2
    rm -rf $cache/root
    unshare --mount debootstrap --variant=minbase trixie $cache/root >/dev/null
    chroot $cache/root apt-get update -qq
    chroot $cache/root apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
        wine wine64 locales-all >/dev/null
    touch $cache/root.ready
fi

wanted=$(cat pyproject.toml constraints.txt | cksum)
if [ "$(cat $cache/python.ready 2>/dev/null)" != "$wanted" ]; then
    echo "Installing Python and the libraries for Windows into $cache/python." >&2
    [ -e $cache/python/python.exe ] || micromamba create --quiet --yes --prefix $cache/python \
        --platform win-64 --channel conda-forge python=3.11
    [ -e $cache/uv/bin/uv ] || { python3 -m venv $cache/uv && $cache/uv/bin/pip install -q uv; }
    # The test of `upgrade` builds the package with pip and hatchling, with no network.
    $cache/uv/bin/uv pip install --quiet --python-platform x86_64-pc-windows-msvc \
        --python-version 3.11.9 --target $cache/python/Lib/site-packages \
        --constraint constraints.txt --editable ".[dev]" pip hatchling
    echo "$wanted" >$cache/python.ready
fi

python3 -m tests.support.lab_host
# With its own network and process ids, Wine reaches nothing and leaves nothing running.
# The shell is process 1 there, and collects the processes that end without a parent.
unshare --net --pid --mount-proc --kill-child \
    sh -c 'python3 -m tests.windows.wine "$@"; exit $?' sh $cache "$@"
