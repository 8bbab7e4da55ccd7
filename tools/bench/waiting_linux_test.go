package main

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMemoryDoesNotFollowOutput(t *testing.T) {
	flags := []string{"--failure=output:(?i)error"}
	s, err := testRig(t).sampleLaunch(t.Context(), testenv.Agentflow(t), flags, "head -c 1000000 /dev/zero", "head -c 200000000 /dev/zero")
	if err != nil || s[1].cpu <= s[0].cpu || s[1].launcherPeak > s[0].launcherPeak+20 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestALaunchThatEndsEarlyIsNotSampled(t *testing.T) {
	_, err := testRig(t).sampleLaunch(t.Context(), testenv.Agentflow(t), []string{"--success=nonsense"}, ":")
	if err == nil || !strings.Contains(err.Error(), "wait-invalid") {
		t.Errorf("got %v", err)
	}
}
