package modeltest

import "net/http"

// A Step is one answer of the model, in no provider's format.
type Step struct {
	// call, if set, puts a tool call in a form that the request offers.
	call    func(Request) answer
	say     string
	forever bool
	status  int
	header  http.Header
}

// Shell has the agent run a command with whichever shell tool it offers.
func Shell(command string) Step {
	return Step{call: func(r Request) answer { return shellCall(r.Tools, command) }}
}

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
		if i == n || step.forever || step.call == nil {
			return step
		}
	}
	return Say("done")
}
