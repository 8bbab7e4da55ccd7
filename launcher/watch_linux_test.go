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

func TestARepositoryThatTheUserClonesDuringARunIsHidden(t *testing.T) {
	p := newProject(t, "write: [src]\nchecks: ['true']\n", "src/a", "", "docs/a", "").with(first())
	r := p.start(launch{InPlace: true, Script: `set -e; git init -q src/own; echo ready; read _
		for dir in docs src; do
			for try in $(seq 500); do cat $dir/clone/.git/config >/dev/null || break; sleep 0.01; done
			cat $dir/clone/a $dir/clone/.git/config || true
		done
		git -C src/own config core.bare; rm -rf src/own; echo x >src/a; echo finished`})
	r.prints("ready")
	for _, dir := range []string{"docs", "src"} {
		p.write(dir+"/clone/.git/config", "the user's token")
		p.write(dir+"/clone/a", "plain in "+dir+"\n")
	}
	r.goOn()
	r.prints("plain in docs")
	r.prints("finished")
	r.neverPrinted("the user's token")
}
