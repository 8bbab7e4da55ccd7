// Package beads implements the launcher's Tracker by running bd, the Beads CLI. No other package runs
// bd. docs/beads.md lists the fields and the guarantees.
package beads

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/launcher"
)

const (
	// callTimeout allows for a queue at the embedded store's one lock: with
	// eight processes racing, single calls have waited 11 seconds.
	callTimeout = 90 * time.Second
	// guardMismatch is bd's exit status when --if-assignee or --if-status fails.
	guardMismatch = 13

	install = "install Beads 1.3.0 or newer (https://github.com/steveyegge/beads) and put bd on PATH, outside the workspace"
)

// A Tracker is the Beads store of one workspace. It is safe for concurrent use.
type Tracker struct {
	bd *client
	// latest is the listing of the last call of Ready. offered maps the id of each
	// task that Ready returned to that listing.
	latest  atomic.Pointer[listing]
	offered sync.Map
}

// A client runs bd on one store, and decodes its answers.
type client struct {
	// command locates bd and the store only once, so that no file that a worker creates later can
	// redirect a call.
	command   func() (hosttool.Command, error)
	versionOK atomic.Bool
	// manifest is the path that UseManifest was given.
	manifest string
	// patience is how long to retry while a server is down. It applies only while answering is set,
	// which means that an earlier call succeeded.
	patience  time.Duration
	answering atomic.Bool
}

var _ launcher.Tracker = (*Tracker)(nil)

// Open returns the tracker for a workspace. It looks for bd and the store only
// when it is first used.
func Open(workspace string) *Tracker {
	command := sync.OnceValues(func() (hosttool.Command, error) { return locate(workspace) })
	return &Tracker{bd: &client{command: command, patience: restartTime}}
}

func locate(workspace string) (hosttool.Command, error) {
	var found finding.List
	path, err := hosttool.Find("bd", workspace)
	if err != nil {
		found = append(found, finding.Finding{Code: finding.BDMissing, Problem: err.Error(), Next: install})
	}
	store, err := FindStore(workspace)
	found = append(found, finding.From(err)...)
	return hosttool.Command{Path: path, Dir: store, Env: environment(workspace, store), Timeout: callTimeout}, found.Err()
}

// environment returns the complete environment for bd. A variable that is set, even to "", overrides
// the store's .env and config.yaml.
func environment(workspace, store string) []string {
	env := []string{
		"PATH=" + hosttool.Path(workspace), "BEADS_DIR=" + store, "NO_COLOR=1", "BD_JSON_ENVELOPE=0",
		"BD_NO_HOOKS=true", "BD_DISABLE_METRICS=1", "OTEL_SDK_DISABLED=true",
		"BD_BACKUP_ENABLED=false", "BD_IMPORT_AUTO=false", "BD_EXPORT_AUTO=false", "BD_DOLT_AUTO_PUSH=false",
		"BEADS_DOLT_AUTO_START=0", "BEADS_DOLT_CREDENTIAL_COMMAND=" + os.Getenv("BEADS_DOLT_CREDENTIAL_COMMAND"),
		// Keep bd from finding a Git repository. Heartbeats run while the worker does, and the worker
		// could create a repository with a configuration of its own.
		"GIT_DIR=" + os.DevNull,
	}
	for _, entry := range os.Environ() {
		switch name, _, _ := strings.Cut(entry, "="); name {
		case "HOME", "TMPDIR", "XDG_CONFIG_HOME", "BEADS_NODE_ID", "BEADS_CREDENTIALS_FILE", "BEADS_DOLT_PASSWORD",
			"BEADS_DOLT_PORT", "BEADS_DOLT_DATA_DIR", "BEADS_DOLT_SHARED_SERVER", "BEADS_SHARED_SERVER_DIR":
			env = append(env, entry)
		default:
			if strings.HasPrefix(name, "BEADS_DOLT_SERVER_") {
				env = append(env, entry)
			}
		}
	}
	return env
}

