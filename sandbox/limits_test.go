package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

var fileTooBig = Exit{Status: 153, OverLimit: true, Limit: LimitFileSize}

func limitedSpec(t *testing.T, limits Spec) Spec {
	spec := emptySpec(t)
	spec.Memory, spec.CPUs, spec.FileSize = limits.Memory, limits.CPUs, limits.FileSize
	spec.Rules = append(spec.Rules, limits.Rules...)
	return spec
}

func wantUnenforceable(t *testing.T, spec Spec, err error, says ...string) {
	t.Helper()
	f := finding.From(err)
	if len(f) != 1 || f[0].Code != "limit-unenforceable" {
		t.Fatalf("got %v", err)
	}
	for _, text := range says {
		want(t, f[0].Problem+"; "+f[0].Next+": says "+text, strings.Contains(f[0].Problem+f[0].Next, text), true)
	}
	want(t, "left behind", names(filepath.Dir(spec.Private)), "")
}

func TestFileSizeLimit(t *testing.T) {
	free, limited := openBox(t, emptySpec(t)), openBox(t, limitedSpec(t, Spec{FileSize: 5000}))
	const write = `yes | head -c %d > "$TMPDIR/f"; s=$?; wc -c < "$TMPDIR/f"; exit $s`
	want(t, "with no limit", shell(t, free, fmt.Sprintf(write, 5001)), "5001")
	want(t, "at the limit", shell(t, limited, fmt.Sprintf(write, 5000)), "5000")
	out, exit := runIn(t, limited, "sh", "-c", "ulimit -f unlimited; "+fmt.Sprintf(write, 5001))
	want(t, "past the limit", exit, fileTooBig)
	want(t, "what was written, in "+out, strings.HasSuffix(out, "5000"), true)
	_, exit = runIn(t, free, "sh", "-c", "kill -XFSZ $$")
	want(t, "the signal with no limit", exit, Exit{Status: 153})
}

// With no user namespace, as under Seatbelt, root keeps the right to raise a limit.
func TestALimitThatCouldBeRaisedIsRefused(t *testing.T) {
	keeper := must(OpenKeeper())
	defer keeper.Close()
	spec := limitedSpec(t, Spec{FileSize: 5000})
	err := new(limits).impose(keeper.helper, spec)
	if exec.Command("sh", "-ec", "ulimit -f 1; ulimit -f 2").Run() == nil {
		wantUnenforceable(t, spec, err, "limits.file_size", "could raise it")
	} else {
		check(err)
	}
}
