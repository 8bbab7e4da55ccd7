package capability

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"agentflow/internal/base/finding"
)

const (
	maxValue    = 300    // bytes of a value
	maxListed   = 60     // hosts, or variables, that are listed one by one
	maxInFolder = 12     // scripts of one folder that are listed one by one
	maxFound    = 20_000 // capabilities that are recorded; mentions have the same limit
	maxFindings = 100    // problems that are recorded; warnings have the same limit
)

// A collector gathers the capabilities and findings of one asset, within limits.
type collector struct {
	// rel is the asset's path, and single is set if the asset is one file.
	rel    string
	single bool

	found              map[[2]string]Capability
	problems, warnings finding.List
	// granted counts the capabilities that were found, and mentioned counts the mentions.
	granted, mentioned int
	// budget is how many more bytes may be parsed.
	budget int
}

// A fileScan reports one file's capabilities and problems to a collector. Its methods read text and
// values, and never look at another file.
type fileScan struct {
	out *collector
	// path is the file's path in the asset.
	path string
	// loaded is set if agents load the file. Any other file may be only an example, so its
	// capabilities are reported but its problems become warnings.
	loaded bool
}

func (s fileScan) add(kind, value string, line int) {
	s.record(Capability{Kind: kind, Value: value, File: s.path, Line: line})
}

// record adds c to the collector. Of duplicates it keeps the first, except that a real capability
// replaces a mention. An asset with more than maxFound capabilities is refused.
func (s fileScan) record(c Capability) {
	c.Value = oneLine(c.Value)
	key := [2]string{c.Kind, c.Value}
	if old, ok := s.out.found[key]; ok && (c.Mention || !old.Mention) {
		return
	}
	count := &s.out.granted
	if c.Mention {
		count = &s.out.mentioned
	}
	*count++
	if *count <= maxFound {
		s.out.found[key] = c
	} else if !c.Mention && *count == maxFound+1 {
		s.loaded = true // This is a problem even in a file that agents do not load.
		s.refuse(finding.AssetUnparsable, c.Line, fmt.Sprintf("the asset asks for more than %d things, which nobody can review", maxFound),
			"split it, or move data out of it")
	}
}

func (s fileScan) finding(code string, line int, problem, next string) finding.Finding {
	where := path.Join(s.out.rel, s.path)
	if s.out.single {
		where = cmp.Or(s.out.rel, s.path)
	}
	return finding.Finding{Code: code, Problem: problem, Next: next, Path: where, Line: line}
}

func (s fileScan) warn(code string, line int, problem, next string) {
	if len(s.out.warnings) < maxFindings {
		s.out.warnings = append(s.out.warnings, s.finding(code, line, problem, next))
	}
}

// refuse records a problem if agents load the file, and otherwise a warning.
func (s fileScan) refuse(code string, line int, problem, next string) {
	if !s.loaded {
		s.warn(code, line, problem, next)
	} else if len(s.out.problems) < maxFindings {
		s.out.problems = append(s.out.problems, s.finding(code, line, problem, next))
	}
}

// unparsable reports a file whose capabilities cannot be determined. It also adds the capability
// "unparsed", so that the file never counts as granting nothing.
func (s fileScan) unparsable(line int, why string) {
	s.add("unparsed", s.path, line)
	s.refuse(finding.AssetUnparsable, line, "cannot tell what this grants: "+oneLine(why), "correct the file, or remove it")
}

func sortedUnique(l finding.List) finding.List {
	slices.SortFunc(l, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line, strings.Compare(a.Problem, b.Problem))
	})
	return slices.Compact(l)
}

func byValue(a, b Capability) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Value, b.Value))
}

// capabilities returns the sorted capabilities. It summarises lists that are too long to review:
// the scripts or executables in one folder, URLs and variables. Commands and permissions are always
// listed in full.
func (out *collector) capabilities() (list []Capability) {
	type run struct {
		kind, folder string
		mention      bool
	}
	runs := map[run][]Capability{}
	for _, c := range slices.SortedFunc(maps.Values(out.found), byValue) {
		r := run{kind: c.Kind, mention: c.Mention}
		if top, _, ok := strings.Cut(c.File, "/"); ok && (c.Kind == "script" || c.Kind == "executable") {
			r.folder = top
		}
		runs[r] = append(runs[r], c)
	}
	for r, all := range runs {
		switch {
		case r.folder != "" && len(all) > maxInFolder:
			all = []Capability{summary(all, r.folder+"/:", "files")}
		case (r.kind == "url" || r.kind == "env") && len(all) > maxListed:
			all = append(all[:maxListed], summary(all[maxListed:], "…and", "more"))
		}
		list = append(list, all...)
	}
	slices.SortFunc(list, byValue)
	return list
}

// summary returns one capability that stands for all. Its value holds their count and a hash of
// their values, so it changes if any of them does.
func summary(all []Capability, before, after string) Capability {
	h := sha256.New()
	for _, c := range all {
		fmt.Fprintln(h, c.Value)
	}
	c := all[0]
	c.Value = oneLine(fmt.Sprintf("%s %d %s #%.8x", before, len(all), after, h.Sum(nil)))
	return c
}

// oneLine returns s as one line of at most maxValue bytes. It escapes control characters, and
// replaces the end of a longer text with a hash. Signatures depend on the result, so oneLine uses
// no Unicode table, which a later release could change.
func oneLine(s string) string {
	s = strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n"))
	var b strings.Builder
	short := 0
	for rest := s; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r < ' ', r == 0x7f, r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, rest[0])
		case r >= 0x80 && r < 0xa0, r == '\u2028', r == '\u2029':
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(rest[:size])
		}
		rest = rest[size:]
		if b.Len() <= maxValue-len("… #")-32 {
			short = b.Len()
		} else if b.Len() > maxValue {
			return fmt.Sprintf("%s… #%.16x", b.String()[:short], sha256.Sum256([]byte(s)))
		}
	}
	return b.String()
}
