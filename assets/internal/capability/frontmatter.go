package capability

import (
	"bytes"
	"strings"
	"unicode"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// grantingKeys are the normalised front-matter keys that grant a capability.
const grantingKeys = "allowedtools tools permissions permission permissionmode hooks mcpservers lspservers context agent shell"

// frontMatter returns the text between the opening --- and the closing one, and the number of lines
// before the opening. language is any text after the opening dashes, as in "---toml".
func frontMatter(text []byte) (matter []byte, before int, language string) {
	rest := bytes.TrimLeft(text, " \t\r\n\ufeff")
	if !bytes.HasPrefix(rest, []byte("---")) || bytes.HasPrefix(rest, []byte("----")) {
		return nil, 0, ""
	}
	end := bytes.IndexAny(rest, "\r\n")
	if end < 0 {
		return nil, 0, ""
	}
	language, matter = string(bytes.TrimSpace(rest[3:end])), rest[end:]
	before = bytes.Count(text[:len(text)-len(rest)], []byte("\n"))
	for from := 0; ; {
		i := bytes.Index(matter[from:], []byte("\n---"))
		if i < 0 {
			return matter, before, language
		}
		from += i + 4
		if after, _, _ := bytes.Cut(matter[from:], []byte("\n")); len(bytes.TrimSpace(after)) == 0 {
			return matter[:from-3], before, language
		}
	}
}

// A field is a line that starts a key, and the lines that continue it.
type field struct {
	// key is normalised, or "" if the line does not start with a simple key.
	key        string
	line       int
	start, end int
	nested     bool
}

// fields splits front matter line by line, as an agent without a YAML parser would. It returns an
// indented key only if that key would grant a capability.
func fields(matter []byte, before int) (all []field) {
	top, offset := -1, 0
	for line := range bytes.Lines(matter) {
		before++
		f := field{line: before, start: offset, end: offset + len(line)}
		offset = f.end
		body := bytes.TrimLeft(line, " \t")
		if key, _, ok := bytes.Cut(body[:min(len(body), 64)], []byte(":")); ok && simpleKey(key) {
			f.key = normaliseKey(string(key))
		}
		blank := len(bytes.TrimSpace(body)) == 0 || body[0] == '#'
		switch {
		case top >= 0 && (blank || len(body) < len(line) || bytes.HasPrefix(body, []byte("- "))):
			all[top].end, f.nested = f.end, true
			if among(f.key, grantingKeys) {
				all = append(all, f)
			}
		case !blank:
			if len(body) < len(line) && !among(f.key, grantingKeys) {
				f.key = "" // YAML would read later lines with the same indentation as more keys.
			}
			top, all = len(all), append(all, f)
		}
		if len(all) > maxNodes {
			return append(all, field{line: before, start: offset, end: len(matter)})
		}
	}
	return all
}

func simpleKey(key []byte) bool {
	return len(key) > 0 && key[0] != '-' && !bytes.ContainsFunc(key, func(r rune) bool { return r >= 0x80 || !wordByte(byte(r)) && r != '-' && r != ' ' })
}

// harmless reports whether no parser, strict or lenient, could find a granting key in the front
// matter. Most skills pass this test, which saves parsing their YAML.
func harmless(matter []byte, all []field) bool {
	for _, f := range all {
		if f.key == "" || among(f.key, grantingKeys) {
			return false
		}
	}
	for _, lineBreak := range []string{"\u0085", "\u2028", "\u2029"} {
		if bytes.Contains(matter, []byte(lineBreak)) {
			return false
		}
	}
	return bytes.Count(matter, []byte("\r")) == bytes.Count(matter, []byte("\r\n"))
}

// frontMatterKeys returns every key that a YAML parser or a line-by-line parser would find in the
// front matter. It returns nil if the front matter is harmless.
func (s fileScan) frontMatterKeys(text []byte) (keys []*node) {
	matter, before, language := frontMatter(text)
	if language != "" && !among(fsutil.Fold(language), "yaml yml") && language[0] != '#' && s.loaded {
		s.unparsable(before+1, "its front matter is not YAML")
	}
	all := fields(matter, before)
	if harmless(matter, all) || !s.spend(len(matter), before+1) {
		return nil
	}
	seen := map[int]bool{}
	n, err := parseYAML(matter, before)
	switch {
	case err == errTooLarge: //nolint:errorlint // It is never wrapped.
		s.unparsable(before+1, "its front matter is too large, or too deeply nested")
		return nil
	case err != nil && s.loaded:
		s.warn(finding.AssetUntidy, before+1, "the front matter is not valid YAML, so it was read line by line, and some agents will skip it", "put quotes round values that hold a colon or brackets")
	case err == nil && n.shape == table:
		keys = n.items
		for _, key := range keys {
			seen[key.line] = true
		}
	}
	for _, f := range all {
		if !seen[f.line] && (err != nil || !f.nested) && (f.key == "" || among(f.key, grantingKeys)) && s.spend(1<<10, f.line) {
			keys = append(keys, s.parseField(f, matter[f.start:f.end], err == nil)...)
		}
	}
	return keys
}

// parseField parses one field by itself, as a lenient parser would. valid is set if the whole front
// matter is valid YAML.
func (s fileScan) parseField(f field, text []byte, valid bool) []*node {
	if n, err := parseYAML(bytes.ReplaceAll(text, []byte("\t"), []byte("  ")), f.line-1); err == nil && n.shape == table {
		return n.items
	}
	_, value, _ := strings.Cut(string(text), ":")
	value = strings.TrimSpace(value)
	alias := len(value) > 1 && value[0] == '*' && wordByte(value[1])
	switch whole := normaliseKey(string(text)); {
	case f.key != "" && !alias && !among(f.key, "hooks mcpservers lspservers"):
		return []*node{{key: f.key, line: f.line, text: value}}
	case valid, !bytes.Contains(text, []byte(":")):
	case f.key != "", strings.Contains(whole, "tools"), strings.Contains(whole, "hooks"), strings.Contains(whole, "servers"),
		strings.Contains(whole, "permission"), strings.Contains(whole, `\`), strings.HasPrefix(whole, "<<"):
		s.unparsable(f.line, "this part of the front matter is not valid YAML")
	}
	return nil
}

// grants reports the capabilities that front-matter keys grant.
func (s source) grants(keys []*node) {
	s.startsServers = false
	for _, n := range keys {
		switch name := n.name(); name {
		case "allowedtools", "tools":
			s.file.tools(n)
		case "permissions", "permission":
			s.file.permissions(n)
		case "hooks":
			s.hooks(n)
		case "mcpservers", "lspservers":
			for _, item := range n.each() {
				if item.shape == scalar {
					s.file.add(name[:3], item.text, item.line)
				} else {
					s.serverMap(item, role(name[:3]))
				}
			}
		case "context":
			if fsutil.Fold(strings.TrimSpace(n.text)) == "fork" {
				s.file.add("agent", "fork", n.line)
			}
		case "agent":
			if !n.empty() {
				s.file.add("agent", n.String(), n.line)
			}
		case "permissionmode", "shell":
			s.file.setting("", n)
		}
	}
}

// tools reports each allowed tool in n, which is a string, a list or a table.
func (s fileScan) tools(n *node) {
	if n.shape == scalar {
		for _, tool := range splitTools(n.text, true) {
			s.add("tool", tool, n.line)
		}
	}
	for _, item := range n.items {
		switch {
		case n.shape == table && item.text == "true":
			s.add("tool", item.key, item.line)
		case n.shape == table && item.text != "false":
			s.add("tool", item.key+": "+item.String(), item.line)
		case n.shape == list:
			for _, tool := range splitTools(item.String(), false) {
				s.add("tool", tool, item.line)
			}
		}
	}
}

// splitTools splits a list of tools at the commas outside parentheses. If spaces is set, it splits
// at white space too.
func splitTools(text string, spaces bool) (tools []string) {
	start, depth := 0, 0
	cut := func(end int) {
		tool := strings.Trim(text[start:end], " \t\r\n\"'[]")
		if tool != "" && tool != "-" {
			tools = append(tools, tool)
		}
		start = end
	}
	for i, r := range text {
		switch {
		case r == '(':
			depth++
		case r == ')':
			// Some parsers do not count nested parentheses, and go on to the next tool.
			depth = max(0, depth-1)
			if depth > 0 && !strings.Contains(text[i+1:min(len(text), i+maxValue)], ")") {
				depth = 0
			}
		case depth == 0 && (r == ',' || spaces && unicode.IsSpace(r)):
			cut(i)
			start += len(string(r))
		}
	}
	cut(len(text))
	return tools
}
