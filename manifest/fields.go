package manifest

import (
	"slices"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/task"
)

// A field ties a name in the file to the shape that decodes it. The tables
// below drive the decoder and the JSON Schema alike.
type field struct {
	name  string
	shape shape
}

// fields lists what both the top of the file and a stage may set. A field is
// accepted only once it is enforced.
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
		{"scratch", list{&m.Scratch, strictyaml.Value.Path}},
		{"hide", list{&m.Hide, hidePattern}},
		{"network", list{&m.Network, networkEntry}},
		{"local_servers", boolean{&m.LocalServers}},
		{"env", list{&m.Env, strictyaml.Value.EnvName}},
		{"inputs", inputs{&m.Inputs}},
		{"skills", list{&m.Skills, skillName}},
		{"requires", list{&m.Requires, strictyaml.Value.Word}},
		{"checks", list{&m.Checks, strictyaml.Value.Text}},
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
	return append(m.fields(), field{"version", formatVersion{}}, field{"stages", stages{m}})
}

func (m *Manifest) stageFields() []field {
	return append(m.fields(), field{"version", topOnly{}}, field{"stages", topOnly{}})
}

// decode sets the fields that the mapping v names, and notes their lines
// under prefix.
func (m *Manifest) decode(v strictyaml.Value, prefix string, fields []field) {
	if m.lines == nil {
		m.lines = make(map[string][]int)
	}
	for _, entry := range v.Fields(names(fields)...) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == entry.Key })
		m.lines[prefix+entry.Key] = append([]int{entry.Line}, fields[i].shape.decode(entry)...)
	}
}

// names includes those inside groups, so that a field written at the wrong
// level is pointed to the right one.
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
