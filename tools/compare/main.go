//go:build linux

// Compare runs the self-test's cases under every back end, under srt and under
// Codex's sandbox, and prints the table of docs/reference/guarantees.md.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/setup/selftest"
)

var (
	verbose  = flag.Bool("v", false, "also print each answer, such as an errno")
	asNobody = flag.Bool("as-nobody", true, "if started by root, run as nobody, who must be able to read the tools")
)

func main() {
	agentflow := flag.String("agentflow", "bin/agentflow", "the `program` to compare")
	areas := flag.String("areas", "", "run only the areas that match this `pattern`")
	page := flag.String("write", "", "put the table into this `page`, between its markers")
	flag.Parse()
	var err error
	if os.Getpid() == 1 {
		err = compare(*agentflow, *areas)
	} else {
		err = publish(*agentflow, *areas, *page)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// publish runs the comparison and writes its table into page. If page is empty, it prints the
// table.
func publish(agentflow, areas, page string) error {
	table, err := isolated(agentflow, areas)
	if err != nil || page == "" {
		fmt.Print(table)
		return err
	}
	const begin, end = "<!-- begin table -->\n", "<!-- end table -->\n"
	text, err := os.ReadFile(page)
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return errors.Join(err, fmt.Errorf("%s has no markers", page))
	}
	return os.WriteFile(page, []byte(before+begin+table+end+after), 0o644)
}

// isolated runs this program again in new namespaces, and returns the table that it prints. The
// child is unprivileged, as srt advises, and its only network is loopback. Any process that a
// sandbox leaves running ends with the PID namespace.
func isolated(agentflow, areas string) (string, error) {
	dir, err := os.MkdirTemp("/var/tmp", "compare")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Chmod(dir, 0o755), copyProgram("/proc/self/exe", dir+"/compare"), copyProgram(agentflow, dir+"/agentflow")); err != nil {
		return "", err
	}
	srt, err := exec.LookPath("srt")
	if err = errors.Join(err, os.Mkdir(dir+"/tools", 0o755)); err != nil {
		return "", fmt.Errorf("%w; run: make guarantees", err)
	}
	// Codex keeps a folder in /tmp, so the child gets a fresh /tmp. The tools may be in the old
	// /tmp, so they are mounted elsewhere first.
	const setUp = `ip link set lo up && mount --rbind "$0" tools && mount -t tmpfs tmpfs /tmp &&
		exec unshare --map-user=1000 --map-group=1000 "$@"`
	cmd := exec.Command("unshare", "--map-root-user", "--net", "--pid", "--ipc", "--mount-proc", "--kill-child",
		"sh", "-c", setUp, filepath.Dir(filepath.Dir(srt)),
		dir+"/compare", "-agentflow", dir+"/agentflow", "-areas", areas, fmt.Sprint("-v=", *verbose))
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"PATH=" + dir + "/tools/bin:" + os.Getenv("PATH") + ":/usr/sbin", "HOME=" + dir}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if os.Geteuid() == 0 && *asNobody {
		const nobody = 65534
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	table, err := cmd.Output()
	return string(table), err
}

func copyProgram(from, to string) error {
	data, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, data, 0o755))
}

func compare(agentflow, areas string) error {
	chosen, err := regexp.Compile(areas)
	if err != nil {
		return err
	}
	cases := slices.DeleteFunc(selftest.Cases(), func(c selftest.Case) bool { return !chosen.MatchString(c.Area) })
	columns, err := sandboxes(agentflow)
	if err != nil {
		return err
	}
	for i := range columns {
		if err := columns[i].try(agentflow, cases); err != nil {
			return fmt.Errorf("%s: %w", columns[i].name, err)
		}
	}
	printTable(os.Stdout, cases, columns)
	return nil
}

// A column is one sandbox, and how each case ended in it.
type column struct {
	name, version string
	confiner      selftest.Confiner
	// peer is set for another project's sandbox.
	peer    bool
	results map[string]selftest.Result
}

func sandboxes(agentflow string) ([]column, error) {
	columns := []column{{name: "linux", confiner: selftest.Launcher{Program: agentflow}}}
	// crun is left out, as it does not start where cgroups v1 and v2 are mixed.
	for _, runtime := range []string{"runc", "runsc"} {
		columns = append(columns, column{name: runtime, confiner: selftest.Launcher{Program: agentflow, Runtime: runtime}})
	}
	codex, err := findCodex()
	columns = append(columns, column{name: "srt", confiner: srt{}, peer: true}, column{name: "codex", confiner: codex, peer: true})
	for i, c := range columns[1:] {
		output, versionErr := exec.Command(c.name, "--version").Output()
		line, _, _ := bytes.Cut(output, []byte("\n"))
		columns[i+1].version = string(regexp.MustCompile(`\d[\d.~]*\d`).Find(line))
		err = errors.Join(err, versionErr)
	}
	return columns, err
}

func (c *column) try(agentflow string, cases []selftest.Case) error {
	cases = slices.DeleteFunc(slices.Clone(cases), func(one selftest.Case) bool {
		return c.peer && onlyForAgentflow(one) || c.name == "codex" && beyondCodex(one)
	})
	results, err := selftest.Try(context.Background(), selftest.Options{Program: agentflow, Path: os.Getenv("PATH"), Confiner: c.confiner, Cases: cases})
	c.results = map[string]selftest.Result{}
	for _, r := range results {
		c.results[r.Name] = r
		if *verbose && r.Expected != "" {
			fmt.Fprintf(os.Stderr, "%s: %s: %s%s\n", c.name, r.Name, r.Confined, r.Why)
		}
	}
	return err
}

// onlyForAgentflow reports whether a case is about agentflow's init process, its deadline, its own
// folders, or how it finds an interpreter's installation.
func onlyForAgentflow(c selftest.Case) bool {
	return strings.Contains(c.Action, "parent") || c.Action == "survive deadline" || strings.Contains(c.Action, ".config/agentflow") ||
		c.Interpreter() != ""
}

// beyondCodex reports whether a case needs a rule that Codex's settings cannot express.
func beyondCodex(c selftest.Case) bool {
	return c.Area == "single files" || c.Action == "remove src/CLAUDE.md"
}
