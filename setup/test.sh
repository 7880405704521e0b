#!/bin/sh
# From a fresh clone to passing tests and checks. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
. setup/environment.sh
prepare "$PWD" tests "[dev]"
PATH="$PWD/.venv/bin:$PATH"
. setup/test-tools.sh

ruff check .
ruff format --check .
mypy --strict
lint-imports
if has npm; then (cd tests/overlay && npm test --silent); fi
pytest --numprocesses 3 -ra "$@"
