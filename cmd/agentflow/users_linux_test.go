//go:build integration

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
)

const nobody = 65534

// becomeUser makes the project's launches unprivileged, if the tests are not.
func (p *project) becomeUser() {
	if os.Geteuid() != 0 {
		return
	}
	// The module, and so bd, may lie where only root can look.
	bd, err := os.ReadFile(testenv.Tool(p.t, "bd"))
	check(p.t, err)
	check(p.t, os.Mkdir(p.root+"/bin", 0o755))
	syscall.ForkLock.RLock() // A child that inherited the open file would make it busy.
	err = os.WriteFile(p.root+"/bin/bd", bd, 0o755)
	syscall.ForkLock.RUnlock()
	check(p.t, err)
	p.env = append(p.env, "PATH="+p.root+"/bin:/usr/local/bin:/usr/bin:/bin")
	p.giveTo(nobody)
	p.attr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

// becomeRoot makes them root's, if need be in a user namespace.
func (p *project) becomeRoot() {
	if os.Geteuid() != 0 {
		p.attr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
}

func (p *project) giveTo(id int) {
	check(p.t, filepath.WalkDir(p.root, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(name, id, id)
	}))
}

func TestConfinedTaskAsRootAndAsUser(t *testing.T) {
	t.Parallel()
	for name, become := range map[string]func(*project){"root": (*project).becomeRoot, "user": (*project).becomeUser} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: [src/, notes]\nchecks: grep -q fixed src/a && ! test -e src/cache\n",
				".gitignore", "cache/\n", "src/a", "broken\n", ".env", "KEY=made-up\n", "../outside", "made-up\n", "work.sh", `
				try() { if (eval "$1") >/dev/null 2>&1; then echo "ALLOWED $1"; fi; }
				try 'cat work.sh'; try 'grep KEY .env'; try 'cat $OUTSIDE'; try 'echo >> work.sh'; try 'echo >> .git'
				grep CapEff /proc/self/status
				mkdir -p src/cache/module && touch src/cache/module/file && chmod 555 src/cache/module
				echo fixed > src/a; echo new > notes`).withTasks(true, "t-1")
			become(p)
			c := p.start("launch", "t-1", "--json", "--env", "OUTSIDE="+p.root+"/outside").exits(0)
			c.await("ALLOWED cat work.sh").await("CapEff:\t0000000000000000")
			want(t, "things allowed", strings.Count(c.output(), "ALLOWED"), 1)
			want(t, "probe", c.result().Probe.Verdict, "blocked")
			want(t, "findings", codes(c.result()), "ignored-removed")
			if os.Geteuid() == 0 {
				p.giveTo(0)
			}
			want(t, "committed", p.git("diff", "--name-only", "main", "agentflow/t-1"), "notes\nsrc/a")
			want(t, "status", p.task("t-1").Status, "closed")
		})
	}
}
