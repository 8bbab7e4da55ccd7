package seatbelt

import (
	"testing"

	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

const oldestMacOS = 14

func render(t *testing.T, c Config) Profile {
	t.Helper()
	p, err := Render(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func paramsOf(p Profile) map[string]string {
	params := map[string]string{}
	for _, param := range p.Params {
		params[param.Name] = param.Value
	}
	return params
}

func parse(t *testing.T, p Profile) *model.Model {
	t.Helper()
	m, err := model.ParseOn(oldestMacOS, p.Text, paramsOf(p))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func modelOf(t *testing.T, entries ...view.Entry) *model.Model {
	t.Helper()
	return parse(t, render(t, Config{View: view.New(entries)}))
}

func entry(p string, a view.Access, k view.Kind) view.Entry {
	return view.Entry{Path: p, Access: a, Kind: k}
}

// answers are the model's answers, by a description of the action.
type answers map[string]bool

func (a answers) want(t *testing.T, want bool) {
	t.Helper()
	for action, got := range a {
		if got != want {
			t.Errorf("%s: allowed = %v, want %v", action, got, want)
		}
	}
}
