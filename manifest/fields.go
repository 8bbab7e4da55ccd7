package manifest

import (
	"slices"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/task"
)

// A field pairs a key in the file with the shape that decodes its value. Both the decoder and the
// JSON Schema are built from the tables of fields below.
type field struct {
	name  string
	shape shape
}

// fields lists the fields that may be set both at the top level and in a stage. Add a field only
// once agentflow enforces it.
func (m *Manifest) fields() []field {
	return []field{
		{"provider", provider{&m.Provider, append(catalog.Runnable(), "command")}},
		{"command", argv{&m.Command}},
		{"model", word{&m.Model}},
		{"class", word{&m.Class}},
		{"role", choice{&m.Role, task.SelectableRoles()}},
		{"policy", word{&m.Policy}},
		{"image", pinnedImage{&m.Image}},
		{"toolchains", list{&m.Toolchains, toolchainName}},
		{"packages", list{&m.Packages, toolchainName}},
		{"write", list{&m.Write, strictyaml.Value.Path}},
		{"read", list{&m.Read, strictyaml.Value.Path}},
		{"home", list{&m.Home, homePath}},
		{"scratch", list{&m.Scratch, strictyaml.Value.Path}},
		{"hide", list{&m.Hide, hidePattern}},
		{"network", list{&m.Network, networkEntry}},
		{"local_servers", boolean{&m.LocalServers}},
		{"env", variables{&m.Env, &m.Variables}},
		{"inputs", inputs{&m.Inputs}},
		{"skills", list{&m.Skills, skillName}},
		{"requires", list{&m.Requires, strictyaml.Value.Word}},
		{"checks", list{&m.Checks, script}},
		{"commit_message", template{&m.CommitMessage}},
		{"budget", group{m, []field{
			{"attempts", count{&m.Budget.Attempts}},
			{"requests", count{&m.Budget.Requests}},
			{"tokens", count{&m.Budget.Tokens}},
			{"input_bytes", size{&m.Budget.InputBytes}},
		}}},
		{"wait", group{m, []field{
			{"progress", predicates{&m.Wait.Progress}},
			{"success", predicates{&m.Wait.Success}},
			{"failure", predicates{&m.Wait.Failure}},
			{"silence", duration{&m.Wait.Silence}},
			{"deadline", duration{&m.Wait.Deadline}},
			{"interval", duration{&m.Wait.Interval}},
			{"look_timeout", duration{&m.Wait.Timeout}},
			{"cleanup", owner{&m.Wait.Cleanup}},
		}}},
	}
}

func (m *Manifest) topFields() []field {
	return append(m.fields(), field{"version", formatVersion{}}, field{"stages", stages{m}},
		field{"require_receipts", choice{&m.RequireReceipts, []string{"none", "agents", "all"}}})
}

func (m *Manifest) stageFields() []field {
	return append(m.fields(), field{"version", topOnly{}}, field{"stages", topOnly{}}, field{"require_receipts", topOnly{}})
}

// decode sets the fields that the mapping v contains. It records their line numbers in m.lines,
// with prefix before each name.
func (m *Manifest) decode(v strictyaml.Value, prefix string, fields []field) {
	if m.lines == nil {
		m.lines = make(map[string][]int)
	}
	for _, entry := range v.Fields(names(fields)...) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == entry.Key })
		m.lines[prefix+entry.Key] = append([]int{entry.Line}, fields[i].shape.decode(entry)...)
	}
}

// names returns the names of the fields, and then those inside groups, such as "budget.tokens".
// With the latter, the error for a field at the wrong level can suggest the right one.
func names(fields []field) []string {
	var own, inner []string
	for _, f := range fields {
		own = append(own, f.name)
		if g, ok := f.shape.(group); ok {
			for _, name := range names(g.fields) {
				inner = append(inner, f.name+"."+name)
			}
		}
	}
	return append(own, inner...)
}
