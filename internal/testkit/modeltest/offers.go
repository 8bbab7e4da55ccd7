package modeltest

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// OffersMCP reports whether the model could call this tool of an MCP server. Codex tells its newer
// models only the server's name, so for those models the tool is not checked.
func (r Request) OffersMCP(server, tool string) bool { return r.mcpCall(server, tool, "").tool != "" }

func (r Request) mcpCall(server, tool, input string) answer {
	codex := strings.NewReplacer("-", "_")
	namespace := "mcp__" + codex.Replace(server)
	// Claude puts a plugin's name before that of its server.
	claude := regexp.MustCompile(`^mcp__(plugin_.+_)?` + regexp.QuoteMeta(server+"__"+tool) + `$`)
	for _, o := range r.offers {
		if o.name == server+"-"+tool || claude.MatchString(o.name) {
			return answer{tool: o.name, input: input}
		}
		if o == (offer{namespace, codex.Replace(tool)}) {
			return answer{namespace: namespace, tool: o.name, input: input}
		}
	}
	if slices.Contains(r.Tools, scriptTool) && slices.Contains(r.listed("Deferred tool namespaces:", "</tools>", `(?m)^- (\w+)`), namespace) {
		return answer{tool: scriptTool, input: fmt.Sprintf("text(await tools.%s__%s(%s))", namespace, codex.Replace(tool), input)}
	}
	return answer{text: NotOffered}
}

// bullet matches a list item's name, without the plugin that may come before it.
const bullet = `(?m)^- (?:[\w.-]+:)*([\w.-]+)`

// Skills returns the sorted names of the skills and commands that the model was told of.
func (r Request) Skills() []string {
	return sorted(
		r.listed("with the Skill tool:", "</system-reminder>", bullet),
		r.listed("### Available skills", "</skills_instructions>", bullet),
		r.listed("<available_skills>", "</available_skills>", `<name>(.+)</name>`))
}

// Agents returns the sorted names of the sub-agents that the model was told of,
// among which may be the CLI's own.
func (r Request) Agents() []string {
	return sorted(
		r.listed("agent types for the Agent tool:", "</system-reminder>", bullet),
		r.listed("Available roles:", "\x00", `(?m)^([\w.-]+): \{`),
		r.listed("User-provided custom agents:", "\x00", `(?m)^- \*\*(?:[\w.-]+:)*([\w.-]+)\*\*`))
}

func sorted(lists ...[]string) []string { return slices.Sorted(slices.Values(slices.Concat(lists...))) }

// listed returns what pattern captures in the request's text between from and to. If to is
// missing, it searches to the end of the string that holds from.
func (r Request) listed(from, to, pattern string) (names []string) {
	item := regexp.MustCompile(pattern)
	for _, text := range texts(r.decoded()) {
		_, list, _ := strings.Cut(text, from)
		list, _, _ = strings.Cut(list, to)
		for _, match := range item.FindAllStringSubmatch(list, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// Result returns the text that came back from a tool call, counted from 0.
func (r Request) Result(call int) string {
	id := fmt.Sprint(callPrefix, call)
	var found []string
	walk(r.decoded(), func(v any) {
		switch o, _ := v.(object); {
		case o["tool_use_id"] == id, o["tool_call_id"] == id:
			found = append(found, texts(o["content"])...)
		case o["call_id"] == id:
			found = append(found, texts(o["output"])...)
		}
	})
	return strings.Join(found, "\n")
}

func (r Request) decoded() (v any) {
	_ = json.Unmarshal([]byte(r.Body), &v) // A body of another shape holds no text.
	return v
}

func texts(v any) (out []string) {
	walk(v, func(v any) {
		if text, ok := v.(string); ok {
			out = append(out, text)
		}
	})
	return out
}

// walk visits each JSON value, except the values of "type" keys.
func walk(v any, visit func(any)) {
	visit(v)
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			walk(item, visit)
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if key != "type" {
				walk(v[key], visit)
			}
		}
	}
}
