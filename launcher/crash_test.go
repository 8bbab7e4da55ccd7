package launcher_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
	"agentflow/internal/workspace"
	"agentflow/launcher"
)

// crashVar names a file with a crashPlan. It turns the test binary into a launcher that kills itself.
const crashVar = "LAUNCHER_TEST_CRASH"

// A crashPlan is what the test gives that launcher. The launcher writes Tasks back just before it dies.
type crashPlan struct {
	Launch launch
	Moment string
	Tasks  []task.Task
}

// underWorker is the moment at which the worker prints READY.
const underWorker = "under the worker"

// crash runs a launch in another process, which gets SIGKILL at moment. That is underWorker,
// or "before" or "after" and the name of a tracker's method, as in "after Claim".
// The project's tasks are then as that launch left them.
func (p *project) crash(moment string, l launch) {
	t := p.t
	t.Helper()
	file, plan := t.TempDir()+"/plan.json", crashPlan{p.complete(l), moment, slices.Collect(p.tasks.Snapshot().All())}
	self, err := os.Executable()
	check(t, errors.Join(err, plan.save(file)))
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), crashVar+"="+file)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the launcher was not killed %s: %v\n%s", moment, err, output)
	}
	plan, err = loadCrashPlan(file)
	check(t, err)
	p.tasks = memtracker.New(plan.Tasks...)
}

func (c crashPlan) save(file string) error {
	data, err := json.Marshal(c)
	return errors.Join(err, os.WriteFile(file, data, 0o600))
}

func loadCrashPlan(file string) (c crashPlan, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	return c, err
}

// launchAndDie is the other process of project.crash. It returns only if the moment never came.
func launchAndDie(file string) (status int) {
	plan, err := loadCrashPlan(file)
	stdin, input, pipeErr := os.Pipe()
	if err := errors.Join(err, pipeErr); err != nil {
		fmt.Println(err)
		return 1
	}
	defer input.Close()
	tasks := memtracker.New(plan.Tasks...)
	reach := func(moment string) {
		if moment != plan.Moment {
			return
		}
		plan.Tasks = slices.Collect(tasks.Snapshot().All())
		if err := errors.Join(plan.save(file), syscall.Kill(os.Getpid(), syscall.SIGKILL)); err != nil {
			panic(err)
		}
		select {} // The signal is on its way.
	}
	tasks.Intercept(func(method string, call func() error) error {
		reach("before " + method)
		defer reach("after " + method)
		return call()
	})
	output := writerFunc(func(text []byte) (int, error) {
		if bytes.Contains(text, []byte("READY")) {
			// Recovery trusts the recorded time of a death only if the file system's clock has moved on since the worker's start.
			time.Sleep(2 * workspace.ClockLag)
			reach(underWorker)
		}
		return os.Stdout.Write(text)
	})
	fmt.Printf("%+v\n", launcher.Launch(context.Background(), plan.Launch.options(tasks, stdin, output)))
	return 1
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(text []byte) (int, error) { return w(text) }
