package ciformat

import (
	"encoding/json"
	"net/url"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type object = map[string]any

// SARIF returns the report as a SARIF 2.1.0 log. Skipped checks become notifications and not
// results, because consumers raise an alert for every result.
func (r Report) SARIF() ([]byte, error) {
	rules, results, notes := []object{}, []object{}, []object{}
	index := map[string]int{}
	for _, f := range r.Findings {
		if _, known := index[f.Code]; !known {
			index[f.Code] = len(rules)
			rules = append(rules, rule(f.Code))
		}
		results = append(results, object{
			"ruleId": f.Code, "ruleIndex": index[f.Code], "level": "error",
			"message": message(f.Error() + ". Next: " + f.Next), "locations": []object{r.location(f)},
		})
	}
	for _, sentence := range r.NotApplicable {
		notes = append(notes, object{"level": "note", "message": message(sentence)})
	}
	data, err := json.MarshalIndent(object{"$schema": sarifSchema, "version": "2.1.0", "runs": []object{{
		"tool":        object{"driver": object{"name": "agentflow", "rules": rules}},
		"invocations": []object{{"executionSuccessful": true, "toolConfigurationNotifications": notes}},
		"results":     results,
	}}}, "", "  ")
	return append(InertJSON(data), '\n'), err
}

// rule describes a finding's code. It quotes no finding, because GitHub shows a rule beside every alert
// with that code, also on other branches.
func rule(code string) object {
	return object{
		"id": code, "shortDescription": message(strings.ReplaceAll(code, "-", " ")),
		"fullDescription": message("agentflow's preflight refuses the project's agent settings, skills, plugins or MCP servers with the finding " + code + "."),
		"help": message("The alert's message names the problem, and gives the fix after \"Next:\". To check the fix, run `agentflow preflight --ci`, " +
			"with --base and the target branch for a pull request. docs/reference/findings.md in agentflow's manual explains " + code + "."),
	}
}

// message returns a SARIF message, with text escaped so that no part of it is read as a placeholder
// or a link.
func message(text string) object {
	return object{"text": strings.NewReplacer("{", "{{", "}", "}}", "](", "] (").Replace(ui.Line(text))}
}

func (r Report) location(f finding.Finding) object {
	parts := strings.Split(r.Place(f.Path), "/")
	for i, part := range parts {
		// A colon in the first part would be read as the end of a URI scheme.
		parts[i] = strings.ReplaceAll(url.PathEscape(part), ":", "%3A")
	}
	return object{"physicalLocation": object{
		"artifactLocation": object{"uri": strings.Join(parts, "/"), "uriBaseId": "%SRCROOT%"},
		"region":           object{"startLine": max(f.Line, 1)},
	}}
}
