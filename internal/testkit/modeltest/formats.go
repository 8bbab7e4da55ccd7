package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type object = map[string]any

// An answer is a call of tool with input, or else text.
type answer struct{ model, id, namespace, tool, input, text string }

// scriptTool is the tool through which Codex's newer models do everything. Its
// input is JavaScript, not JSON.
const scriptTool = "exec"

// waitSeconds is how long a CLI waits for a command before it leaves the command in the
// background.
const waitSeconds = 30

// shellCall returns a call that runs command with whichever shell tool the CLI offers.
// scriptSeconds is how long Codex waits for a call of scriptTool.
func shellCall(offered []string, command string, scriptSeconds int) answer {
	codex := encode(object{"cmd": command, "yield_time_ms": waitSeconds * 1000})
	for _, call := range [][2]string{
		{"Bash", encode(object{"command": command})},
		{"bash", encode(object{"command": command, "description": "scripted step", "initial_wait": waitSeconds})},
		{"exec_command", codex},
		{scriptTool, fmt.Sprintf("// @exec: {\"yield_time_ms\": %d}\ntext(await tools.exec_command(%s))", scriptSeconds*1000, codex)},
	} {
		if slices.Contains(offered, call[0]) {
			return answer{tool: call[0], input: call[1]}
		}
	}
	return answer{text: NotOffered}
}

func encode(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// events writes server-sent events.
type events struct{ w http.ResponseWriter }

func (e events) write(text string) {
	e.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(e.w, text, "\n\n")
	_ = http.NewResponseController(e.w).Flush()
}

func (e events) named(name string, data object) {
	data["type"] = name
	e.write("event: " + name + "\ndata: " + encode(data))
}

// A format writes an answer in the streaming format of one API.
type format func(events, answer)

func formatOf(path string) format {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return messages
	case strings.HasSuffix(path, "/responses"):
		return responses
	case strings.HasSuffix(path, "/chat/completions"):
		return completions
	}
	return nil
}

func messages(e events, a answer) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": a.text}, "end_turn"
	if a.tool != "" {
		block = object{"type": "tool_use", "id": a.id, "name": a.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": a.input}, "tool_use"
	}
	e.named("message_start", object{"message": object{
		"id": "msg_" + a.id, "type": "message", "role": "assistant", "model": a.model, "content": []object{},
		"usage": object{
			"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens,
			"cache_creation_input_tokens": 0, "output_tokens": 1,
		},
	}})
	e.named("content_block_start", object{"index": 0, "content_block": block})
	e.named("content_block_delta", object{"index": 0, "delta": delta})
	e.named("content_block_stop", object{"index": 0})
	e.named("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	e.named("message_stop", object{})
}

func responses(e events, a answer) {
	var item object
	switch a.tool {
	case "":
		item = object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": a.text, "annotations": []object{}}}}
	case scriptTool:
		item = object{"type": "custom_tool_call", "call_id": a.id, "name": a.tool, "input": a.input}
	default:
		item = object{"type": "function_call", "call_id": a.id, "name": a.tool, "arguments": a.input}
		if a.namespace != "" {
			item["namespace"] = a.namespace
		}
	}
	item["id"], item["status"] = "item_"+a.id, "completed"
	response := object{"id": "resp_" + a.id, "object": "response", "created_at": 1, "model": a.model, "status": "in_progress", "output": []object{}}
	e.named("response.created", object{"response": response})
	e.named("response.output_item.added", object{"output_index": 0, "item": item})
	e.named("response.output_item.done", object{"output_index": 0, "item": item})
	response["status"], response["output"] = "completed", []object{item}
	response["usage"] = object{
		"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": 0},
		"total_tokens": InputTokens + OutputTokens,
	}
	e.named("response.completed", object{"response": response})
}

func completions(e events, a answer) {
	chunk := func(fields object) {
		fields["id"], fields["object"], fields["created"], fields["model"] = "chat_"+a.id, "chat.completion.chunk", 1, a.model
		e.write("data: " + encode(fields))
	}
	delta, stop := object{"role": "assistant", "content": a.text}, "stop"
	if a.tool != "" {
		call := object{"index": 0, "id": a.id, "type": "function", "function": object{"name": a.tool, "arguments": a.input}}
		delta, stop = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	chunk(object{"choices": []object{{"index": 0, "delta": delta}}})
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": stop}}})
	chunk(object{"choices": []object{}, "usage": object{
		"prompt_tokens": InputTokens, "prompt_tokens_details": object{"cached_tokens": CachedTokens},
		"completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	}})
	e.write("data: [DONE]")
}
