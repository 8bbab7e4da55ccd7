package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

const (
	// profilesDir holds the profile of each sandbox, named by its id.
	profilesDir = "/private/var/run/standin"
	// editsFile, if present, lists pairs of old and new text. A test uses it to
	// take one allowance out of every profile.
	editsFile   = "/private/etc/standin-edits.json"
	releaseFile = "/System/Library/CoreServices/release"
	// sandboxLimit holds a process's sandbox id. Linux makes no use of this
	// limit, children inherit it, and no process can raise it again.
	sandboxLimit = unix.RLIMIT_LOCKS
	unconfined   = ^uint64(0)
)

// The exit statuses of the real sandbox-exec.
const (
	statusUsage      = 64
	statusBadProfile = 65
	statusNotApplied = 71
)

type profile struct {
	MacOS  int
	Text   string
	Params map[string]string
}

func (p profile) compile() (*model.Model, error) { return model.ParseOn(p.MacOS, p.Text, p.Params) }

// sandboxOf returns the id of the sandbox that holds a process. A pid of 0 means this process.
func sandboxOf(pid int) (uint64, error) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, sandboxLimit, nil, &limit)
	return limit.Max, err
}

// sandboxExec takes -p PROFILE, any number of -DNAME=VALUE, -- and a command.
func sandboxExec(args []string) error {
	fail := func(status int, text any) {
		fmt.Fprintln(os.Stderr, "sandbox-exec:", text)
		os.Exit(status)
	}
	if id, err := sandboxOf(0); err != nil || id != unconfined {
		fail(statusNotApplied, "sandbox_apply: Operation not permitted")
	}
	if len(args) < 3 || args[0] != "-p" {
		fail(statusUsage, "usage: sandbox-exec -p PROFILE [-DNAME=VALUE]... [--] COMMAND...")
	}
	edit, err := readEdits()
	release, releaseErr := os.ReadFile(releaseFile)
	if err := errors.Join(err, releaseErr); err != nil {
		return err
	}
	p := profile{Text: edit.Replace(args[1]), Params: map[string]string{}}
	if _, err := fmt.Sscanf(string(release), "%d.", &p.MacOS); err != nil {
		return err
	}
	for args = args[2:]; args[0] == "--" || strings.HasPrefix(args[0], "-D"); args = args[1:] {
		if name, value, isParam := strings.Cut(args[0][2:], "="); isParam {
			p.Params[name] = edit.Replace(value)
		}
	}
	if _, err := p.compile(); err != nil {
		fail(statusBadProfile, err)
	}
	id := rand.Uint64N(1 << 62)
	data, err := json.Marshal(p)
	if err := errors.Join(err, os.WriteFile(profileFile(id), data, 0o600), unix.Setrlimit(sandboxLimit, &unix.Rlimit{Cur: id, Max: id})); err != nil {
		return err
	}
	fail(statusNotApplied, fmt.Sprintf("execvp() of '%s' failed: %v", args[0], syscall.Exec(args[0], args, os.Environ())))
	return nil
}

func profileFile(id uint64) string { return profilesDir + "/" + strconv.FormatUint(id, 10) }

func readEdits() (*strings.Replacer, error) {
	var pairs []string
	data, err := os.ReadFile(editsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return strings.NewReplacer(), nil
	}
	err = errors.Join(err, json.Unmarshal(data, &pairs))
	return strings.NewReplacer(pairs...), err
}
