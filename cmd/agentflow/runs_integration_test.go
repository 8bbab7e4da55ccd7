//go:build integration

package main

import (
	"testing"
)

func TestStopEndsOneRunAndReleasesItsTask(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1")
	target := p.start("launch", "t-1").await("READY")
	p.write("other.yaml", "command: echo READY; read go\n")
	other := p.start("launch", "-f", "other.yaml").await("READY")
	p.start("runs", "stop", "t-1").exits(0).await("stopped: interrupted")
	p.wantTask(`open "" attempts=0 comments=1`)
	target.exits(130).leavesNoProcess()
	p.start("runs", "stop", "t-1").exits(0).await("stopped: interrupted")
	other.send("go").exits(0)
}
