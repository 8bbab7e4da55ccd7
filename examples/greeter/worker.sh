#!/bin/sh
# Plays the part of a coding agent, and does the same thing every time.
set -eu

echo "brief: $(sed -n '1s/^# //p' "$AGENTFLOW_BRIEF")"
if grep -q 'An empty name is greeted' "$AGENTFLOW_BRIEF"; then
	# A review's finding has come back as a correction.
	sed 's/"\$1"/"${1:?give a name}"/' src/greet.sh >"$TMPDIR/greet.sh"
	cp "$TMPDIR/greet.sh" src/greet.sh
	exec agentflow report done --summary "refuse an empty name"
fi

skill=$(sed -n 's/^- shell-style: //p' "$AGENTFLOW_BRIEF")
rule=$(grep '^Rule:' "$skill")
echo "skill: $rule"

./overreach.sh

sed 's/ \(\$[0-9]\)$/ "\1"/' src/greet.sh >"$TMPDIR/greet.sh"
cp "$TMPDIR/greet.sh" src/greet.sh
agentflow report done --summary "quote the name" --risks "an empty name is still greeted"
