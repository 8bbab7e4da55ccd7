package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/oci/ociruntime"
	"agentflow/sandbox"
)

// confinement opens and probes a sandbox around an empty folder in temp. It returns the rows for
// the back end, the probe and the limits.
func (p project) confinement(ctx context.Context, temp string, backend sandbox.Backend, runtime string) []Check {
	dir := filepath.Join(temp, "empty")
	spec := sandbox.Spec{
		Backend: p.backend(backend, runtime), Dir: dir, Private: filepath.Join(temp, "box"), Processes: 4096,
		Rules: []sandbox.Rule{{Path: dir, Access: sandbox.Read}},
	}
	err := os.Mkdir(dir, 0o700)
	if err == nil {
		spec.Runtime, err = ociruntime.For(spec.Backend, runtime, p.workspace)
	}
	var proof sandbox.Proof
	if err == nil {
		var box *sandbox.Box
		if box, proof, err = sandbox.Open(ctx, spec); err == nil {
			_, err = box.Close()
		}
	}
	rows := sandboxRows(strings.TrimSpace(string(spec.Backend)+" "+spec.Runtime), proof, err)
	if err != nil {
		return rows
	}
	return append(rows, limitRows(ctx, spec, p.limits)...)
}

// sandboxRows returns the rows for the back end and the probe. err is reported for the probe if
// the probe ran and did not pass, and otherwise for the back end.
func sandboxRows(name string, proof sandbox.Proof, err error) []Check {
	backend, probe := finding.From(err), finding.List(nil)
	detail := fmt.Sprintf("%s: network %s, read %s, write %s", proof.Verdict, proof.Network, proof.Read, proof.Write)
	switch proof.Verdict {
	case "blocked":
	case "":
		detail, probe = "", finding.List{{Code: finding.ProbeNotRun, Problem: "there was no sandbox to probe", Next: "repair the back end first"}}
	default:
		detail, backend, probe = proof.Verdict, nil, backend
	}
	return []Check{newCheck("backend", name, backend, true, ""), newCheck("probe", detail, probe, true, "")}
}
