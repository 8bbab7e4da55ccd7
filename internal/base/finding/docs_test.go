package finding

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	moduleRoot = "../../.."
	page       = "docs/reference/findings.md"
)

func TestThePageListsEveryCode(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(moduleRoot, page))
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `.*").FindAllString(string(text), -1) {
		cells := strings.Split(strings.Trim(row, "| "), " | ")
		if len(cells) != 3 || slices.Contains(cells, "") {
			t.Errorf("%s needs a cause and a remedy in the row %s", page, row)
		}
		listed = append(listed, regexp.MustCompile("[a-z-]+").FindAllString(cells[0], -1)...)
	}
	declared := declaredCodes(t)
	for _, code := range slices.Sorted(maps.Keys(declared)) {
		if !slices.Contains(listed, code) {
			t.Errorf("%s lacks %s", page, code)
		}
	}
	for _, code := range listed {
		if declared[code] == "" {
			t.Errorf("%s lists %s, which codes.go does not declare", page, code)
		}
	}
}

// The product names each code by its constant, and uses every constant.
func TestTheProductUsesTheTable(t *testing.T) {
	declared, used := declaredCodes(t), map[string]bool{}
	for path, file := range productFiles(t) {
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.SelectorExpr:
				if pkg, ok := n.X.(*ast.Ident); ok && pkg.Name == "finding" {
					used[n.Sel.Name] = true
				}
			case *ast.KeyValueExpr:
				if key, ok := n.Key.(*ast.Ident); ok && key.Name == "Code" && literal(n.Value) != "" {
					t.Errorf("%s spells out the code %q; declare it in codes.go", path, literal(n.Value))
				}
			case *ast.BasicLit:
				// A code of one word, such as "error", has other meanings too.
				if code := literal(n); declared[code] != "" && strings.Contains(code, "-") {
					t.Errorf("%s spells out %q; write finding.%s", path, code, declared[code])
				}
			}
		}
	}
	for code, name := range declared {
		if !used[name] {
			t.Errorf("nothing reports %s", code)
		}
	}
}

// declaredCodes maps each code in codes.go to the name of its constant.
func declaredCodes(t *testing.T) map[string]string {
	file, err := parser.ParseFile(token.NewFileSet(), "codes.go", nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	codes := map[string]string{}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 && literal(spec.Values[0]) != "" {
			codes[literal(spec.Values[0])] = spec.Names[0].Name
		}
	}
	return codes
}

// productFiles parses the product's source, other than the table itself.
func productFiles(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := filepath.WalkDir(moduleRoot, func(p string, d fs.DirEntry, err error) error {
		switch {
		case err != nil, p == moduleRoot:
		case d.IsDir() && (d.Name()[0] == '.' || slices.Contains([]string{"testdata", "testkit", "examples", "tools"}, d.Name())):
			return fs.SkipDir
		case strings.HasSuffix(p, ".go") && !strings.HasSuffix(p, "_test.go") && !strings.HasSuffix(p, "finding/codes.go") && !strings.HasSuffix(p, "finding/class.go"):
			files[p], err = parser.ParseFile(token.NewFileSet(), p, nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// literal returns the value of a string literal, or "" for any other node.
func literal(node ast.Node) string {
	basic, ok := node.(*ast.BasicLit)
	if !ok || basic.Kind != token.STRING {
		return ""
	}
	text, _ := strconv.Unquote(basic.Value)
	return text
}
