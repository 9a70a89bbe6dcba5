#!/bin/sh
# benchmarks.baselines.train, on a machine with no network. Run `make wheels` first, where there is one.
# crml's own wheel supplies the entry points; the code that runs is this clone's.
set -eu
cd "$(dirname "$0")/../.."
python3 -m pip install --quiet --no-index --no-deps --no-compile --upgrade --target dist/site dist/wheels/*.whl
PYTHONPATH=.:baselines:dist/site exec python3 -m benchmarks.baselines.train "$@"
