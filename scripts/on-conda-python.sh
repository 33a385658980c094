#!/bin/sh
# Run a command of the project on conda-forge's newest Python, whose `os` lacks calls that others have.
#
#   on-conda-python.sh COMMAND [ARGUMENT...]
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:$PWD/.tools/bin

if ! command -v micromamba >/dev/null; then
    echo "test-conda: not run, since it needs micromamba on PATH to get conda-forge's Python" >&2
    [ "${CI:-}" != true ]
    exit
fi

# Made anew each time, so that it is the newest.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
micromamba create --quiet --yes --prefix "$folder/python" --override-channels --channel conda-forge python
UV_PROJECT_ENVIRONMENT=$folder/venv uv sync --quiet --frozen --python "$folder/python/bin/python"
PATH=$folder/venv/bin:$PATH
python --version
"$@"
