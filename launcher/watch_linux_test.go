package launcher_test

import "testing"

func TestChecksSeeTheWorkersSecretAndNotOneThatTheUserSaved(t *testing.T) {
	p := newProject(t, "write: [src]\nchecks: ['cat src/own.env; ! cat src/.env; ! cat .env']\n", "src/a", "").with(first())
	r := p.start(launch{InPlace: true, Script: "echo own >src/own.env; echo ready; read _; while cat src/.env >/dev/null; do sleep 0.01; done; cat src/own.env"})
	r.prints("ready")
	p.write(".env", "the user's")
	p.write("src/.env", "the user's")
	r.goOn().ends(done, "")
	r.neverPrinted("the user's")
}
