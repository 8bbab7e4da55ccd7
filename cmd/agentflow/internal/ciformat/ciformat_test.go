package ciformat

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func report(findings ...finding.Finding) Report {
	return Report{Findings: findings, NotApplicable: []string{"not applicable: sandbox"}, Place: func(path string) string { return "app/" + path }}
}

func TestAnnotations(t *testing.T) {
	var out strings.Builder
	report(finding.Finding{Code: "a-b", Path: "x,y:5%.md", Line: 3, Problem: "100%\n::add-mask::", Next: "fix it"}).Annotations(&out)
	const want = `::error file=app/x%2Cy%3A5%25.md,line=3,title=a-b::x,y:5%25.md:3: 100%25\n::add-mask::%0Anext: fix it` + "\n"
	if out.String() != want {
		t.Errorf("got  %s\nwant %s", &out, want)
	}
}

type text struct{ Text string }

// sarif holds the properties that the specification, and GitHub, require.
type sarif struct {
	Version string
	Runs    []struct {
		Tool struct {
			Driver struct {
				Name  string
				Rules []struct {
					ID                    string
					FullDescription, Help text
				}
			}
		}
		Invocations []struct {
			ExecutionSuccessful            bool
			ToolConfigurationNotifications []struct{ Message text }
		}
		Results []struct {
			RuleID, Level string
			RuleIndex     int
			Message       text
			Locations     []struct {
				PhysicalLocation struct {
					ArtifactLocation struct{ URI string }
					Region           struct{ StartLine int }
				}
			}
		}
	}
}

func decode(t *testing.T, r Report) (log sarif, data []byte) {
	t.Helper()
	data, err := r.SARIF()
	if err == nil {
		err = json.Unmarshal(data, &log)
	}
	if err != nil || log.Version != "2.1.0" || len(log.Runs) != 1 || log.Runs[0].Tool.Driver.Name != "agentflow" {
		t.Fatalf("%v\n%s", err, data)
	}
	return log, data
}

func TestSARIF(t *testing.T) {
	log, data := decode(t, report())
	// A missing list would mean that the tool did not run.
	if run := log.Runs[0]; run.Results == nil || !run.Invocations[0].ExecutionSuccessful ||
		run.Invocations[0].ToolConfigurationNotifications[0].Message.Text != "not applicable: sandbox" {
		t.Errorf("%s", data)
	}
	log, data = decode(t, report(
		finding.Finding{Code: "a", Path: "my skill/#1", Line: 4, Problem: "uses ${0} [here](x)", Next: "stop"},
		finding.Finding{Code: "b"}, finding.Finding{Code: "a"}))
	run := log.Runs[0]
	for _, result := range run.Results {
		rule := run.Tool.Driver.Rules[result.RuleIndex]
		if !strings.HasSuffix(rule.FullDescription.Text, " "+rule.ID+".") || !strings.HasSuffix(rule.Help.Text, " "+rule.ID+".") {
			t.Errorf("%+v", rule)
		}
		if rule.ID != result.RuleID || result.Level != "error" || result.Locations[0].PhysicalLocation.Region.StartLine < 1 {
			t.Errorf("%+v", result)
		}
	}
	at := run.Results[0].Locations[0].PhysicalLocation
	if len(run.Results) != 3 || len(run.Tool.Driver.Rules) != 2 || at.ArtifactLocation.URI != "app/my%20skill/%231" || at.Region.StartLine != 4 ||
		run.Results[0].Message.Text != "my skill/#1:4: uses ${{0}} [here] (x). Next: stop" {
		t.Errorf("%s", data)
	}
}

// commands counts the lines that a runner would obey.
func commands(log string) (n int) {
	for _, line := range strings.FieldsFunc(log, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##") {
			n++
		}
	}
	return n
}

func FuzzNoTextIsACommand(f *testing.F) {
	for _, s := range []string{"::stop-commands::x", "\u00a0 :::warning::", "a\r\n::error::", "###[error]", "##vso[task.complete]", `\##[x]`, "a:b,line=9::"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		r := report(finding.Finding{Code: "a", Path: s, Problem: s, Next: s})
		r.Place = func(path string) string { return path }
		var annotations strings.Builder
		r.Annotations(&annotations)
		head, _, _ := strings.Cut(annotations.String()[2:], "::")
		if commands(annotations.String()) != 1 || strings.Contains(annotations.String(), "##") || strings.Count(head, ",") != 1 || !strings.HasSuffix(head, ",title=a") {
			t.Errorf("annotation: %s", &annotations)
		}
		encoded, _ := json.Marshal(s)
		var before, after string
		if json.Unmarshal(encoded, &before) != nil || json.Unmarshal(InertJSON(encoded), &after) != nil || before != after {
			t.Errorf("%s became %s", encoded, InertJSON(encoded))
		}
		log, data := decode(t, r)
		if all := InertText(ui.Line(s)+"\n") + string(InertJSON(encoded)) + "\n" + string(data); commands(all) > 0 {
			t.Errorf("%s", all)
		}
		uri := log.Runs[0].Results[0].Locations[0].PhysicalLocation.ArtifactLocation.URI
		if u, err := url.Parse(uri); !strings.HasPrefix(s, "/") && (err != nil || u.IsAbs() || u.Path != s) {
			t.Errorf("%q has the URI %q", s, uri)
		}
	})
}
