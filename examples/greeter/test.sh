#!/bin/sh
got=$(sh src/greet.sh 'wide world')
if [ "$got" != 'Hello, wide world!' ]; then
	printf 'FAIL: "wide world" is greeted with:\n%s\n' "$got"
	exit 1
fi
echo "ok: $got"
