package launcher_test

import (
	"testing"

	"agentflow/launcher"
)

func TestACheckFailsIfAnyPartOfAPipelineFails(t *testing.T) {
	const sound, broken = "yes | head -n 1 | tee log", "sh -c 'exit 7' | tee log"
	p := newProject(t, "write: out\nchecks: ['"+sound+"']\n", "out/.keep", "").with(first())
	want(t, "the check", p.start(launch{Script: passingWork}).ends(done, "").Checks[0].Command, sound)

	p = newProject(t, "write: out\nchecks: [\""+broken+"\"]\n", "out/.keep", "").with(first())
	r := p.start(launch{Script: passingWork})
	r.ends(failed, "the check `"+broken+"` failed with status 7")
	r.neverPrinted("_af_")
}

func TestAStringCommandFailsIfAnyPartOfAPipelineFails(t *testing.T) {
	for _, c := range []struct {
		manifest string
		typed    []string
		state    launcher.State
	}{
		{"command: yes | head -n 1", nil, launcher.Done},
		{"command: false | cat", nil, launcher.Failed},
		{"command: [sh, -c, false | cat]", nil, launcher.Done},
		{"command: 'false'", []string{"/bin/sh", "-c", "false | cat"}, launcher.Done},
	} {
		p := newProject(t, c.manifest+"\n")
		options := p.complete(launch{}).options(p.tasks, nil, t.Output())
		options.Task, options.Command = "", c.typed
		want(t, c.manifest, launcher.Launch(t.Context(), options).State, c.state)
	}
}

func TestAStagesStringCommandFailsIfAnyPartOfAPipelineFails(t *testing.T) {
	staged := first()
	staged.Labels = []string{"stage:build"}
	for producer, state := range map[string]launcher.State{"echo x": launcher.Done, "(echo x; false)": launcher.Failed} {
		p := waiter(t, "stages: {build: {command: '"+producer+" | tee out/work'}}\n").with(staged)
		options := p.complete(launch{}).options(p.tasks, nil, t.Output())
		options.Command = nil
		want(t, producer, launcher.Launch(t.Context(), options).State, state)
	}
}
