//go:build stress

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/testkit/testenv"
)

const (
	editingSeed   = 20270102
	editingRounds = 200
)

// sharedFiles are what both the worker and the user edit. The last is granted as a single file.
func sharedFiles() (names []string) {
	for n := range 24 {
		names = append(names, fmt.Sprintf("src/d%d/f%d", n%3, n))
	}
	return append(names, "notes")
}

// randomWorker returns a script that changes each of some files once, and says so afterwards.
// The text of a version appears only in the file.
func randomWorker(random *rand.Rand, round int) string {
	var script strings.Builder
	script.WriteString("echo started\n")
	for n, name := range sharedFiles() {
		save := fmt.Sprintf("printf '<%%s>\\n' w%d.%d", round, n)
		said := fmt.Sprintf(" && echo saved w%d.%d.\n", round, n)
		switch random.IntN(6) {
		case 0:
			script.WriteString(save + " >" + name + said)
		case 1:
			script.WriteString(save + " >>" + name + said)
		case 2:
			script.WriteString(save + " >" + name + ".tmp && mv " + name + ".tmp " + name + said)
		case 3:
			script.WriteString("rm -f " + name + "\n")
		}
	}
	return script.String() + "echo finished\n"
}

// An editor is a user who saves versions of the shared files. Whatever it replaces or deletes
// itself goes to its trash, so that only agentflow can lose a version.
type editor struct {
	p      *project
	random *rand.Rand
	saved  []string
}

func (e *editor) editOnce() error {
	files := sharedFiles()
	name, version := filepath.Join(e.p.dir, files[e.random.IntN(len(files))]), fmt.Sprint("u", len(e.saved))
	trash := filepath.Join(e.p.root, "trash", fmt.Sprint(e.random.Uint64()))
	text := "<" + version + ">\n"
	switch e.random.IntN(4) {
	case 0:
		_ = os.Rename(name, trash) // It may be missing.
		return nil
	case 1:
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
		defer f.Close()
		if _, err := f.WriteString(text); err != nil {
			return err
		}
	default:
		if err := os.WriteFile(trash, []byte(text), 0o644); err != nil {
			return err
		}
		for unix.Renameat2(unix.AT_FDCWD, trash, unix.AT_FDCWD, name, unix.RENAME_EXCHANGE) != nil &&
			unix.Renameat2(unix.AT_FDCWD, trash, unix.AT_FDCWD, name, unix.RENAME_NOREPLACE) != nil {
			time.Sleep(time.Millisecond)
		}
	}
	e.saved = append(e.saved, version)
	return nil
}

// editDuring edits now and then for as long as work runs.
func (e *editor) editDuring(work func()) {
	var editing sync.WaitGroup
	done := make(chan struct{})
	defer editing.Wait()
	defer close(done)
	editing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Duration(e.random.IntN(6000)) * time.Microsecond):
				if err := e.editOnce(); err != nil {
					e.p.t.Error(err)
				}
			}
		}
	})
	work()
}

// killAtRandom kills c shortly after it has printed cue, unless it has ended by then.
func killAtRandom(c *call, random *rand.Rand, cue string) {
	for !strings.Contains(c.output(), cue) && !c.over() {
		time.Sleep(100 * time.Microsecond)
	}
	time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(20*time.Millisecond)))
	_ = c.Process.Kill()
	<-c.ended
}

func TestNoVersionIsLostWhenBothEditAndLaunchersAreKilled(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: [src/, notes]\n", "../trash/.keep", "")
	for _, name := range sharedFiles() {
		p.write(name, "")
	}
	user, saved, endings := &editor{p: p, random: rand.New(rand.NewPCG(editingSeed, 0))}, []string{}, map[string]int{}
	rounds := make([]int, editingRounds)
	for n := range rounds {
		rounds[n] = n
	}
	for _, round := range testenv.Slice(t, rounds) {
		random := rand.New(rand.NewPCG(editingSeed, uint64(round)+1))
		p.write("work.sh", randomWorker(random, round))
		user.editDuring(func() {
			c := p.start("launch")
			if cue := []string{"", "started", "finished", "finished", "never"}[random.IntN(5)]; cue != "never" {
				killAtRandom(c, random, cue)
			}
			<-c.ended
			if old, _ := filepath.Glob(p.state + "/runs/*/publish/old"); len(old) > 0 {
				endings["killed while publishing"]++
			}
			if random.IntN(3) == 0 {
				killAtRandom(p.start("runs", "recover"), random, "")
			}
			output := c.output() + p.start("runs", "recover").exits(0).output()
			endings[fmt.Sprint("exit ", c.ProcessState.ExitCode())]++
			endings["conflicts"] += strings.Count(output, "[publish-conflict]")
			for _, said := range regexp.MustCompile(`saved (w\d+\.\d+)\.`).FindAllStringSubmatch(output, -1) {
				saved = append(saved, said[1])
			}
		})
	}
	found := map[string]bool{}
	for _, name := range filesIn(t, p.root) {
		if strings.Contains(name, "/.agentflow-") || strings.Contains(name, "/copy/") {
			t.Errorf("%s is left", name)
		}
		content, err := os.ReadFile(filepath.Join(p.root, name))
		check(t, err)
		for _, version := range regexp.MustCompile(`<([uw][\d.]+)>`).FindAllSubmatch(content, -1) {
			found[string(version[1])] = true
		}
	}
	for _, version := range append(saved, user.saved...) {
		want(t, "version "+version+" can be found", found[version], true)
	}
	t.Logf("the worker saved %d versions, and the user %d; %v", len(saved), len(user.saved), endings)
	want(t, "both saved versions, and some collided", len(saved) > 0 && len(user.saved) > 0 && endings["conflicts"] > 0, true)
}
