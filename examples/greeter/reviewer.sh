#!/bin/sh
# Plays the part of a reviewing agent, which can read and run the work but not change it.
set -eu

if sh src/greet.sh '' >/dev/null 2>&1; then
	agentflow report finding --title "An empty name is greeted" --location src/greet.sh:2 --reproduce "sh src/greet.sh ''"
else
	agentflow report approve --summary "a name is quoted, and an empty one refused"
fi
