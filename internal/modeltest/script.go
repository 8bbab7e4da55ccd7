package modeltest

import "net/http"

// A Step is one answer of the model, in no provider's format.
type Step struct {
	shell, say string
	forever    bool
	status     int
	header     http.Header
}

// Shell has the agent run a command with whichever shell tool it offers.
func Shell(command string) Step { return Step{shell: command} }

// Say ends the agent's turn with a message.
func Say(text string) Step { return Step{say: text} }

// Loop has the agent run a command again and again, for ever.
func Loop(command string) Step { return Step{shell: command, forever: true} }

// Fail answers this request and every retry with an HTTP error. The headers
// are pairs of name and value.
func Fail(status int, headers ...string) Step {
	step := Step{status: status, header: http.Header{}}
	for i := 0; i+1 < len(headers); i += 2 {
		step.header.Add(headers[i], headers[i+1])
	}
	return step
}

// stepAt returns what follows n tool calls. A script that has run out says "done".
func stepAt(script []Step, n int) Step {
	for i, step := range script {
		if i == n || step.forever || step.shell == "" {
			return step
		}
	}
	return Say("done")
}
