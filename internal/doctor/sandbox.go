package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"agentflow/internal/finding"
	"agentflow/sandbox"
)

// confinement builds and proves a sandbox around an empty folder in temp.
func confinement(ctx context.Context, temp string) []Check {
	dir := filepath.Join(temp, "empty")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return sandboxRows(sandbox.Proof{}, err)
	}
	spec := sandbox.Spec{
		Backend: sandbox.Native(), Dir: dir, Private: filepath.Join(temp, "box"), Processes: 4096,
		Rules: []sandbox.Rule{{Path: dir, Access: sandbox.Read}},
	}
	box, proof, err := sandbox.Open(ctx, spec)
	if err == nil {
		_, err = box.Close()
	}
	return sandboxRows(proof, err)
}

// sandboxRows blames the probe only if it was reached and did not pass.
func sandboxRows(proof sandbox.Proof, err error) []Check {
	backend, probe := finding.From(err), finding.List(nil)
	detail := fmt.Sprintf("%s: network %s, read %s, write %s", proof.Verdict, proof.Network, proof.Read, proof.Write)
	switch proof.Verdict {
	case "blocked":
	case "":
		detail, probe = "", finding.List{{Code: "probe-not-run", Problem: "there was no sandbox to probe", Next: "repair the back end first"}}
	default:
		detail, backend, probe = proof.Verdict, nil, backend
	}
	return []Check{judge("backend", string(sandbox.Native()), backend, true, ""), judge("probe", detail, probe, true, "")}
}
