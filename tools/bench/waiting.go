package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	idlePerRound = 100 * time.Millisecond
	floodBytes   = 1 << 30
	// clockTick is the unit of the times in /proc.
	clockTick = 10 * time.Millisecond
)

// A sample is what a launcher and its sandbox's helper have used so far.
type sample struct {
	at time.Time
	// cpu includes the commands that the helper has run and reaped.
	cpu time.Duration
	// The peaks of resident memory are in megabytes.
	launcherPeak, helperPeak float64
}

// waitingTables measures a launcher whose worker is quiet, and one whose worker floods it.
func (r rig) waitingTables(ctx context.Context, agentflow string, idle time.Duration, flood int64) (string, error) {
	var b strings.Builder
	b.WriteString("| Predicates | CPU, % of a core | Launcher, peak MB | Helper, peak MB |\n|---|---|---|---|\n")
	for _, flags := range [][]string{nil, {"--success=http:8080", "--failure=output:FATAL", "--progress=changed:log"}, {"--success=command:false"}} {
		s, err := r.sampleLaunch(ctx, agentflow, flags, ":", fmt.Sprintf("sleep %g", idle.Seconds()))
		if err != nil {
			return "", err
		}
		share := 100 * float64(s[1].cpu-s[0].cpu) / float64(s[1].at.Sub(s[0].at))
		fmt.Fprintf(&b, "| %s | %.2f | %.1f | %.1f |\n", predicatesIn(flags), share, s[1].launcherPeak, s[1].helperPeak)
	}
	b.WriteString("\n| Predicates | MiB/s | Peak MB after a tenth | Peak MB at the end |\n|---|---|---|---|\n")
	const lines = "yes 'compiling one more unit of the program, which takes a while' | head -c "
	for _, flags := range [][]string{nil, {"--failure=output:FATAL"}, {"--failure=output:(?i)error|fatal"}} {
		s, err := r.sampleLaunch(ctx, agentflow, flags, ":", fmt.Sprint(lines, flood/10), fmt.Sprint(lines, flood-flood/10))
		if err != nil {
			return "", err
		}
		rate := float64(flood) / (1 << 20) / s[2].at.Sub(s[0].at).Seconds()
		fmt.Fprintf(&b, "| %s | %.0f | %.1f | %.1f |\n", predicatesIn(flags), rate, s[1].launcherPeak, s[2].launcherPeak)
	}
	return b.String(), nil
}

func predicatesIn(flags []string) string {
	if len(flags) == 0 {
		return "the defaults"
	}
	return "`" + strings.ReplaceAll(strings.Join(flags, " "), "|", `\|`) + "`"
}

// sampleLaunch runs the steps in one worker, which pauses for a sample after each.
func (r rig) sampleLaunch(ctx context.Context, agentflow string, flags []string, steps ...string) (samples []sample, err error) {
	const pause = "; echo pause >&2; read go; "
	script := strings.Join(steps, pause) + pause
	cmd := exec.CommandContext(ctx, agentflow, slices.Concat([]string{"launch"}, flags, []string{"--", "sh", "-ec", script})...)
	cmd.Dir, cmd.Env = r.workspace, r.env
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	defer func() {
		// The worker's last read fails, and that is how it ends.
		_, _ = input.Close(), cmd.Wait()
	}()
	printed := bufio.NewScanner(output)
	for range steps {
		if len(samples) > 0 {
			_, _ = io.WriteString(input, "\n") // A worker that has gone does not pause again.
		}
		if !printed.Scan() || printed.Text() != "pause" {
			return nil, fmt.Errorf("the worker did not get through its steps: %s", printed.Text())
		}
		s, err := sampleOf(cmd.Process.Pid)
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, nil
}

func sampleOf(launcher int) (sample, error) {
	s := sample{at: time.Now()}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat") // Other processes come and go.
		// After the process's name come its state and its parent's id. The four CPU times start at
		// the twelfth field.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		peak := &s.launcherPeak
		if len(fields) > 14 && fields[1] == strconv.Itoa(launcher) {
			peak = &s.helperPeak
		} else if len(fields) <= 14 || filepath.Base(dir) != strconv.Itoa(launcher) {
			continue
		}
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			s.cpu += time.Duration(ticks) * clockTick
		}
		status, _ := os.ReadFile(dir + "/status")
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kib float64
		_, _ = fmt.Sscan(rest, &kib)
		*peak = kib * 1024 / 1e6
	}
	if s.launcherPeak == 0 || s.helperPeak == 0 {
		return s, errors.New("/proc does not show the memory of the launcher and its helper")
	}
	return s, nil
}

func (r rig) idleMemory(ctx context.Context, agentflow string, rounds int) (string, error) {
	const maxMegabytes = 40
	var launcher, helper, both []float64
	for range min(rounds, 20) {
		s, err := r.sampleLaunch(ctx, agentflow, nil, "sleep 0.1")
		if err != nil {
			return "", err
		}
		launcher, helper, both = append(launcher, s[0].launcherPeak), append(helper, s[0].helperPeak), append(both, s[0].launcherPeak+s[0].helperPeak)
	}
	return "| Launcher, MB | Init, MB | Together, MB | Range | Must reach | Met |\n|---|---|---|---|---|---|\n" +
		fmt.Sprintf("| %.1f | %.1f | %.1f | %.1f–%.1f | ≤ %d | %s |\n", quantile(launcher, 0.5), quantile(helper, 0.5), quantile(both, 0.5),
			slices.Min(both), slices.Max(both), maxMegabytes, yesOrNo(quantile(both, 0.5) <= maxMegabytes)), nil
}
