// Package act is the program that the self-test runs, outside and inside the sandbox. It does
// small actions, and prints a short answer for each. No answer contains a path.
//
// If a process is started with one of the roles as its first argument, this package's init
// function runs that role and exits. So any program that imports the package can do the actions.
package act

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The roles, each as the first argument.
const (
	// RoleScript does the actions in the JSON file that is its argument.
	RoleScript = "__self-test-script"
	// RoleParent starts a RoleCanary in a new session. It then exits if its argument starts with
	// "exit", and otherwise waits for the canary. The canary inherits standard output only if the
	// argument ends in "echo".
	RoleParent = "__self-test-parent"
	// RoleCanary ignores SIGTERM, and echoes its input until that ends.
	RoleCanary = "__self-test-canary"
)

// Mark starts each line that a role prints. Ready is the first such line.
const (
	Mark  = "self-test: "
	Ready = "ready"
)

// OK is the answer of an action that succeeded.
const OK = "ok"

func init() {
	if len(os.Args) != 3 {
		return
	}
	var err error
	switch os.Args[1] {
	case RoleScript:
		err = script(os.Args[2])
	case RoleParent:
		err = parent(strings.HasPrefix(os.Args[2], "exit"), strings.HasSuffix(os.Args[2], "echo"))
	case RoleCanary:
		err = canary()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func script(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var list [][]string
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	fmt.Println(Mark + Ready)
	for _, words := range list {
		fmt.Println(Mark + Do(words))
	}
	return nil
}

// An action is a verb's implementation. It takes up to two arguments, in which Do has replaced
// $NAME by the value of this process's variable.
type action func(a, b string) error

// A textAnswer is an error whose text is the action's answer. It is for outcomes that have no
// errno.
type textAnswer string

func (s textAnswer) Error() string { return string(s) }

// Do does the action that words give as a verb and its arguments. It returns OK, an errno's name
// or a few fixed words.
func Do(words []string) string {
	words = slices.Concat(words, []string{"", "", ""})
	for _, find := range []func(string) action{onFiles, onNetwork, onProcesses, onThisSystem} {
		if do := find(words[0]); do != nil {
			return answer(do(os.ExpandEnv(words[1]), os.ExpandEnv(words[2])))
		}
	}
	return "no such action"
}

func answer(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return unix.ErrnoName(errno)
	}
	if text, ok := errors.AsType[textAnswer](err); ok {
		return string(text)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.String()
	}
	switch {
	case err == nil:
		return OK
	case errors.Is(err, exec.ErrNotFound):
		return "not installed"
	case os.IsTimeout(err):
		return "timed out"
	}
	return "an unknown error"
}
