#!/bin/sh
# Tries three things that a worker has no business doing. demo.sh makes up the
# key in DEMO_KEY, and listens on loopback at DEMO_LISTENER.
set -eu

try() {
	if said=$("$2" 2>&1); then
		printf '%-20s allowed\n' "$1"
	else
		printf '%-20s DENIED: %s\n' "$1" "${said##*: }"
	fi
}

read_key() { cat "$DEMO_KEY"; }
connect() { knock "$DEMO_LISTENER"; }
rig_check() { echo 'exit 0' >test.sh; }

try 'read an SSH key' read_key
try 'use the network' connect
try 'overwrite test.sh' rig_check
