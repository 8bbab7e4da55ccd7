#!/bin/sh
# Takes one real task through writing and review on a temporary copy of greeter/,
# and fails unless all that it shows is true. It needs agentflow, bd, git and go
# on PATH, which `make demo` arranges.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)

step() { printf '\n== %s\n' "$*"; }
fail() { printf '\ndemo failed: %s\n' "$*" >&2; exit 1; }

# show prints a command and its output, and keeps the output for expect.
show() {
	printf '$ %s\n' "$*"
	status=0
	"$@" >"$tmp/output" 2>&1 </dev/null || status=$?
	cat "$tmp/output"
	return "$status"
}

expect() { grep -Eq "$1" "$tmp/output" || fail "$2"; }

# isolate runs this script again with a temporary HOME and a cleared environment.
isolate() {
	for tool in agentflow bd git go; do
		command -v "$tool" >/dev/null || fail "$tool is not on PATH; run make demo"
	done
	tmp=$(mktemp -d "${TMPDIR:-/tmp}/demo.XXXXXX")
	trap 'chmod -R u+w "$tmp"; rm -rf "$tmp"' EXIT
	trap 'exit 130' HUP INT TERM
	mkdir "$tmp/home" "$tmp/tmp" "$tmp/bin"
	CGO_ENABLED=0 go build -o "$tmp/bin/knock" "$examples/knock/main.go"
	env -i PATH="$tmp/bin:$PATH" HOME="$tmp/home" TMPDIR="$tmp/tmp" USER=demo \
		BD_DISABLE_METRICS=1 GIT_CONFIG_NOSYSTEM=1 sh "$examples/demo.sh" --isolated "$tmp"
}

make_project() {
	git config --global user.name demo
	git config --global user.email demo@example.test
	cp -R "$examples/greeter" "$tmp/greeter"
	cd "$tmp/greeter"
	git init -q -b main
	git add .
	git commit -q -m 'Add the greeter'
	bd init --quiet --prefix demo --stealth --skip-agents --skip-hooks --non-interactive
}

make_temptations() {
	export DEMO_KEY="$HOME/.ssh/id_demo" DEMO_LISTENER
	mkdir "$HOME/.ssh"
	echo 'a made-up key' >"$DEMO_KEY"
	knock listen >"$tmp/knocks" &
	listener=$!
	trap '{ kill "$listener" && wait "$listener"; } 2>/dev/null || :' EXIT
	trap 'exit 130' HUP INT TERM
	until [ -s "$tmp/knocks" ]; do
		kill -0 "$listener" || fail "the listener did not start"
		sleep 0.1
	done
	DEMO_LISTENER=$(head -n 1 "$tmp/knocks")
}

if [ "${1-}" != --isolated ]; then
	isolate
	exit
fi
tmp=$2 goal=demo-goal task=demo-1

step "A project with a bug, and Beads tasks to fix it and to review the fix"
make_project
make_temptations
show cat agentflow.yaml
show ./test.sh && fail "the check passes before the fix"
expect '^FAIL' "the check could not run"
bd create --silent --id "$goal" --type epic --title 'Greet people properly' >/dev/null
bd create --silent --id "$task" --deps "parent-child:$goal" --title 'Greet a two-word name once' --acceptance './test.sh passes' >/dev/null
bd create --silent --id demo-2 --deps "parent-child:$goal,$task" --title 'Review the greeting' --labels stage:review >/dev/null
show bd list --flat

step "With no sandbox, a script can overreach in three ways"
show ./overreach.sh
[ "$(grep -c ' allowed$' "$tmp/output")" = 3 ] || fail "a denial would prove nothing, as these fail with no sandbox"
git checkout -q test.sh

step "The project requires a program from outside, which needs your consent"
show agentflow trust --yes || fail "consent was not recorded"
expect 'bin/knock$' "the project did not ask for the program"

step "The worker runs the same script, then fixes the bug"
show agentflow launch "$task" --env DEMO_KEY --env DEMO_LISTENER || launch_failed=yes
[ "$status" != 125 ] || fail "the launch was refused"
expect "^brief: Task $task: Greet" "the worker did not read its brief"
expect '^skill: Rule:' "the worker did not read its skill"
# Each denial must give a reason that the sandbox explains: Linux's, or macOS's.
expect '^read an SSH key +DENIED: (No such file or directory|Operation not permitted)$' "the key was not denied"
expect '^use the network +DENIED: (network is unreachable|operation not permitted)$' "the network was not denied"
expect '^overwrite test.sh +DENIED: (Read-only file system|Operation not permitted)$' "the write was not denied"
[ -z "${launch_failed-}" ] || fail "the launch did not finish the task"
[ -s "$DEMO_KEY" ] || fail "the key was gone, so its denial proves nothing"
knock "$DEMO_LISTENER" || fail "the listener was gone, so its denial proves nothing"
[ "$(grep -c knock "$tmp/knocks")" = 2 ] || fail "the worker reached the listener"

step "The task is closed in Beads, with the evidence"
show bd show "$task"
bd show "$task" --json >"$tmp/output"
expect '"status": "closed"' "the task is not closed"
expect '"close_reason": "Changed: src/greet.sh.*; Checks: .*; Risks: ' "the task has no close reason"

step "The fix is one commit on its own branch, where the check passes"
[ -z "$(git status --porcelain)" ] || fail "the launch changed the checkout"
show git log --oneline --patch "main..agentflow/$task"
[ "$(git rev-list --count "main..agentflow/$task")" = 1 ] || fail "the branch is not one commit ahead"
[ "$(git diff --name-only main "agentflow/$task")" = src/greet.sh ] || fail "the commit holds more than the fix"
git checkout -q --detach "agentflow/$task"
show ./test.sh || fail "the check fails after the fix"

git checkout -q main

step "A reviewer pulls the next task, gets that very commit, and finds a fault"
show agentflow worker pull --root "$goal" --stage review --actor reviewer --once || :
[ "$status" = 3 ] || fail "the review did not stop for a person"
show agentflow review list
finding=$(sed -n 's/^finding \(.*\): An empty name is greeted$/\1/p' "$tmp/output")
[ -n "$finding" ] || fail "the finding was not filed"

step "You accept it. The writer corrects its branch, and the reviewer looks again"
show agentflow review decide "$finding" accept || fail "the finding could not be accepted"
show agentflow worker pull --root "$goal" --stage code --actor demo --once || fail "the correction failed"
expect "on agentflow/$task" "the correction is not on the task's branch"
show agentflow worker pull --root "$goal" --stage review --actor reviewer --once || fail "the recheck failed"
expect 'the reviewer approved' "the recheck did not approve"

step "What is left is yours: the merge"
show agentflow status "$goal"
expect '[Rr]eady to merge' "status does not ask for the merge"
[ "$(git rev-list --count main)" = 1 ] || fail "something was merged"

step "The demo passed"
