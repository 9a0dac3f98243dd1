#!/usr/bin/env bash
# python-tool.sh BUILD REQUIREMENTS: installs Python packages into BUILD/tools, for checks alone.
set -euo pipefail
[[ -x $1/tools/bin/pip ]] || python3 -m venv "$1/tools"
"$1/tools/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
