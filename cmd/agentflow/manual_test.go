package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"agentflow/internal/testkit/testenv"
	"agentflow/tools/manual"
)

func TestCommandReferenceIsCurrent(t *testing.T) {
	testenv.Generated(t, "docs/reference/commands.md", manual.Reference(new(app).root()), "run make docs")
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range manual.Commands(new(app).root()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			before, command, found := strings.Cut(line, "agentflow ")
			if !found || cmd.HasSubCommands() {
				continue
			}
			// What follows is a remark, or is for the shell.
			for _, end := range []string{"   ", " | ", " > ", " < "} {
				command, _, _ = strings.Cut(command, end)
			}
			words, err := shell.Fields(command, nil)
			if err == nil {
				err = exists(words, !strings.Contains(before, "|")) // What is piped in may stand for arguments.
			}
			if err != nil {
				t.Errorf("agentflow %s: %v", command, err)
			}
		}
	}
}

func TestManPagesKeepEveryWordOfTheHelp(t *testing.T) {
	dir := t.TempDir()
	check(t, manual.Write(new(app).root(), dir))
	roff := strings.NewReplacer(`\fB`, "", `\fI`, "", `\fP`, "", `\fR`, "", `\&`, "", `\-`, "-", `\\`, `\`, "`", "")
	for _, cmd := range manual.Commands(new(app).root()) {
		name := strings.ReplaceAll(cmd.CommandPath(), " ", "-") + ".1"
		data, err := os.ReadFile(filepath.Join(dir, "man", name))
		check(t, err)
		page, help := roff.Replace(string(data)), []string{cmd.UseLine(), cmd.Short, cmd.Long, cmd.Example}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { help = append(help, "--"+f.Name, f.Usage) })
		for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(help, " "), "`", "")) {
			if !strings.Contains(page, word) {
				t.Errorf("%s has lost %q", name, word)
			}
		}
	}
}
