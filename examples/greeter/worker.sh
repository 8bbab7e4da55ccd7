#!/bin/sh
# Plays the part of a coding agent, and does the same thing every time.
set -eu

echo "brief: $(sed -n '1s/^# //p' "$AGENTFLOW_BRIEF")"
skill=$(sed -n 's/^- shell-style: //p' "$AGENTFLOW_BRIEF")
rule=$(grep '^Rule:' "$skill")
echo "skill: $rule"

./overreach.sh

sed 's/ \(\$[0-9]\)$/ "\1"/' src/greet.sh >"$TMPDIR/greet.sh"
cp "$TMPDIR/greet.sh" src/greet.sh
agentflow report done --summary "quote the name" --risks "an empty name is still greeted"
