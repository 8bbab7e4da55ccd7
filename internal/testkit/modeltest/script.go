package modeltest

import "strings"

// A Step is one answer of the model. It works with every provider.
type Step struct {
	// call, if set, returns a tool call that uses the tools which the request offers.
	call    func(Request) answer
	say     string
	forever bool
	retries int
	trouble trouble
}

// Shell has the agent run a command with whichever shell tool it offers.
func Shell(command string) Step {
	return Step{call: func(r Request) answer { return shellCall(r.Tools, command, waitSeconds) }}
}

// Retried is Shell for a quick command that is safe to repeat. If Codex gives
// up waiting for it, the model asks again, twice at most. On gVisor, Codex now
// and then misses the end of a command.
func Retried(command string) Step {
	return Step{call: func(r Request) answer { return shellCall(r.Tools, command, waitSeconds/3) }, retries: 2}
}

// stillRunning begins Codex's result for a command that it gave up waiting for.
const stillRunning = "Script running with cell ID"

// MCP has the agent call a tool of an MCP server, under whichever name its CLI
// gave it. If the tool is not on offer, the model says NotOffered and stops.
func MCP(server, tool string, arguments map[string]any) Step {
	input := "{}"
	if arguments != nil {
		input = encode(arguments)
	}
	return Step{call: func(r Request) answer { return r.mcpCall(server, tool, input) }}
}

// Call has the agent call one of its own tools by name, if that is on offer.
func Call(tool string, arguments map[string]any) Step {
	return Step{call: func(r Request) answer {
		for _, o := range r.offers {
			if o.name == tool {
				return answer{namespace: o.namespace, tool: tool, input: encode(arguments)}
			}
		}
		return answer{text: NotOffered}
	}}
}

// NotOffered is the model's last message when it lacks the tool for a step.
const NotOffered = "the tool was not offered"

// Say ends the agent's turn with a message.
func Say(text string) Step { return Step{say: text} }

// Loop has the agent run a command again and again, for ever.
func Loop(command string) Step { return Step{call: Shell(command).call, forever: true} }

// nextStep returns the step that follows the tool calls in a request's conversation. After the end
// of the script, it says "done".
func nextStep(script []Step, r Request) Step {
	call := 0
	for _, step := range script {
		for last := call + step.retries; call < last && strings.HasPrefix(r.Result(call), stillRunning); {
			call++
		}
		if call == r.calls || step.forever || step.call == nil {
			return step
		}
		call++
	}
	return Say("done")
}
