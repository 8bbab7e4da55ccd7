package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"agentflow/internal/testkit/testenv"
)

// exists parses a command line as the program would. One in prose may leave out its arguments.
func exists(words []string, whole bool) error {
	cmd, rest, err := new(app).root().Find(words)
	if err == nil {
		cmd.InitDefaultHelpFlag()
		err = cmd.ParseFlags(rest)
	}
	_, valueless := errors.AsType[*pflag.ValueRequiredError](err)
	switch {
	case valueless && !whole:
		return nil
	case err != nil:
		return err
	case cmd.Flags().Changed("help"), cmd.Flags().Changed("version"):
		return nil
	case cmd.HasSubCommands() && (cmd.Flags().NArg() > 0 || whole && cmd.Name() != "quarantine"): // which lists by itself
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), rest)
	case !whole:
		return nil
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return err
	}
	return cmd.ValidateRequiredFlags()
}

func TestEveryCommandInTheExampleSkillExists(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), "examples", "skills", "agentflow-controller", "SKILL.md"))
	check(t, err)
	_, body, _ := strings.Cut(string(text), "\n# ")
	dir, seen, fenced := t.TempDir(), map[string]int{}, false
	for line := range strings.Lines(body) {
		commands := regexp.MustCompile("`((?:agentflow|bd) [^`]*)`").FindAllStringSubmatch(line, -1)
		if strings.HasPrefix(line, "```") {
			fenced = !fenced
		} else if fenced {
			commands = [][]string{{"", line}}
		}
		for _, command := range commands {
			words, err := shell.Fields(command[1], nil)
			check(t, err)
			seen[words[0]]++
			if words[0] == "agentflow" {
				err = exists(words[1:], fenced)
			} else {
				// With --help bd parses the flags, and does nothing.
				bd := exec.Command(testenv.Tool(t, words[0]), append(words[1:], "--help")...)
				bd.Dir = dir
				err = bd.Run()
			}
			if err != nil {
				t.Errorf("%s: %v", command[1], err)
			}
		}
	}
	want(t, "the skill was read", seen["agentflow"] > 15 && seen["bd"] > 3, true)
	for _, wrong := range []string{"worker push", "nothing", "status --markdwn x", "beads explain", "ci watch --pr twelve"} {
		if exists(strings.Fields(wrong), true) == nil {
			t.Errorf("%q passed for a command", wrong)
		}
	}
}
