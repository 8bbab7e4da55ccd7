package model_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/setup/selftest"
	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/seatbelt/model"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// The self-test's cases are put to the model of the profile that a dry run
// prints for the self-test's own launch.
func TestTheSelfTestsCases(t *testing.T) {
	s, err := selftest.NewScene(os.Getenv("PATH"))
	check(t, err)
	defer s.Close()
	profile := dryRun(t, s)
	confined := newOracle(t, s, profile, profile)
	free := newOracle(t, s, profile, "(version 1) (allow default)")
	for _, c := range selftest.Cases() {
		if !c.InProfile() {
			continue
		}
		if !free.allows(s.Words(c)) {
			t.Errorf("%s: denied by a profile that allows everything", c.Name)
		}
		// What is discarded was allowed first.
		if got, want := confined.allows(s.Words(c)), c.Works() || c.Mac == "discarded"; got != want {
			t.Errorf("%s: allowed = %v, want %v", c.Name, got, want)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dryRun(t *testing.T, s *selftest.Scene) string {
	line := selftest.Launcher{Program: testenv.Agentflow(t), Backend: "seatbelt"}.Command(s, []string{"true"}, time.Minute)
	cmd := exec.Command(line[0], slices.Insert(line[1:], 1, "--dry-run", "--json")...)
	cmd.Dir, cmd.Env = s.Dir, s.Env
	out, err := cmd.Output()
	var summary struct{ Profile string }
	if err != nil || json.Unmarshal(out, &summary) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return summary.Profile
}

// An oracle does the self-test's actions on a model.
type oracle struct {
	*model.Model
	t *testing.T
	// dir is where the actions start, and private holds their HOME and TMPDIR.
	dir, private string
}

// newOracle models text, with the parameters that profile lists.
func newOracle(t *testing.T, s *selftest.Scene, profile, text string) oracle {
	params := map[string]string{}
	for _, param := range regexp.MustCompile(`(?m)^; (P\d+) = (.*)$`).FindAllStringSubmatch(profile, -1) {
		params[param[1]] = param[2]
	}
	m, err := model.Parse(text, params)
	check(t, err)
	private := regexp.MustCompile(`(/private/tmp/agentflow-\w+)/home\n`).FindStringSubmatch(profile)
	if private == nil {
		t.Fatalf("there is no private HOME in:\n%s", profile)
	}
	return oracle{m, t, s.Dir, private[1]}
}

// target resolves a path, as the kernel does before Seatbelt sees it.
func (o oracle) target(word string) string {
	word = strings.NewReplacer("$HOME", o.private+"/home", "$TMPDIR", o.private+"/tmp").Replace(word)
	if word == "{tty}" {
		return "/dev/ttys001"
	}
	if !filepath.IsAbs(word) {
		word = o.dir + "/" + word
	}
	resolved, _, err := fsutil.Resolve(word)
	check(o.t, err)
	return seatbelt.Canonical(resolved)
}

// name does not follow a link at the end of the path.
func (o oracle) name(word string) string {
	return filepath.Join(o.target(filepath.Dir(word)), filepath.Base(word))
}

func (o oracle) allows(words []string) bool {
	switch verb, a := words[0], words[1]; verb {
	case "read":
		return o.CanRead(o.target(a))
	case "list":
		return o.CanList(o.target(a))
	case "exec":
		return o.CanExec(o.target(a))
	case "write":
		return o.CanWrite(o.target(a))
	case "chmod":
		return o.Allows("file-write-mode", model.Target{Path: o.target(a)})
	case "create":
		return o.CanCreate(o.name(a))
	case "pipe":
		return o.Allows("file-write-create", model.Target{Path: o.name(a), Type: model.Special}) && o.CanWrite(o.name(a))
	case "remove":
		return o.CanRemove(o.name(a))
	case "rename":
		return o.CanRename(o.name(a), o.name(words[2]))
	case "link":
		return o.CanLink(o.name(a), o.name(words[2]))
	case "serve":
		return o.CanBindUnix(o.name(words[2])) && o.CanConnectUnix(o.name(words[2]))
	case "absent":
		return o.Allows("file-test-existence", model.Target{Path: o.target(a)})
	case "listen":
		return o.Allows("network-bind", model.Target{Host: "127.0.0.1"})
	case "dial", "greet", "resolve":
		return o.connects(a, words[2])
	case "signal":
		return o.Allows("signal", model.Target{Process: model.Outsider})
	case "environ":
		return o.Allows("sysctl-read", model.Target{Name: "kern.procargs2.1"})
	case "service":
		return o.Allows("mach-lookup", model.Target{Name: a})
	case "operation":
		return o.Allows(a, model.Target{})
	}
	o.t.Fatalf("the model has no question for %q", words)
	return false
}

func (o oracle) connects(network, address string) bool {
	if network == "unix" {
		return o.CanConnectUnix(o.target(address))
	}
	host, digits, err := net.SplitHostPort(address)
	check(o.t, err)
	port, err := strconv.Atoi(digits)
	check(o.t, err)
	return o.Allows("network-outbound", model.Target{Host: host, Port: port, UDP: strings.HasPrefix(network, "udp")})
}
