package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const passedSecret = "Zq7c41e09b52d8a6f3Xw"

// stored returns the content of all files in the state folder, apart from the worktrees and the agents' caches.
func (p *project) stored() string {
	var all strings.Builder
	for _, name := range filesIn(p.t, p.state) {
		if !strings.HasPrefix(name, "worktrees/") && !strings.HasPrefix(name, "agents/") {
			data, err := os.ReadFile(filepath.Join(p.state, name))
			check(p.t, err)
			all.Write(data)
		}
	}
	return all.String()
}

func TestOnlyTheCallerGetsASecretThatACommandPrints(t *testing.T) {
	t.Parallel()
	const script = `echo "$THING" is ` + passedSecret
	for _, args := range [][]string{{"launch", "--env", "THING"}, {"wait", "--deadline", "1m", "--success", "output:is"}} {
		for _, known := range []bool{false, true} {
			p := newProject(t)
			if known {
				p.env = append(p.env, "THING="+passedSecret)
			}
			c := p.start(append(args, "--", "sh", "-c", script)...).exits(0)
			want(t, args[0]+": the caller gets it", strings.Contains(c.stdout.String(), "is "+passedSecret+"\n"), true)
			want(t, args[0]+": it is stored", strings.Contains(p.stored(), passedSecret), !known)
			want(t, args[0]+": it is withheld", strings.Contains(p.stored(), "[withheld] is [withheld]\n"), known)
		}
	}
}
