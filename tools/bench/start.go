package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// sandboxes returns the command under agentflow, Codex, runc, srt and bubblewrap,
// and under agentflow's oci back end.
func (r rig) sandboxes(agentflow string, command ...string) ([]contender, error) {
	native, codexErr := codex(command...)
	runc, runcErr := r.runc(command...)
	srt, err := r.srt([]string{}, command...)
	oci := launch(agentflow, []string{"--runtime", "runc"}, command...)
	oci.name = "agentflow on runc"
	return []contender{launch(agentflow, nil, command...), native, runc, srt, bubblewrap(r.workspace, command...), oci}, errors.Join(codexErr, runcErr, err)
}

// startTimes times `true` under the first n sandboxes. It first verifies that each one runs its
// command, and does so in a new network namespace.
func (r rig) startTimes(ctx context.Context, agentflow string, n, rounds int) ([]result, error) {
	const namespace = "/proc/self/ns/net"
	own, linkErr := os.Readlink(namespace)
	proofs, proofErr := r.sandboxes(agentflow, "readlink", namespace)
	contenders, err := r.sandboxes(agentflow, "true")
	if err := errors.Join(linkErr, proofErr, err); err != nil {
		return nil, err
	}
	for _, c := range proofs[:n] {
		if printed, err := r.output(ctx, c.argv...); !strings.Contains(printed, "net:[") || strings.Contains(printed, own) {
			return nil, errors.Join(fmt.Errorf("%s did not confine its command: %s", c.name, printed), err)
		}
	}
	return r.measure(ctx, contenders[:n], rounds)
}

func (r rig) startUp(ctx context.Context, agentflow string, rounds int) (string, error) {
	t, err := r.startTimes(ctx, agentflow, 6, rounds)
	if err != nil {
		return "", err
	}
	const work = "`launch -- true`"
	return goalTable(goal{work, t[0], t[4], 3}, goal{work, t[0], t[3], 1.0 / 15}, goal{work, t[0], t[2], 0}, goal{work, t[0], t[1], 0},
		goal{"`launch --backend oci -- true`", t[5], t[2], 0}), nil
}

func (r rig) withSkills(ctx context.Context, agentflow string, rounds int) (string, error) {
	const skills, signed = 50, 20
	r, err := r.withWorkspace("manifest", nil)
	if err != nil {
		return "", err
	}
	if _, err := r.plantSkills(skills, signed); err != nil {
		return "", err
	}
	if _, err := r.output(ctx, agentflow, "trust", "--yes"); err != nil {
		return "", err
	}
	t, err := r.startTimes(ctx, agentflow, 3, rounds)
	if err != nil {
		return "", err
	}
	work := fmt.Sprintf("%d skills, %d signatures", skills, signed)
	return goalTable(goal{work, t[0], t[1], 1}, goal{work, t[0], t[2], 0}), r.noticesChange(ctx, launch(agentflow, nil, "true").argv, skills)
}
