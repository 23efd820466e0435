#!/usr/bin/env bash
# Install the last commit without extras, as a wheel and from a git URL, and use each outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$checkout" clone
"${PYTHON:-python3}" -m venv builder
builder/bin/python -m pip wheel --quiet --no-deps --wheel-dir dist ./clone

for source in dist/*.whl "git+file://$checkout"; do
    rm -rf venv ./*.html
    "${PYTHON:-python3}" -m venv venv
    venv/bin/python -m pip install --quiet "$source"
    venv/bin/effectlens demo
    venv/bin/python -c "
from sklearn.datasets import load_wine
load_wine(as_frame=True).frame.to_csv('wine.csv', index=False)"
    venv/bin/effectlens report wine.csv --target alcohol --language ja
    test -s effectlens-demo.html -a -s report.html
    mkdir -p folder && touch folder/part.parquet
    if venv/bin/effectlens effects folder --target y 2>error.txt; then exit 1; fi
    grep -F 'effectlens[dask]' error.txt
    echo "ok: $source"
done
