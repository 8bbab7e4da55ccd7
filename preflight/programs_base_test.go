package preflight

import "testing"

func TestABranchCannotLeadAProgramOutside(t *testing.T) {
	base := with("requires: [./tool]", tree{"ws/tool": "-> a", "ws/a": script, "ws/b": script, "home/deploy": script})
	branch(t, base, tree{"ws/tool": "-> b"})
	wantCodes(t, againstMain(t), "", "")
	tree{"ws/tool": "-> ../home/deploy"}.Write(t, "..")
	wantWidened(t, `/home/deploy" through the link "./tool"`)

	branch(t, nil, with("requires: [/bin/sh, ./tool]", tree{"ws/tool": script}))
	wantCodes(t, againstMain(t), "", "")
	with("requires: [../home/deploy]").Write(t, "..")
	wantWidened(t, `shows the program "../home/deploy"`)
}
