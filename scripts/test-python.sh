#!/usr/bin/env bash
# Runs the Python tests on the wheel in dist/, and then installs the last commit from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${1:?usage: test-python.sh PYTHON}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install() { "$python" -m pip install --quiet --no-index --no-build-isolation --target "$work/$1" "$2"; }

install wheel dist/sheaf-*.whl
PYTHONPATH=$work/wheel "$python" -m unittest discover --start-directory python/tests

install git "git+file://$PWD@$(git rev-parse HEAD)#subdirectory=python"
PYTHONPATH=$work/git "$python" -c 'import numpy, sheaf; assert sheaf.roll(numpy.arange(3), 1).tolist() == [2, 0, 1]'