func (bd *client) checkVersion(ctx context.Context) error {
	cmd, err := bd.command()
	if err != nil || bd.versionOK.Load() {
		return err
	}
	// The store's own settings could turn the answer into JSON.
	cmd.Args, cmd.Env = []string{"version"}, append(slices.Clip(cmd.Env), "BD_JSON=false")
	out, err := cmd.Output(ctx)
	if err != nil {
		return failed("version", out, err)
	}
	var major, minor int
	line := ui.FirstLine(string(out))
	if _, err := fmt.Sscanf(line, "bd version %d.%d", &major, &minor); err != nil || slices.Compare([]int{major, minor}, []int{1, 3}) < 0 {
		return finding.Finding{
			Code:    finding.BDTooOld,
			Problem: fmt.Sprintf("%s reports its version as %.80q, and claims need the guards and leases of 1.3.0", cmd.Path, line),
			Next:    install,
		}
	}
	bd.versionOK.Store(true)
	return nil
}

// call is like callOnce, but retries while a server restarts. Use it only for commands that are safe
// to repeat.
func (bd *client) call(ctx context.Context, result any, stdin string, args ...string) error {
	return bd.retry(ctx, func() error { return bd.callOnce(ctx, result, stdin, args...) })
}

// callOnce runs bd and decodes its answer into result. Every value in args is
// joined to its flag or follows "--", so none can be taken for a flag.
func (bd *client) callOnce(ctx context.Context, result any, stdin string, args ...string) error {
	cmd, err := bd.command()
	if err != nil {
		return err
	}
	cmd.Args, cmd.Stdin = append([]string{"--json"}, args...), []byte(stdin)
	out, err := cmd.Output(ctx)
	if err == nil {
		if err = json.Unmarshal(payload(out), result); err != nil {
			err = fmt.Errorf("its answer is not the JSON expected: %w", err)
		}
	}
	if err != nil {
		return failed(args[0], out, err)
	}
	return nil
}

// payload returns bd's answer without its envelope, if it has one. bd 2 will always send an envelope,
// whatever BD_JSON_ENVELOPE says.
func payload(answer []byte) []byte {
	var envelope struct {
		Version *int `json:"schema_version"`
		Data    json.RawMessage
	}
	// A listing can be large, so a bare list is not parsed twice.
	if bytes.HasPrefix(bytes.TrimSpace(answer), []byte("{")) && json.Unmarshal(answer, &envelope) == nil && envelope.Version != nil && envelope.Data != nil {
		return envelope.Data
	}
	return answer
}

// A callError is a finding that still carries bd's exit status.
type callError struct {
	finding.Finding
	cause error
}

func (e callError) Unwrap() error { return e.Finding }

// Is and As look at the cause. Unwrap leaves the cause out, so that it is not reported twice.
func (e callError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e callError) As(target any) bool   { return errors.As(e.cause, target) }

func failed(verb string, stdout []byte, err error) error {
	messages := []string{err.Error()}
	if run, ok := errors.AsType[*hosttool.Error](err); ok {
		messages[0] = run.Err.Error()
		for line := range strings.Lines(run.Stderr) {
			if strings.Contains(line, "auto-start is disabled") {
				break // The advice that follows would start a server of this machine's own.
			}
			// Drop two harmless warnings: about a Git setting that we keep bd from reading, and about
			// a port that bd's own init has set.
			if strings.TrimSpace(line) != "" && !strings.Contains(line, "beads.role") && !strings.Contains(line, "dolt_server_port") && !strings.Contains(line, "The port file") {
				messages = append(messages, strings.TrimSpace(line))
			}
		}
	}
	var answer struct{ Error string }
	if json.Unmarshal(payload(stdout), &answer) == nil && answer.Error != "" {
		messages = append(messages, answer.Error)
	}
	f := finding.Finding{
		Code:    finding.BDFailed,
		Problem: fmt.Sprintf("`bd %s` failed: %s", verb, strings.Join(messages, "; ")),
		Next:    "make `bd list` work in this project, then try again",
	}
	if strings.Contains(f.Problem, "no beads database found") {
		f.Code, f.Problem = finding.BeadsStoreMissing, "the Beads folder has settings but no database, as in a fresh clone"
		f.Next = "run `bd bootstrap` to fetch the project's tasks, or `bd init` to start without them"
	}
	if strings.Contains(f.Problem, "server unreachable") {
		f.Next = "start the project's Dolt server, or make it reachable from here, then try again"
	}
	return callError{f, err}
}

// Store returns the Beads folder in use.
func (t *Tracker) Store() (string, error) {
	cmd, err := t.bd.command()
	return cmd.Dir, err
}
