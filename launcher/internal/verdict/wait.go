package verdict

import (
	"errors"
	"fmt"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/wait"
)

// JudgeWait returns the verdict on `agentflow wait`.
func JudgeWait(end wait.Ending, hasCommand bool) Verdict {
	who := "the wait"
	if hasCommand {
		who = "the command"
	}
	failure, isFailure := errors.AsType[wait.Failure](end.Cause)
	limit, isLimit := errors.AsType[wait.Limit](end.Cause)
	switch {
	case isFailure:
		return Failed(failure.Reason, failure.Detail, "")
	case isLimit:
		text := limit.AsFailure()
		return stopped(who+" "+text.Reason, text.Detail, "find out why, or allow longer with --"+limit.Name)
	case end.Cause != nil:
		v := interrupted()
		v.Next = ""
		return v
	case end.Err != nil:
		return Failed("the wait could not be completed", ui.FirstLine(end.Err.Error()), "")
	case end.Lost != nil:
		return Failed(outputCutShort, end.Lost.Error(), "")
	case end.Met:
		return Verdict{State: run.Done, Headline: successHeld}
	case end.Status != 0:
		return Failed(fmt.Sprintf("the command exited with status %d", end.Status), "", "")
	}
	return Verdict{State: run.Done, Headline: "the command ended cleanly"}
}
