package runs

import (
	"io"

	"agentflow/internal/agent"
	"agentflow/internal/run"
)

// A LogWriter takes a run's log. Flush must follow the last write.
type LogWriter interface {
	io.Writer
	Flush() error
}

// Readable returns a LogWriter that writes an agent's log to to as steps, and any other log as it is.
func Readable(stateDir, id string, to LogWriter) LogWriter {
	return &readable{stateDir: stateDir, id: id, to: to}
}

type readable struct {
	stateDir, id string
	to           LogWriter
	chosen       bool
}

// Write looks up the run's provider at the first output. A run that is followed from its start may not
// have a plan before that.
func (r *readable) Write(p []byte) (int, error) {
	if !r.chosen {
		record, err := run.Open(r.stateDir, r.id)
		if err != nil {
			return 0, err
		}
		r.chosen = true
		if plan := record.State().Plan; plan != nil {
			if adapter, ok := agent.For(plan.Provider); ok {
				r.to = adapter.NewSteps(r.to, run.CheckMark)
			}
		}
	}
	return r.to.Write(p)
}

func (r *readable) Flush() error { return r.to.Flush() }
