#!/usr/bin/env bash
# Runs a command, and fails if it changed, added or removed a file that git would track.
set -euo pipefail

snapshot() { git ls-files -z --cached --others --exclude-standard | sort -z | xargs -0 cksum 2>&1 || true; }

before=$(snapshot)
"$@"
if ! diff <(echo "$before") <(snapshot); then
	echo "The files above were stale. Commit what '$*' has written." >&2
	exit 1
fi
