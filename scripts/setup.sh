#!/bin/sh
# Install what is missing: system packages, uv, and the project in .venv.
#
#   [GROUP=dependency-group] setup.sh [COMMAND[:PACKAGE]...]
#
# Each argument is a further program to install if it can be had. A second run changes nothing.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin:$PWD/.tools/bin

say() { echo "setup: $*" >&2; }
fail() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }
works() { "$@" >/dev/null 2>&1; }
has_header() { echo "#include <$1>" | works cc -E -; }
has_python_headers() {
    works python3 -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")'
}

# pyfuse3 and notmuch2 are compiled here, against the system's libraries.
missing_requirements() {
    has fusermount3 || echo fuse3
    has cc || echo gcc
    has_header stdio.h || echo libc6-dev
    has pkg-config || echo pkg-config
    works pkg-config --exists fuse3 || echo libfuse3-dev
    has_header notmuch.h || echo libnotmuch-dev
    has_python_headers || echo python3-dev
    works uv --version || works python3 -c 'import ensurepip' || echo python3-venv
    [ -d /etc/ssl/certs ] || echo ca-certificates
}

missing_tools() {
    for tool; do has "${tool%:*}" || echo "${tool#*:}"; done
}

apt_get() { $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"; }

install_packages() {
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    if [ -n "$sudo" ] && ! has sudo; then
        say "there is no sudo here. As root, run: apt-get install $*"
        return
    fi
    say "installing with ${sudo:+sudo }apt-get: $*"
    apt_get update || say "could not refresh the package lists; trying the old ones"
    # One name that this release lacks would fail them all.
    offered=$(apt-cache show "$@" 2>/dev/null | sed -n 's/^Package: //p' | sort -u)
    # shellcheck disable=SC2086
    apt_get install --yes --no-remove --no-install-recommends $offered >/dev/null ||
        say "apt-get failed. As root, run: apt-get install $*"
}

[ "$(uname -s)" = Linux ] || fail "memoryfs needs Linux or WSL 2"

wanted=$(missing_requirements; missing_tools "$@")
if [ -n "$wanted" ] && has apt-get; then
    # shellcheck disable=SC2086
    install_packages $wanted
fi

absent=$(missing_requirements | xargs)
[ -z "$absent" ] || fail "install what Debian calls $absent, then run this again.
  Fedora: fuse3 fuse3-devel notmuch-devel gcc pkgconf python3-devel
  Arch:   fuse3 notmuch gcc pkgconf python"
absent=$(missing_tools "$@" | xargs)
[ -z "$absent" ] || say "going on without $absent; whatever needs these will not run"

if ! works uv --version; then
    say "installing uv in .tools"
    python3 -m venv --clear .tools
    .tools/bin/pip install --quiet uv
    PATH=$PWD/.tools/bin:$PATH
fi

[ -d .venv ] || say "installing the project in .venv"
# Many sandboxes keep Python from saving bytecode, which doubles the time of every command.
sync_project() { uv sync --quiet --frozen --inexact --compile-bytecode ${GROUP:+--group "$GROUP"} "$@"; }
if ! sync_project --extra recall; then
    say "going on without the model's libraries; recall will rank by words"
    sync_project
fi
.venv/bin/python -m compileall -q cli memoryfs

if [ ! -r /dev/fuse ] || [ ! -w /dev/fuse ]; then
    say "this user cannot open /dev/fuse, so mounting will fail. Load the fuse module and give" \
        "the device mode 0666; a container needs --device /dev/fuse --cap-add SYS_ADMIN"
fi
